package failsafe

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/mcpkit/internal/storectx"
	"github.com/mcpkit/mcpkit/ratelimit"
)

const (
	// probeEvery is the pause between calls to a store that is down.
	probeEvery = 500 * time.Millisecond
	// canaries is how many callers, chosen by chance, the store must fail too
	// before it counts as down. With half of its shards dead, it fails them all
	// once in 65,536 times.
	canaries = 16
	// logTroubleEvery spaces the log's lines about a store that is partly failing.
	logTroubleEvery = 30 * time.Second
	// An operation that ignores its context for good costs a goroutine. Past
	// maxStuck of them, any failure is an outage and probing slows down.
	maxStuck       = 100
	slowProbeEvery = time.Minute
)

var errTooSlow = errors.New("no answer within Limits.Store")

// breaker decides which calls reach the store. While the store is down it lets
// one real call through at a time as a probe, so it needs no goroutine of its
// own, and a store that came back in a quiet hour serves the very next call.
type breaker struct {
	log       *slog.Logger
	timeout   time.Duration
	onFailure func()
	canary    func(context.Context) error
	trouble   rate.Sometimes // logs a partial failure

	down  atomic.Bool // all that a healthy call reads
	stuck atomic.Int32

	mu            sync.Mutex
	since         time.Time
	nextProbe     time.Time
	probeDone     chan struct{} // non-nil while a probe is awaited
	diagnosed     chan struct{} // non-nil while canaries are out
	nextDiagnosis time.Time
}

// patience says what a call does while another is probing.
type patience bool

const (
	// awaitProbe suits a call that would have to be refused.
	awaitProbe patience = true
	// skipProbe suits a call that has a local answer.
	skipProbe patience = false
)

// call runs op on the store, and reports whether it was tried at all. Its error
// is ErrDown, ctx's own, or ratelimit.ErrFull.
func call[T any](ctx context.Context, b *breaker, p patience, op func(context.Context) (T, error)) (_ T, tried bool, _ error) {
	var zero T
	admitted, probe := b.admit(ctx, p)
	if !admitted {
		return zero, false, b.refuse(ctx)
	}
	if probe {
		defer b.endProbe()
	}
	value, err := bounded(ctx, b, b.timeout, op)
	switch {
	case err == nil || errors.Is(err, ratelimit.ErrFull):
		if probe {
			b.markUp()
		}
		return value, true, err
	case ctx.Err() != nil:
	case probe || b.isStuck():
		b.markDown(err)
		b.diagnose(err, 1) // this caller may be on the one shard that is still dead
	default:
		// A store that fails at once is also quick to diagnose.
		if done := b.diagnose(err, canaries); done != nil && !errors.Is(err, errTooSlow) {
			select {
			case <-done:
			case <-ctx.Done():
			case <-time.After(b.timeout):
			}
		}
	}
	return zero, true, b.refuse(ctx)
}

func noResult(op func(context.Context) error) func(context.Context) (struct{}, error) {
	return func(ctx context.Context) (struct{}, error) { return struct{}{}, op(ctx) }
}

// grace is how long an operation may run, whether or not its caller waits.
func (b *breaker) grace() time.Duration { return max(5*time.Second, 10*b.timeout) }

func (b *breaker) isStuck() bool { return b.stuck.Load() > maxStuck }

// bounded runs op in a goroutine, so that the wait ends even if op ignores its
// context. op then goes on for a while: cutting it off would close its
// connection, and a distant store would never get as far as having one.
func bounded[T any](ctx context.Context, b *breaker, limit time.Duration, op func(context.Context) (T, error)) (T, error) {
	running, wait := storectx.WithWait(context.WithoutCancel(ctx), limit)
	running, cancel := context.WithTimeout(running, b.grace())
	var (
		value, zero T
		err         error
	)
	done := make(chan struct{})
	go func() {
		defer cancel()
		defer close(done)
		err = errboundary.Catch(func() (err error) {
			value, err = op(running)
			return err
		})
	}()
	timer := time.NewTimer(limit)
	defer timer.Stop()
	for {
		select {
		case <-done:
			return value, err
		case <-ctx.Done():
			b.countIfStuck(done)
			return zero, ctx.Err()
		case <-timer.C:
		}
		left := wait.Remaining()
		select {
		case <-done: // on a busy machine both may be ready
			return value, err
		default:
		}
		if left <= 0 || running.Err() != nil {
			b.countIfStuck(done)
			return zero, errTooSlow
		}
		timer.Reset(left)
	}
}

