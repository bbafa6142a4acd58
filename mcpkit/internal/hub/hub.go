// Package hub connects a request with what lies outside it: cancellations,
// questions and their answers, open streams, and the other replicas.
package hub

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/mcpkit/mcpkit/mcpkit/internal/catalog"
	"github.com/mcpkit/mcpkit/mcpkit/internal/lazyctx"
	"github.com/mcpkit/mcpkit/mcpkit/internal/request"
	"github.com/mcpkit/mcpkit/mcpkit/internal/usage"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
	"github.com/mcpkit/mcpkit/mcpkit/store"
)

// Config is what a hub needs.
type Config struct {
	// Server is the server's name. Events under another name are not its own.
	Server string
	Store  store.Store
	// Replicated is false if no other server can hear the store's events.
	Replicated bool
	// Remote is true if other processes share the store.
	Remote bool

	AnswerTimeout, StoreTimeout time.Duration
	SubscriptionsPerCaller      int

	// ResourceRule returns the current rule for a URI, or nil.
	ResourceRule func(uri string) *catalog.Rule
	// OnListsChanged is called when another replica has read its packs again.
	OnListsChanged func(List)
	// OnSessionIdle is called when a session has ended, or its client has gone.
	OnSessionIdle func(id string)
}

// A Hub is safe for concurrent use.
type Hub struct {
	config   Config
	instance string          // tells this hub from those of other replicas
	life     context.Context // ends when the server has drained

	running   usage.Registry[*Tracked]  // by caller
	streams   usage.Registry[*Stream]   // by session, or by a key of their own
	questions usage.Registry[*question] // by session
}

// New returns a hub that works until life ends.
func New(life context.Context, config Config) *Hub {
	return &Hub{config: config, instance: rand.Text(), life: life}
}

// Listen starts to take the events of other replicas.
func (h *Hub) Listen() error {
	if !h.config.Replicated {
		return nil
	}
	return h.config.Store.Listen(h.life, h.receive)
}

// A Tracked is the context of a request that can be cancelled.
type Tracked struct {
	lazyctx.Context
	hub                 *Hub
	caller, channel, id string
}

// Track returns a context that ends when req is cancelled, when its session
// ends, or at [Hub.CancelAll]. Close it once its answer has been sent.
func (h *Hub) Track(ctx context.Context, req *request.Request) *Tracked {
	t := &Tracked{Context: lazyctx.Context{Parent: ctx}, hub: h, caller: req.Caller, channel: req.Channel}
	if req.Message.Kind == wire.Request {
		t.id = req.Message.ID
	}
	h.running.Add(t.caller, t)
	return t
}

// Close ends the context, and has the hub forget it.
func (t *Tracked) Close() {
	t.hub.running.Remove(t.caller, t)
	t.Cancel(nil)
}

// CancelAll ends the context of every request.
func (h *Hub) CancelAll(cause error) {
	for _, t := range h.running.All() {
		t.Cancel(cause)
	}
}

// Idle reports whether every request has been answered, and every stream has ended.
func (h *Hub) Idle() bool { return h.running.Groups() == nil }

// Cancel acts on a client's cancellation, on whichever replica runs the request.
func (h *Hub) Cancel(ctx context.Context, req *request.Request) {
	if req.Channel != "" && req.Message.CancelID != "" {
		h.broadcast(ctx, event{Kind: eventCancelled, Caller: req.Caller, Session: req.Channel, ID: req.Message.CancelID})
	}
}

// EndSession succeeds even while the store is down. The session is then gone
// from this replica only.
func (h *Hub) EndSession(ctx context.Context, session store.Session) {
	_ = h.config.Store.EndSession(context.WithoutCancel(ctx), session)
	h.broadcast(ctx, event{Kind: eventEnded, Caller: session.Caller, Session: session.ID})
}
