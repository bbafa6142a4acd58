package tasks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpkit/mcpkit/envelope"
	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/mcpkit/internal/catalog"
	"github.com/mcpkit/mcpkit/mcpkit/internal/pipeline"
	"github.com/mcpkit/mcpkit/mcpkit/internal/request"
	"github.com/mcpkit/mcpkit/mcpkit/internal/result"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
)

const maxStatusBytes = 1000

// A run is a task whose handler this process runs. It is also the outlet of
// that handler's call.
type run struct {
	silent
	m       *Manager
	req     *request.Request
	started entry           // as it was created
	engine  *catalog.Engine // nil unless the handler starts a job
	woken   chan struct{}
	kept    atomic.Bool // a result may be stored, which middleware can still overrule
	answers chan map[string]question
	keys    map[string]bool // of every question so far, since none may be used twice

	mu       sync.Mutex
	progress progress
	changed  chan struct{} // closes when the status next changes
}

// run takes the task to its end, or to its job. ctx has the values of the call
// that started it.
func (r *run) run(ctx context.Context, work pipeline.Work) {
	m, e := r.m, r.started
	if r.engine == nil { // the call that starts a job waits for it, and so has its fields
		ctx = request.WithAuditFields(ctx)
		noteTask(ctx, e.ID)
	}
	// Being tracked, the task is cancelled and waited for at the end of a shutdown.
	tracked := m.Pipeline.Hub.Track(ctx, r.req)
	defer tracked.Close()
	defer r.announce()
	defer r.req.Lease.End()
	defer m.running.Delete(e.ID)

	handling, stop := context.WithCancelCause(tracked)
	handling, release := context.WithDeadlineCause(handling, e.Value.Deadline, byDeadline)
	defer release()
	defer context.AfterFunc(m.interrupted, func() { stop(byShutdown) })()
	var syncing sync.WaitGroup
	syncing.Go(func() { m.list(ctx, r.req, e) })
	syncing.Go(func() { r.sync(handling, stop) })

	var reply result.Reply
	var job string
	err := errboundary.Catch(func() (err error) {
		reply, job, err = work(handling, r.req, r)
		return err
	})
	if err != nil && errors.Is(context.Cause(handling), result.ErrShutdown) {
		err = byShutdown
	}
	stop(nil)
	syncing.Wait()
	if job != "" {
		err = r.handOver(ctx, job)
	} else {
		err = r.end(ctx, reply, err)
	}
	switch {
	case errors.Is(err, errUnknown): // the store has lost the task, so nobody else can record its end
		m.Audit(ctx, r.req, interruptedBy(byLoss).outcome)
	case err != nil:
		r.req.Logger(m.Pipeline.Log).ErrorContext(ctx, "the end of a task could not be stored, so it will be reported as lost", "task", e.ID)
		m.watch(ctx, r.req, e)
	}
}

// end stores the handler's last word.
func (r *run) end(ctx context.Context, reply result.Reply, failure error) error {
	how := r.m.endingOf(ctx, r.req, reply, failure)
	reply.Message.Free()
	if !r.reserve(ctx, how) {
		how = interruptedBy(byStorage)
	}
	how.stored = r.kept.Load() && failure == nil
	return r.persist(ctx, func() error {
		if r.kept.Load() && !how.stored {
			if err := r.m.results.Remove(ctx, r.started.Owner, r.started.ID); err != nil {
				return fromVault(err)
			}
			r.kept.Store(false)
		}
		_, err := r.m.end(ctx, r.req, r.started, how, nil)
		return err
	})
}

// Keep implements [pipeline.Run].
func (r *run) Keep(ctx context.Context, reply result.Reply) error {
	how := r.m.endingOf(ctx, r.req, reply, nil)
	if !r.reserve(ctx, how) {
		return byStorage
	}
	r.kept.Store(true)
	if r.persist(ctx, func() error { return r.m.storeResult(ctx, r.started, how.result) }) != nil {
		return cmp.Or(context.Cause(ctx), error(byStorage))
	}
	return nil
}

func (r *run) reserve(ctx context.Context, how ending) bool {
	fits := r.m.stored.set(r.started, how.size())
	if !fits {
		r.req.Logger(r.m.Pipeline.Log).ErrorContext(ctx, "a task's result was dropped; raise Limits.TaskBytes", "task", r.started.ID, "bytes", how.size())
	}
	return fits
}

