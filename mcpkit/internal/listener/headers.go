package listener

import "net/http"

// freeHeaderMemory is what each connection's headers may take uncounted.
const freeHeaderMemory = 8 << 10

// What net/http keeps of a header's byte and of each of its lines, with as much
// again that waits for the collector.
const (
	headerByteMemory = 3
	headerLineMemory = 200
)

// HeaderMemory is what the headers of r take.
func HeaderMemory(r *http.Request) int {
	memory := headerByteMemory * len(r.RequestURI)
	for name, values := range r.Header {
		for _, value := range values {
			memory += headerLineMemory + headerByteMemory*(len(name)+len(value))
		}
	}
	return memory
}
