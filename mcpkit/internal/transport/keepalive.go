package transport

import (
	"sync"
	"time"
)

// A keepAlive writes a comment at every interval until an answer is complete.
// Nearly every call has one that never fires, so those are recycled.
type keepAlive struct {
	timer    *time.Timer
	to       *responder
	interval time.Duration
	free     *sync.Pool
}

// KeepAlive starts the comments, with a keepAlive from free.
func (r *responder) KeepAlive(interval time.Duration, free *sync.Pool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.keepAlive.stop()
	k, recycled := free.Get().(*keepAlive)
	if !recycled {
		k = &keepAlive{free: free}
	}
	if k.to, k.interval, r.keepAlive = r, interval, k; recycled {
		k.timer.Reset(interval)
	} else {
		k.timer = time.AfterFunc(interval, k.write)
	}
}

func (k *keepAlive) write() {
	r := k.to
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.keepAlive == k && r.takesStream && r.stream(comment) {
		k.timer.Reset(k.interval)
	}
}

func (k *keepAlive) stop() {
	if k != nil && k.timer.Stop() {
		k.to = nil
		k.free.Put(k)
	}
}
