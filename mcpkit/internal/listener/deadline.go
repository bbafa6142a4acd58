package listener

import (
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// A deadline reaches the socket only for a read or a write. Each request sets
// about ten, of which two are used, and each would move a timer.
type deadline struct {
	mu    sync.Mutex
	at    time.Time
	users atomic.Int32
}

func (d *deadline) set(at time.Time, apply func(time.Time) error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.at = at; d.users.Load() == 0 {
		return nil
	}
	return apply(at)
}

// longAgo is later than the deadline with which net/http, after each request,
// ends a read of its own.
var longAgo = time.Unix(2, 0)

func (d *deadline) use(apply func(time.Time) error, transfer func([]byte) (int, error), p []byte) (int, error) {
	d.mu.Lock()
	if !d.at.IsZero() && d.at.Before(longAgo) {
		d.mu.Unlock()
		return 0, os.ErrDeadlineExceeded
	}
	d.users.Add(1)
	defer d.users.Add(-1)
	_ = apply(d.at) // the transfer fails too
	d.mu.Unlock()
	return transfer(p)
}