// countIfStuck counts an abandoned operation from well after its context has
// ended until it returns.
func (b *breaker) countIfStuck(done <-chan struct{}) {
	go func() {
		select {
		case <-done:
		case <-time.After(max(slowProbeEvery, b.grace())):
			b.stuck.Add(1)
			<-done
			b.stuck.Add(-1)
		}
	}()
}

// logError logs a failure, with the stack if it was a panic.
func logError(log *slog.Logger, message string, err error) {
	if panicked, ok := errors.AsType[*errboundary.PanicError](err); ok {
		log = log.With("stack", string(panicked.Stack))
	}
	log.Error(message, "error", err)
}

// refuse returns the error for a call that the store did not serve.
func (b *breaker) refuse(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	b.onFailure()
	return ErrDown
}

func (b *breaker) admit(ctx context.Context, p patience) (admitted, probe bool) {
	if ctx.Err() != nil {
		return false, false
	}
	if !b.down.Load() {
		return true, false
	}
	b.mu.Lock()
	done := b.probeDone
	probe = b.down.Load() && done == nil && !time.Now().Before(b.nextProbe)
	if probe {
		b.probeDone = make(chan struct{})
	}
	b.mu.Unlock()
	if done != nil && p == awaitProbe {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	return probe || !b.down.Load(), probe
}

func (b *breaker) endProbe() {
	b.mu.Lock()
	defer b.mu.Unlock()
	close(b.probeDone)
	b.probeDone = nil
}

// diagnose finds out in the background whether a failure is everybody's. It
// returns a channel that closes once that is known, or nil if it was just now.
func (b *breaker) diagnose(cause error, count int) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.diagnosed != nil || time.Now().Before(b.nextDiagnosis) || b.isStuck() {
		return b.diagnosed
	}
	done, wasDown := make(chan struct{}), b.down.Load()
	b.diagnosed = done
	go func() {
		defer close(done)
		serving := b.servesAny(count)
		switch {
		case serving:
			b.markUp()
			b.trouble.Do(func() { logError(b.log, "store failed an operation, but serves others", cause) })
		case !wasDown:
			b.markDown(cause)
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.diagnosed = nil; serving {
			b.nextDiagnosis = time.Now().Add(probeEvery)
		}
	}()
	return done
}

func (b *breaker) servesAny(count int) bool {
	served := make(chan bool, count)
	for range count {
		go func() {
			_, err := bounded(context.Background(), b, b.timeout, noResult(b.canary))
			served <- err == nil || errors.Is(err, ratelimit.ErrFull)
		}()
	}
	for range count {
		if <-served {
			return true
		}
	}
	return false
}

func (b *breaker) markDown(cause error) {
	pause := probeEvery
	if b.isStuck() {
		pause = slowProbeEvery
	}
	b.mu.Lock()
	b.nextProbe = time.Now().Add(pause)
	first := !b.down.Swap(true)
	if first {
		b.since = time.Now()
	}
	b.mu.Unlock()
	if first {
		logError(b.log, "store is down: message rates are local, and quotas, confirmations and subscriptions are refused", cause)
	}
}

func (b *breaker) markUp() {
	b.mu.Lock()
	wasDown, outage := b.down.Swap(false), time.Since(b.since)
	b.mu.Unlock()
	if wasDown {
		b.log.Info("store is back", "outage", outage.Round(time.Millisecond))
	}
}
