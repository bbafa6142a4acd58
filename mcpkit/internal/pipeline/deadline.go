package pipeline

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/internal/ctxvalue"
	"github.com/mcpkit/mcpkit/mcpkit/internal/lazyctx"
	"github.com/mcpkit/mcpkit/mcpkit/internal/request"
	"github.com/mcpkit/mcpkit/mcpkit/internal/result"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
	"github.com/mcpkit/mcpkit/mcpkit/internal/worker"
)

var (
	errTimeout = errboundary.New(errboundary.Timeout, "The request timed out. Ask for less, or try again later.")
	errExited  = errors.New("the handler ended its goroutine without returning")
)

// quick is how long work runs before anything else waits for its context, which
// most calls so never have to make. Work that heeds a cancellation sees it at once.
const quick = 50 * time.Millisecond

// A Deadline bounds the time of some work.
type Deadline struct {
	// Limit is the server's timeout if it is zero.
	Limit time.Duration
	// Pausable is for go-sdk's handlers, which in a session wait for the user
	// without returning. See [Pause].
	Pausable bool
}

// Within runs work inside the error boundary and in a goroutine of its own, so
// that the answer is on time even if work ignores its context. The request's
// lease is held until work returns.
func (p *Pipeline) Within(parent context.Context, req *request.Request, d Deadline, work func(context.Context) (result.Reply, error)) (result.Reply, error) {
	if parent.Err() != nil {
		return result.Reply{}, context.Cause(parent)
	}
	limit := cmp.Or(d.Limit, p.Timeout)
	ctx := &lazyctx.Context{Parent: parent, Late: errTimeout}
	j := p.newJob()
	j.ctx, j.req, j.work = ctx, req, work
	var clock *countdown
	if d.Pausable && req.Session != nil && req.Client().Capabilities.Has(wire.Elicitation|wire.Sampling) {
		clock = &countdown{ctx: ctx, left: limit, since: time.Now()}
		j.ctx = ctxvalue.With(ctx, clock)
	} else {
		ctx.Until = time.Now().Add(limit)
	}
	defer clock.stop()
	defer ctx.Cancel(nil)

	req.Lease.Hold()
	p.workers.Go(j.run)
	if !j.done.Wait(min(limit, quick)) {
		clock.start()
		select {
		case <-j.done.Opened():
		case <-ctx.Done():
			if j.settled.CompareAndSwap(false, true) {
				return result.Reply{}, context.Cause(ctx)
			}
			<-j.done.Opened()
		}
	}
	reply, err := j.reply, j.err
	*j = job{run: j.run, done: j.done}
	p.jobs.Put(j)
	if ctx.Err() != nil {
		p.LogLate(ctx, req, err) // however the handler words it, the cause is the context's
		return result.Reply{}, context.Cause(ctx)
	}
	return reply, err
}

// A job is work on its way to a goroutine and back. One that ends in time is recycled.
type job struct {
	ctx     context.Context
	req     *request.Request
	work    func(context.Context) (result.Reply, error)
	reply   result.Reply
	err     error
	settled atomic.Bool // by whichever side is first
	run     func()
	done    *worker.Latch
}

func (p *Pipeline) newJob() *job {
	if j, ok := p.jobs.Get().(*job); ok {
		return j
	}
	j := &job{done: worker.NewLatch()}
	j.run = func() {
		j.err = errExited
		defer func() {
			if !j.settled.CompareAndSwap(false, true) {
				p.LogLate(j.ctx, j.req, j.err)
			}
			j.req.Lease.Release()
			j.done.Open()
		}()
		j.err = errboundary.Catch(func() (err error) {
			j.reply, err = j.work(j.ctx)
			return err
		})
	}
	return j
}

// Close ends the idle goroutines.
func (p *Pipeline) Close() { p.workers.Close() }

// LogLate logs a failure that comes too late to be anybody's answer.
func (p *Pipeline) LogLate(ctx context.Context, req *request.Request, err error) {
	if err == nil {
		return
	}
	expected := []error{context.Canceled, context.DeadlineExceeded, context.Cause(ctx)}
	if asked, ok := errors.AsType[*result.Questions](err); ok {
		expected = append(expected, asked)
	}
	result.LogUnsent(ctx, p.Log, req, err, expected...)
}
