package transport

import (
	"crypto/rand"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mcpkit/mcpkit/mcpkit/internal/listener"
)

// selfMeasured is how long a body net/http measures by itself, rather than chunk.
const selfMeasured = 2048

var (
	jsonType   = []string{"application/json"}
	streamType = []string{"text/event-stream"}
	no         = []string{"no"}
	// no-transform keeps compressing proxies from holding events back.
	streamCache = []string{"no-store, no-transform"}

	eventStart, eventEnd = []byte("event: message\ndata: "), []byte("\n\n")
	comment              = []byte(": keep-alive\n\n")
)

// A responder writes the answer to one HTTP request: plain JSON when it can, and
// an event stream once something has to go out before the end.
//
// It is safe for concurrent use, and writes nothing after Close: a handler that
// outlives its request cannot reach another's connection.
type responder struct {
	w            http.ResponseWriter
	control      http.ResponseController
	conn         *listener.Conn // nil under an http.Server of the team's own
	direct       bool           // w writes straight to conn
	flushes      bool
	bypassed     bool // a flush goes around some wrapper, straight to the connection
	hasDeadlines bool
	writeTimeout time.Duration
	multiplexed  bool
	takesJSON    bool
	takesStream  bool

	mu        sync.Mutex
	started   bool
	closed    bool
	keepAlive *keepAlive
}

// Init readies a responder. Each write gets writeTimeout for itself, so a
// stream lasts for as long as its client reads.
func (r *responder) Init(w http.ResponseWriter, req *http.Request, writeTimeout time.Duration) {
	r.w, r.control, r.writeTimeout = w, *http.NewResponseController(w), writeTimeout
	r.inspect(w)
	r.multiplexed = req.ProtoMajor > 1
	_, wrapper := w.(interface{ Unwrap() http.ResponseWriter })
	r.conn = listener.Of(req)
	r.direct = r.conn != nil && !wrapper && r.hasDeadlines && !r.multiplexed
	for _, accept := range req.Header["Accept"] {
		accept = strings.ToLower(accept)
		anything := strings.Contains(accept, "*/*")
		r.takesJSON = r.takesJSON || anything || strings.Contains(accept, "application/")
		r.takesStream = r.takesStream || anything || strings.Contains(accept, "text/event-stream") || strings.Contains(accept, "text/*")
	}
	if !r.takesJSON && !r.takesStream {
		r.takesJSON, r.takesStream = true, true
	}
	r.takesStream = r.takesStream && r.CanStream()
	r.rest()
}

// inspect finds what the controller will be able to do. It has no way to ask
// but to flush, which would send the headers.
func (r *responder) inspect(w http.ResponseWriter) {
	for wrapped := false; ; wrapped = true {
		_, r.hasDeadlines = w.(interface{ SetWriteDeadline(time.Time) error })
		switch w.(type) {
		case http.Flusher, interface{ FlushError() error }:
			r.flushes, r.bypassed = true, r.bypassed || !r.flushes && wrapped && r.hasDeadlines
		}
		wrapper, ok := w.(interface{ Unwrap() http.ResponseWriter })
		if !ok || r.flushes && r.hasDeadlines {
			return
		}
		w = wrapper.Unwrap()
	}
}

// CanStream reports whether anything can go out before the request ends.
// A compressing wrapper that is never flushed would hold it back.
func (r *responder) CanStream() bool {
	return r.flushes && (!r.bypassed || r.w.Header()["Content-Encoding"] == nil)
}

// SetReadDeadline bounds the reading of the request's body.
func (r *responder) SetReadDeadline(deadline time.Time) {
	if r.hasDeadlines {
		_ = r.control.SetReadDeadline(deadline)
	}
}

// Open starts the event stream, whatever the Accept header said.
func (r *responder) Open() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.takesStream = !r.closed && r.CanStream()
	return r.takesStream && r.stream(comment) // some proxies hold headers back until there is a body
}

// Prime sends an event that has a fresh id and no message. go-sdk's client
// gives up its session after five streams that brought no new id.
func (r *responder) Prime() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stream([]byte("event: prime\nid: " + rand.Text() + "\ndata: \n\n"))
}

// Send writes a message ahead of the answer, and reports whether it could.
func (r *responder) Send(message []byte) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.takesStream && r.stream(eventStart, message, eventEnd)
}

// CanChallenge reports whether no stream has begun, and keeps it so.
func (r *responder) CanChallenge() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.takesStream = r.takesStream && r.started
	return !r.started
}

// Finish writes the answer, which may be empty. setHeaders and status count
// only if no stream has begun.
func (r *responder) Finish(status int, message []byte, setHeaders func(http.Header)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.close()
	if r.closed {
		return
	}
	if !r.started {
		setHeaders(r.w.Header())
	}
	last := r.stream
	if r.conn.Alone() { // net/http then sends it together with the end of the stream
		last = r.write
	}
	switch {
	case r.started && len(message) == 0:
	case status == http.StatusOK && len(message) == 0:
		last(comment)
	case r.started || status == http.StatusOK && !r.takesJSON:
		last(eventStart, message, eventEnd)
	default:
		if len(message) > 0 {
			r.w.Header()["Content-Type"] = jsonType
		}
		if len(message) > selfMeasured {
			r.w.Header()["Content-Length"] = []string{strconv.Itoa(len(message))}
		}
		r.started = true
		r.arm()
		r.w.WriteHeader(status)
		if r.direct && len(message) > listener.HTTPBuffer {
			r.conn.Gather(func() { _, _ = r.w.Write(message); _ = r.control.Flush() })
		} else if len(message) > 0 {
			_, _ = r.w.Write(message)
		}
		return
	}
	r.arm() // for the end of the stream, which net/http writes
}

// Close ends all writing, and reports whether any has been done.
func (r *responder) Close() (started bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.close()
	return r.started
}

func (r *responder) close() {
	r.closed = true
	r.keepAlive.stop()
	r.keepAlive = nil
}

func (r *responder) stream(parts ...[]byte) bool {
	if !r.write(parts...) {
		return false
	}
	defer r.rest()
	// A failed flush shows at the next write, and ends the request's context.
	if r.takesStream = r.takesStream && r.CanStream(); r.flushes { // a wrapper may start to compress only now
		_ = r.control.Flush()
	}
	return r.takesStream
}

// write adds to the event stream, and leaves the deadline set for a flush.
func (r *responder) write(parts ...[]byte) bool {
	if r.closed {
		return false
	}
	if !r.started {
		r.started = true
		header := r.w.Header()
		header["Content-Type"], header["Cache-Control"], header["X-Accel-Buffering"] = streamType, streamCache, no
	}
	r.arm()
	for _, part := range parts {
		if _, err := r.w.Write(part); err != nil {
			r.close()
			return false
		}
	}
	return true
}

func (r *responder) arm() {
	if r.hasDeadlines {
		_ = r.control.SetWriteDeadline(time.Now().Add(r.writeTimeout))
	}
}

// rest lifts the deadline between writes: HTTP/2 resets a stream whose
// deadline passes even while nothing is being written.
func (r *responder) rest() {
	if r.multiplexed && r.hasDeadlines {
		_ = r.control.SetWriteDeadline(time.Time{})
	}
}