// persist tries to store something for as long as a lease lasts.
func (r *run) persist(ctx context.Context, store func() error) error {
	for until := time.Now().Add(leaseTime); ; {
		err := store()
		if !errors.Is(err, errUnreadable) || time.Now().After(until) || r.m.Life.Err() != nil || ctx.Err() != nil {
			return err
		}
		select {
		case <-time.After(syncEvery):
		case <-r.m.Life.Done():
		case <-ctx.Done():
		}
	}
}

// sync renews the lease, publishes progress, and brings in what other requests
// have written. It stops a handler whose lease has lapsed, since the task may
// have been reported as lost.
func (r *run) sync(ctx context.Context, stop context.CancelCauseFunc) {
	ticker := time.NewTicker(syncEvery)
	defer ticker.Stop()
	for lease := r.started.Value.Lease; ; {
		select {
		case <-ticker.C:
		case <-r.woken:
		case <-ctx.Done():
			return
		}
		e, err := r.m.change(ctx, r.started, func(stored *record) error {
			now, progress := time.Now(), r.reported()
			switch {
			case stored.ended():
				return errUnchanged
			case stored.Progress != progress:
				stored.Progress, stored.Updated = progress, now
			case stored.Lease.Sub(now) > leaseTime-renewEvery:
				return errUnchanged
			}
			stored.Lease = now.Add(leaseTime)
			return nil
		})
		switch {
		case errors.Is(err, errUnknown), err != nil && time.Now().After(lease), err == nil && e.Value.ended():
			stop(byLoss)
		case err != nil:
		case e.Value.Cancel:
			stop(byOwner)
		case e.Value.Status == working && e.Value.Questions != nil:
			select {
			case r.answers <- e.Value.Questions: // Ask tells them from an earlier round's
			default:
			}
		}
		if err == nil {
			lease = e.Value.Lease
		}
	}
}

// Ask implements [pipeline.Run].
func (r *run) Ask(ctx context.Context, asked map[string]pipeline.Question) (map[string]json.RawMessage, error) {
	if len(asked) == 0 {
		return nil, nil
	}
	questions, names := map[string]question{}, map[string]string{}
	for name, q := range asked {
		key := name
		for r.keys[key] {
			key += "+"
		}
		r.keys[key], names[key], questions[key] = true, name, question{Question: q}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, r.m.Pipeline.AnswerTimeout, bySilence)
	defer cancel()
	var retry <-chan time.Time
	publish := func() {
		retry = nil
		if _, err := r.m.change(ctx, r.started, func(stored *record) error {
			if stored.ended() || isRound(stored.Questions, names) {
				return errUnchanged
			}
			stored.Status, stored.Questions, stored.Updated = inputRequired, questions, time.Now()
			return nil
		}); err != nil {
			retry = time.After(syncEvery)
		}
		r.announce()
	}
	for publish(); ; {
		select {
		case <-retry:
			publish()
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case answered := <-r.answers:
			if isRound(answered, names) {
				answers := map[string]json.RawMessage{}
				for key, name := range names {
					answers[name] = answered[key].Answer
				}
				return answers, nil
			}
		}
	}
}

// isRound reports whether questions are those with the given keys, which no
// other round has.
func isRound(questions map[string]question, keys map[string]string) bool {
	for key := range questions {
		_, found := keys[key]
		return found
	}
	return false
}

// wake has the record read now. r may be nil.
func (r *run) wake() {
	if r != nil {
		select {
		case r.woken <- struct{}{}:
		default:
		}
	}
}

// nextChange returns a channel that closes when the status changes. It is nil if r is.
func (r *run) nextChange() <-chan struct{} {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.changed
}

func (r *run) announce() {
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.changed)
	r.changed = make(chan struct{})
}

func (r *run) reported() progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.progress
}

// Send keeps a progress report as the task's status, and drops anything else.
func (r *run) Send(message []byte) bool {
	var sent struct {
		Method string   `json:"method"`
		Params progress `json:"params"`
	}
	if wire.Decode(message, &sent) != nil || sent.Method != wire.Progress {
		return false
	}
	sent.Params.Message = statusLine(sent.Params.Message)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress = sent.Params
	return true
}

func statusLine(text string) string {
	text, _ = envelope.MaskSecrets(text)
	return envelope.Line(text, maxStatusBytes)
}

// silent is the outlet of a call that no client listens to.
type silent struct{}

func (silent) Hold()                          {}
func (silent) Send([]byte) bool               { return false }
func (silent) Advance(_ float64, send func()) { send() }
func (silent) CanChallenge() bool             { return false }
func (silent) CanStream() bool                { return false }
func (silent) Open() (<-chan struct{}, bool)  { return nil, false }
