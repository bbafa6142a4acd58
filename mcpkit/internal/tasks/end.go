package tasks

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/mcpkit/internal/request"
	"github.com/mcpkit/mcpkit/mcpkit/internal/result"
	"github.com/mcpkit/mcpkit/mcpkit/internal/vault"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
)

// An ending is how a task ends: with a result, a protocol error or an interruption.
type ending struct {
	result, failure json.RawMessage
	interruption    interruption
	outcome         result.Outcome
	stored          bool // the result is in the store already
}

// size is about what the task then takes in a store.
func (how ending) size() int { return recordBytes + len(how.result) + len(how.failure) }

func interruptedBy(why interruption) ending {
	if why == byOwner {
		return ending{interruption: why, outcome: result.Outcome{Kind: result.Cancelled}}
	}
	kind, _ := (&record{Interruption: why}).explain()
	return ending{interruption: why, outcome: result.Outcome{Kind: result.ToolError, Reason: kind.String()}}
}

// endingOf takes what a task's call came to through the error boundary.
func (m *Manager) endingOf(ctx context.Context, req *request.Request, reply result.Reply, err error) ending {
	if why, ok := errors.AsType[interruption](err); ok {
		result.LogUnsent(ctx, m.Pipeline.Log, req, err, why)
		return interruptedBy(why)
	}
	if err != nil {
		reply = m.Pipeline.Format.For(req).Failure(ctx, m.Pipeline.Log, err)
		defer reply.Message.Free()
	}
	var response struct {
		Result json.RawMessage `json:"result"`
		Error  json.RawMessage `json:"error"`
	}
	if wire.Decode(reply.Bytes(), &response) != nil {
		return interruptedBy(byOwner) // only a cancellation has no answer
	}
	return ending{result: response.Result, failure: response.Error, outcome: reply.Outcome}
}

// storeResult lets the first result stand, of two replicas that read a finished job.
func (m *Manager) storeResult(ctx context.Context, e entry, encoded json.RawMessage) error {
	stored := vault.Entry[jsontext.Value]{Owner: e.Owner, ID: e.ID, Value: jsontext.Value(encoded), Expires: e.Expires}
	if err := m.results.Put(ctx, &stored); !errors.Is(err, vault.ErrConflict) {
		return fromVault(err)
	}
	return nil
}

// end stores a task's end, unless it has ended or still, which may be nil, says
// otherwise. Whoever stores the end writes its audit record.
func (m *Manager) end(ctx context.Context, req *request.Request, e entry, how ending, still func(*record) bool) (entry, error) {
	if how.result != nil && !how.stored {
		if err := m.storeResult(ctx, e, how.result); err != nil {
			return e, err
		}
	}
	mine := false
	e, err := m.change(ctx, e, func(r *record) error {
		if mine = !r.ended() && (still == nil || still(r)); !mine {
			return errUnchanged
		}
		r.Bytes, r.Error, r.Interruption = len(how.result), how.failure, how.interruption
		r.Updated, r.Questions, r.Progress, r.Status = time.Now(), nil, progress{}, failed
		if how.result != nil {
			r.Status = completed
		} else if how.interruption == byOwner {
			r.Status = cancelled
		}
		return nil
	})
	if mine && err == nil {
		m.Audit(ctx, req, how.outcome)
		m.unlist(ctx, e)
	}
	return e, err
}

// settle brings a task's record up to date with what no process is there to
// write: that its own has died, or how its job stands. After an error it returns
// e as it was.
func (m *Manager) settle(ctx context.Context, asker *request.Request, e entry) (entry, error) {
	lost := e.Value.lapsed() && m.local(e.ID) == nil
	if !lost && (e.Value.ended() || e.Value.Job == "") {
		return e, nil
	}
	req := asker.ForTask(e.Value.Tool, asker.Lease, silent{})
	req.Start = e.Value.Created
	ctx = request.WithAuditFields(errboundary.WithTraceID(ctx, e.Value.TraceID))
	noteTask(ctx, e.ID)
	if lost {
		return m.end(ctx, req, e, interruptedBy(byLoss), (*record).lapsed)
	}
	tool := m.Catalog().Tool(e.Value.Tool)
	if tool == nil || tool.Policy.Task == nil || tool.Policy.Task.Engine == nil {
		if time.Now().Before(e.Value.Deadline) {
			return e, nil // another replica may have the tool, in the middle of a deploy
		}
		return m.end(ctx, req, e, interruptedBy(byLoss), nil)
	}
	return m.settleJob(ctx, req, e, tool)
}

// cancel asks a task to stop. One that finishes first keeps its result.
// uncollectable says that nobody will ask how it ended.
func (m *Manager) cancel(ctx context.Context, req *request.Request, e entry, uncollectable bool) error {
	e, err := m.change(ctx, e, func(r *record) error {
		if (r.ended() || r.Cancel) && !uncollectable {
			return errUnchanged
		}
		r.Cancel, r.Delivered = true, uncollectable
		return nil
	})
	if err == nil {
		m.local(e.ID).wake()
		_, err = m.settle(ctx, req, e)
	}
	return err
}
