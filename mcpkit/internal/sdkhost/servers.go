package sdkhost

import (
	"context"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpkit/mcpkit/mcpkit/internal/request"
	"github.com/mcpkit/mcpkit/mcpkit/internal/sdkserver"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
)

const (
	// About what a server holds by itself, and for each tool, resource or prompt
	// with a schema of a real product's size.
	emptyServerBytes, featureBytes = 16 << 10, 6 << 10
	// spareBytes is what idle servers hold before any is lent. Small ones are
	// cheap to build, so more sessions keep their own.
	spareBytes = 4 << 20
	// maxPerCaller bounds the idle servers of one caller, however small they are.
	maxPerCaller = 64
)

// setUpTable turns the bounds on memory into numbers of servers.
func (h *Host) setUpTable() {
	h.serverBytes = emptyServerBytes
	for _, source := range h.sources {
		if found := source.Adopted; found == nil {
			h.serverBytes += featureBytes
		} else {
			h.serverBytes += featureBytes * (len(found.Tools) + len(found.Resources) + len(found.Prompts))
		}
	}
	fit := func(bytes, most int) int { return min(max(bytes/h.serverBytes, 2), most) }
	config, t := &h.config, &h.live
	t.Limit, t.Kept, t.KeptPerCaller = config.LiveServers, fit(config.Memory, config.LiveServers), fit(config.MemoryPerCaller, maxPerCaller)
	t.Spare, t.IdleFor, t.Listening, t.Immutable = fit(spareBytes, maxPerCaller), config.ServerIdle, config.Hub.HasStream, h.immutable
	t.OnChangeLost = func(session string) { config.Hub.AnnounceListsTo(session, h.Lists()) }
	if h.options.InitializedHandler != nil { // it commonly waits for the session's end, to clean up
		t.Spare = t.Limit
	}
}

func (h *Host) immutable() bool {
	return !slices.ContainsFunc(h.adopted, func(found *sdkserver.Inspection) bool { return !found.Immutable() })
}

// build returns a server whose changes and updates concern audience.
func (h *Host) build(audience string) (*sdkserver.Server, error) {
	recipe := sdkserver.Recipe{
		Identity: h.config.Identity, Options: *h.options, Log: h.config.Log,
		Receive: receive, Send: sender{hub: h.config.Hub, calls: &h.calls, audience: audience}.send,
		Register: func(server *mcp.Server) {
			for _, source := range h.sources {
				source.Register(server)
			}
		},
	}
	if h.perTenant {
		recipe.Updated = func(ctx context.Context, uri string) { h.config.Hub.ResourceUpdated(ctx, uri, audience, nil) }
	}
	return recipe.Build()
}

// listenTo opens a session that only hears of changes to a server's lists.
func listenTo(server *sdkserver.Server) (*sdkserver.Session, error) {
	return server.Connect("", stateOf(wire.Client{}, wire.Implemented.Negotiate("")), new(sdkserver.Peer))
}

// stateOf describes a client to go-sdk.
func stateOf(client wire.Client, version string) *mcp.ServerSessionState {
	params := &mcp.InitializeParams{ProtocolVersion: version, Capabilities: client.SDKCapabilities()}
	if !wire.Stateless(version) || client.Name != "" || client.Version != "" {
		params.ClientInfo = &mcp.Implementation{Name: client.Name, Version: client.Version}
	}
	return &mcp.ServerSessionState{
		InitializeParams:          params,
		InitializedParams:         &mcp.InitializedParams{},
		NegotiatedProtocolVersion: version,
		LogLevel:                  "debug", // the client's level is applied on the way out
	}
}

// open finds the request's server and session: the session's own, or a
// short-lived one on the server that its tenant or everyone shares. The caller
// releases the exchange.
func (h *Host) open(req *request.Request) (_ *exchange, err error) {
	ex := &exchange{Host: h, req: req, session: h.shared}
	ex.holders.Store(1)
	if ex.entry, err = ex.acquire(); err != nil {
		return nil, err
	} else if ex.entry != nil {
		ex.session = ex.entry.Session
	}
	if req.Session != nil {
		h.calls.Add(req.Session.ID, req.Outgoing)
		return ex, nil
	}
	var state *mcp.ServerSessionState // initialize makes its own
	if req.Stateless {
		state = stateOf(req.Message.Client, req.Message.Version)
	}
	if ex.session, err = ex.session.Connect(req.Channel, state, nil); err != nil {
		if ex.entry != nil {
			h.live.Release(ex.entry)
		}
		return nil, err
	}
	return ex, nil
}

// acquire returns nil for a request that the shared server serves.
func (ex *exchange) acquire() (*sdkserver.Entry, error) {
	claim := sdkserver.Claim{Caller: ex.req.Caller}
	if session := ex.req.Session; session != nil {
		// Nothing shows that a custom method has been replaced.
		claim.Key, claim.Exclusive = session.ID, len(ex.methods) > 0 && !ex.immutable()
	} else if audience := ex.audience(); audience != "" && ex.req.Stateless && !ex.immutable() {
		claim.Key, claim.Exclusive = "tenant "+audience, true
	} else {
		return nil, nil
	}
	return ex.live.Acquire(claim, maker{ex})
}

func (ex *exchange) audience() string {
	if !ex.perTenant {
		return ""
	}
	return request.Audience(ex.req.Principal)
}

// A maker makes the server of an exchange's session or tenant.
type maker struct{ ex *exchange }

func (m maker) Afford() bool { return m.ex.req.Lease.Grow(m.ex.serverBytes) }

func (m maker) Build() (*sdkserver.Server, error) { return m.ex.build(m.ex.audience()) }

func (m maker) Connect(server *sdkserver.Server) (*sdkserver.Session, error) {
	req := m.ex.req
	if req.Session == nil {
		return listenTo(server)
	}
	peer := &sdkserver.Peer{Owner: req.StoreSession()}
	if req.HTTP == nil {
		peer.Present = req.Present
	}
	return server.Connect(req.Session.ID, stateOf(req.Session.Client, req.Session.Version), peer)
}

// hold keeps the server for a handler, which may outlast its request. It
// reports false if the server has been given up already.
func (ex *exchange) hold() bool {
	for {
		if n := ex.holders.Load(); n == 0 || ex.holders.CompareAndSwap(n, n+1) {
			return n > 0
		}
	}
}

func (ex *exchange) release() {
	if ex.holders.Add(-1) > 0 {
		return
	}
	if ex.req.Session == nil {
		ex.session.Close()
	} else {
		ex.calls.Remove(ex.req.Session.ID, ex.req.Outgoing)
	}
	if ex.entry != nil {
		ex.live.Release(ex.entry)
	}
}
