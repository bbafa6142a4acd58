// Package tasks runs the tool calls that outlast their request, and serves the
// Tasks extension.
//
// A task's state is a durable record, which every replica reads and changes in
// the same way. The process that runs its handler renews a lease in that record,
// and whoever finds the lease lapsed ends the task. Nothing is ever run again.
package tasks

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/mcpkit/internal/catalog"
	"github.com/mcpkit/mcpkit/mcpkit/internal/gate"
	"github.com/mcpkit/mcpkit/mcpkit/internal/pipeline"
	"github.com/mcpkit/mcpkit/mcpkit/internal/refusal"
	"github.com/mcpkit/mcpkit/mcpkit/internal/request"
	"github.com/mcpkit/mcpkit/mcpkit/internal/result"
	"github.com/mcpkit/mcpkit/mcpkit/internal/vault"
)

const (
	// syncEvery is how often a running task, and a call that waits, read the record.
	syncEvery = time.Second
	// A lease outlasts three renewals, or a store's outage of that length.
	renewEvery, leaseTime = 5 * time.Second, 20 * time.Second
	// maxGrace is how long tasks get to finish once the server drains.
	maxGrace = 20 * time.Second
)

// Config is what a manager needs.
type Config struct {
	Pipeline *pipeline.Pipeline
	Gate     *gate.Gate
	Records  *vault.Vault
	Catalog  func() *catalog.Catalog
	// Audit records the end of the task that a request stands for.
	Audit func(context.Context, *request.Request, result.Outcome)
	// Life ends when the server has drained.
	Life context.Context

	// PerCaller bounds a caller's unfinished tasks on all replicas, and Bytes what
	// this one has stored.
	PerCaller, Bytes  int
	Wait, Keep, Drain time.Duration
}

// A Manager runs and answers for tasks. It is safe for concurrent use.
type Manager struct {
	Config
	records  vault.Table[record]
	results  vault.Table[jsontext.Value]
	listings vault.Table[listing]
	sweeper  *time.Timer
	stored   ledger
	running  sync.Map // from a task's id to its *run
	watched  sync.Map // has the ids of the tasks that this process watches

	interrupted context.Context // ends when running tasks must stop
	interrupt   context.CancelFunc
}

// New returns a manager that has no tasks of its own.
func New(config Config) *Manager {
	m := &Manager{
		Config: config, stored: ledger{limit: config.Bytes, owners: map[string]map[string]*ledgerEntry{}},
		records: vault.NewTable[record](config.Records, "task"), results: vault.NewTable[jsontext.Value](config.Records, "task result"),
		listings: vault.NewTable[listing](config.Records, "unfinished task"),
	}
	m.interrupted, m.interrupt = context.WithCancel(config.Life)
	m.sweeper = time.AfterFunc(math.MaxInt64, m.sweep)
	m.sweeper.Reset(watchEvery) // only now can sweep read the field
	context.AfterFunc(config.Life, func() {
		m.sweeper.Stop()
		m.stored.close()
	})
	return m
}

// StartDrain gives running tasks a while to finish, and then fails them, early
// enough that this can be stored and told. Call stop once the server has drained.
func (m *Manager) StartDrain() (stop func() bool) {
	return time.AfterFunc(min(maxGrace, m.Drain*2/3), m.interrupt).Stop
}

// Start implements [pipeline.Tasks].
func (m *Manager) Start(ctx context.Context, req *request.Request, tool *catalog.Tool, work pipeline.Work) (_ string, err error) {
	lease, ok := req.Lease.OpenTask()
	if !ok {
		return "", errTooMany
	}
	defer func() {
		if err != nil {
			lease.End()
		}
	}()
	if err := lease.Start(gate.Work); err != nil {
		return "", err
	}
	now, task := time.Now(), tool.Policy.Task
	e := entry{Owner: req.Caller, ID: rand.Text(), Expires: now.Add(task.Limit + m.Keep), Value: record{
		Tool: tool.Name, Writes: tool.Writes, Idempotent: task.Idempotent, TraceID: errboundary.TraceID(ctx),
		Status: working, Created: now, Updated: now, Deadline: now.Add(task.Limit), Lease: now.Add(leaseTime),
	}}
	if !m.stored.set(e, recordBytes) {
		return "", errNoStorage
	}
	if err := m.create(ctx, req, &e); err != nil {
		m.remove(context.WithoutCancel(ctx), e)
		return "", err
	}
	m.stored.confirm(e)
	r := &run{
		m: m, started: e, engine: task.Engine, keys: map[string]bool{},
		woken: make(chan struct{}, 1), answers: make(chan map[string]question, 1), changed: make(chan struct{}),
	}
	r.req = req.ForTask(tool.Name, lease, r)
	m.running.Store(e.ID, r)
	noteTask(ctx, e.ID)
	go r.run(context.WithoutCancel(ctx), work)
	return e.ID, nil
}

// create counts after it has written, so that replicas which race cannot pass
// the limit together.
func (m *Manager) create(ctx context.Context, req *request.Request, e *entry) error {
	if err := m.records.Put(ctx, e); err != nil {
		return errNotStarted
	}
	all, err := m.records.List(ctx, req.Caller)
	switch {
	case err != nil:
		return errNotStarted
	case unfinished(all) > m.PerCaller:
		return errTooMany
	case req.Lease.Draining():
		return refusal.ErrDraining
	}
	return context.Cause(ctx)
}

// remove forgets a task. What a failing store keeps will expire.
func (m *Manager) remove(ctx context.Context, e entry) {
	if m.records.Remove(ctx, e.Owner, e.ID) == nil && m.results.Remove(ctx, e.Owner, e.ID) == nil {
		m.stored.remove(e.Owner, e.ID)
	}
}

// noteTask adds a task's id to the audit record of ctx's call.
func noteTask(ctx context.Context, id string) {
	if fields := request.AuditFieldsOf(ctx); fields != nil {
		fields.Add(slog.String("task", id))
	}
}

// local returns the task's run, if it is this process's, or nil.
func (m *Manager) local(id string) *run {
	found, _ := m.running.Load(id)
	r, _ := found.(*run)
	return r
}

// find returns a task of req's caller, if they may still call its tool.
func (m *Manager) find(ctx context.Context, req *request.Request, id string) (entry, error) {
	e, err := m.records.Get(ctx, req.Caller, id)
	if err != nil {
		return e, fromVault(err)
	}
	tool, err := m.Catalog().Callable(req.ForTask(e.Value.Tool, req.Lease, req.Out))
	if tool == nil {
		return e, errUnknown
	}
	return e, err
}

var errUnchanged = errors.New("the record needs no change")

// change edits a task's record. edit may run more than once, and returns
// errUnchanged to have nothing written.
func (m *Manager) change(ctx context.Context, e entry, edit func(*record) error) (entry, error) {
	changed, err := m.records.Update(ctx, e.Owner, e.ID, func(e *entry) error {
		if !e.Exists() {
			return vault.ErrNotFound
		}
		return edit(&e.Value)
	})
	if err != nil && !errors.Is(err, errUnchanged) {
		return e, fromVault(err)
	}
	return changed, nil
}

// fromVault words a store's failure for the model. An outage has been logged.
func fromVault(err error) error {
	switch {
	case errors.Is(err, vault.ErrNotFound):
		return errUnknown
	case errors.Is(err, vault.ErrUnavailable):
		return errUnreadable
	}
	return err
}
