// Package storectx lets a store tell the server what the store's interface has
// no room for. It travels in the context, and so through any wrapper.
package storectx

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/mcpkit/mcpkit/internal/ctxvalue"
)

// dialTrips is what DNS, TCP and TLS may take together, in round trips.
const dialTrips = 4

// A Wait is the server's time limit for one round trip of an operation. The
// methods that a store calls do nothing on nil.
type Wait struct {
	limit   time.Duration
	start   time.Time
	end     atomic.Int64 // since start
	dialing atomic.Pointer[atomic.Int32]
}

// WithWait starts a wait.
func WithWait(ctx context.Context, limit time.Duration) (context.Context, *Wait) {
	w := &Wait{limit: limit, start: time.Now()}
	w.end.Store(int64(limit))
	return ctxvalue.With(ctx, w), w
}

// WaitOf returns the wait of the operation that ctx belongs to, or nil.
func WaitOf(ctx context.Context) *Wait { return ctxvalue.Get[*Wait](ctx) }

// Renew starts the limit afresh after the given pause, since the store has
// answered and the operation needs a further round trip.
func (w *Wait) Renew(pause time.Duration) {
	if w != nil {
		w.end.Store(max(w.end.Load(), int64(time.Since(w.start)+pause+w.limit)))
	}
}

// AllowFor lengthens the wait while the count of connections being dialled is
// above zero.
func (w *Wait) AllowFor(dialing *atomic.Int32) {
	if w != nil {
		w.dialing.Store(dialing)
	}
}

// Remaining is how much longer to wait before asking again. It is not positive
// once the limit has passed.
func (w *Wait) Remaining() time.Duration {
	elapsed := time.Since(w.start)
	left := time.Duration(w.end.Load()) - elapsed
	if dialing := w.dialing.Load(); left <= 0 && dialing != nil && dialing.Load() > 0 {
		return min(w.limit, dialTrips*w.limit-elapsed)
	}
	return left
}

type reporter func(error)

// WithReport returns a context for Listen. report gets the cause when the
// listener loses its connection, and nil when it has one again.
func WithReport(ctx context.Context, report func(error)) context.Context {
	return ctxvalue.With(ctx, reporter(report))
}

// Report calls the function given to [WithReport], if there is one.
func Report(ctx context.Context, err error) {
	if report, ok := ctxvalue.Lookup[reporter](ctx); ok {
		report(err)
	}
}
