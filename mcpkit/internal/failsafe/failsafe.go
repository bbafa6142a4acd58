// Package failsafe keeps a server answering while its shared store is down,
// hangs or panics, and keeps it apart from other servers on that store.
package failsafe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/mcpkit/mcpkit/mcpkit/store"
	"github.com/mcpkit/mcpkit/ratelimit"
)

// DefaultTimeout is the default of [Config.Timeout].
const DefaultTimeout = 250 * time.Millisecond

var (
	// ErrDown means that an operation needs the shared store, which did not
	// serve it. The cause has been logged, and a quota has its charge given back.
	ErrDown = errors.New("the shared store is unavailable")
	// ErrMaybeCharged is the [ErrDown] of a charge that may have counted, in a
	// store that is no [ratelimit.Refunder].
	ErrMaybeCharged = fmt.Errorf("%w, and may have counted the call", ErrDown)
)

// Store is what a server needs of its store.
type Store interface {
	store.Store
	// Peek says whether a charge's quota would refuse it, and charges nothing.
	// A charge that it admits may still be refused: in particular, of a store
	// that is no Peeker it knows only the refusals that this replica has seen.
	ratelimit.Peeker

	// PeekAll is Peek for the charges of one call.
	PeekAll(ctx context.Context, charges ...ratelimit.Charge) (Verdict, error)

	// Spend is Take, or TakeInSession if there is a session, for a call with
	// further quotas, whose buckets are ignored. The call uses all of its quotas
	// or none. They are charged in order, so put those that callers share last:
	// a call that an earlier one refuses never touches them.
	Spend(ctx context.Context, session *store.Session, first ratelimit.Charge, more ...ratelimit.Charge) (Verdict, error)
}

// Config configures [Wrap].
type Config struct {
	// Server is the server's name. Servers with different names share only events.
	Server string
	// Timeout bounds the wait for one answer; [DefaultTimeout] if zero.
	Timeout time.Duration
	Logger  *slog.Logger
	// OnFailure, which may be nil, is called for each operation that the store
	// did not serve.
	OnFailure func()
}

type guarded struct {
	inner    store.Store
	peeker   ratelimit.Peeker   // inner, or nil
	refunder ratelimit.Refunder // inner, or nil
	prefix   string             // of every caller

	local   *store.Memory     // buckets for an outage, and the sessions known to have ended
	notes   *ratelimit.Memory // see note
	breaker breaker
	backlog backlog

	eventsLost    atomic.Int64 // of which the other replicas have yet to be told
	warnOfRefunds sync.Once
}

// Wrap returns a store that waits a bounded time for inner and survives its
// panics. A [store.Memory] cannot fail so, and gets no guard.
//
// An operation that inner does not serve fails with [ErrDown], except that
// buckets and ended sessions fall back to this process. That affects nobody
// else unless inner serves nobody. In such an outage calls skip inner, but for a
// probe twice a second. An outage is logged once, and so is its end.
//
// Invalid input and a caller's own cancellation get their own errors and are no
// outage, so a client cannot cause one. What inner must still be told is retried
// until the context given to Listen ends.
func Wrap(inner store.Store, config Config) Store {
	if memory, ok := inner.(*store.Memory); ok {
		return &inMemory{Memory: memory.ForServer(config.Server)}
	}
	if config.OnFailure == nil {
		config.OnFailure = func() {}
	}
	g := &guarded{
		inner: inner, prefix: store.ServerPrefix(config.Server),
		local: store.NewMemory(), notes: ratelimit.NewMemory(ratelimit.MemoryConfig{MaxQuotas: maxNotes}),
	}
	g.peeker, _ = inner.(ratelimit.Peeker)
	g.refunder, _ = inner.(ratelimit.Refunder)
	g.breaker = breaker{
		log: cmp.Or(config.Logger, slog.Default()), timeout: cmp.Or(config.Timeout, DefaultTimeout),
		onFailure: config.OnFailure, canary: g.canary, trouble: rate.Sometimes{Interval: logTroubleEvery},
	}
	g.backlog = backlog{breaker: &g.breaker, life: context.Background()}
	return g
}

// do is call for an operation that has no result.
func (g *guarded) do(ctx context.Context, op func(context.Context) error) error {
	_, _, err := call(ctx, &g.breaker, awaitProbe, noResult(op))
	return err
}

// get is call for an operation that leaves nothing to undo.
func get[T any](ctx context.Context, g *guarded, op func(context.Context) (T, error)) (T, error) {
	value, _, err := call(ctx, &g.breaker, awaitProbe, op)
	return value, err
}

// scoped returns s as inner knows it.
func (g *guarded) scoped(s store.Session) store.Session {
	s.Caller = g.prefix + s.Caller
	return s
}

// EndSession succeeds during an outage too: the session ends on this replica at
// once, and on the others when the store is back.
func (g *guarded) EndSession(ctx context.Context, s store.Session) error {
	g.noteEnded(ctx, s)
	s = g.scoped(s)
	s.ID = strings.Clone(s.ID) // a substring would pin its request
	end := func(ctx context.Context) error { return g.inner.EndSession(ctx, s) }
	// A client may hang up as soon as it has sent its DELETE.
	if g.do(context.WithoutCancel(ctx), end) != nil {
		g.backlog.add(chore{run: end, expires: s.Expires})
	}
	return nil
}

func (g *guarded) knownEnded(ctx context.Context, s store.Session) bool {
	state, _ := g.local.LoadSession(ctx, s) // memory does not fail
	return state.Ended
}

func (g *guarded) noteEnded(ctx context.Context, s store.Session) {
	_ = g.local.EndSession(ctx, s) // memory does not fail
}

func (g *guarded) LoadSession(ctx context.Context, s store.Session) (store.SessionState, error) {
	if g.knownEnded(ctx, s) {
		return store.SessionState{Ended: true}, nil
	}
	state, err := get(ctx, g, func(ctx context.Context) (store.SessionState, error) {
		return g.inner.LoadSession(ctx, g.scoped(s))
	})
	if state.Ended {
		g.noteEnded(ctx, s)
	}
	return state, err
}

func (g *guarded) SetLogLevel(ctx context.Context, s store.Session, level string) error {
	if err := store.ValidateLogLevel(level); err != nil {
		return err
	}
	return g.do(ctx, func(ctx context.Context) error { return g.inner.SetLogLevel(ctx, g.scoped(s), level) })
}

func (g *guarded) Subscribe(ctx context.Context, s store.Session, uri string, limit int) (bool, error) {
	if err := store.ValidateURI(uri); err != nil {
		return false, err
	}
	return get(ctx, g, func(ctx context.Context) (bool, error) { return g.inner.Subscribe(ctx, g.scoped(s), uri, limit) })
}

func (g *guarded) Unsubscribe(ctx context.Context, s store.Session, uri string) error {
	if store.ValidateURI(uri) != nil {
		return nil // nobody can have subscribed to it
	}
	return g.do(ctx, func(ctx context.Context) error { return g.inner.Unsubscribe(ctx, g.scoped(s), uri) })
}

func (g *guarded) PutQuestion(ctx context.Context, caller, id string, ttl time.Duration) error {
	return g.do(ctx, func(ctx context.Context) error { return g.inner.PutQuestion(ctx, g.prefix+caller, id, ttl) })
}

func (g *guarded) TakeQuestion(ctx context.Context, caller, id string) (bool, error) {
	return get(ctx, g, func(ctx context.Context) (bool, error) { return g.inner.TakeQuestion(ctx, g.prefix+caller, id) })
}
