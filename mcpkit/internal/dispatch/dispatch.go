// Package dispatch is the one way through the server, for every transport: it
// admits a request, gives it to the owner of its method, and records the answer.
package dispatch

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/mcpkit/mcpkit/auth"
	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/mcpkit/internal/catalog"
	"github.com/mcpkit/mcpkit/mcpkit/internal/gate"
	"github.com/mcpkit/mcpkit/mcpkit/internal/hub"
	"github.com/mcpkit/mcpkit/mcpkit/internal/outgoing"
	"github.com/mcpkit/mcpkit/mcpkit/internal/pipeline"
	"github.com/mcpkit/mcpkit/mcpkit/internal/refusal"
	"github.com/mcpkit/mcpkit/mcpkit/internal/request"
	"github.com/mcpkit/mcpkit/mcpkit/internal/result"
	"github.com/mcpkit/mcpkit/mcpkit/internal/seal"
	"github.com/mcpkit/mcpkit/mcpkit/internal/tasks"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
	"github.com/mcpkit/mcpkit/ratelimit"
)

// A Dispatcher serves requests. Its exported fields are set once, before the first.
type Dispatcher struct {
	Hub      *hub.Hub
	Pipeline *pipeline.Pipeline
	Tasks    *tasks.Manager
	Tickets  *seal.Tickets
	Recorder *Recorder
	// Observe, which may be nil, is told of each request, and then of its outcome.
	Observe     func(context.Context, *request.Request) (context.Context, func(result.Outcome))
	SessionLife time.Duration
	// RateFor, which may be nil, returns a caller's own rate or the zero one.
	RateFor func(auth.Principal) (ratelimit.Rate, error)
	// RemoteStore says that a round trip to the store is worth saving.
	RemoteStore bool

	// Offer is replaced when the packs are read again.
	Offer atomic.Pointer[Offer]
}

// Serve answers a request on w, and ends its lease.
func (d *Dispatcher) Serve(ctx context.Context, req *request.Request, w result.Writer) {
	offer, lease := d.Offer.Load(), req.Lease
	outcome := result.Outcome{Kind: result.ProtocolError, Reason: "internal"}
	ctx = errboundary.WithTraceID(ctx, req.TraceID)
	if d.Observe != nil {
		var report func(result.Outcome)
		ctx, report = d.Observe(ctx, req)
		defer func() { report(outcome) }()
	}
	defer lease.End()
	w.SetTraceID(errboundary.TraceID(ctx))

	if req.Problem == nil {
		// In a session a lost connection is not a cancellation, and half a write
		// is worse than a whole one.
		if req.Session != nil && offer.writes(req) {
			ctx = context.WithoutCancel(ctx)
		}
		tracked := d.Hub.Track(auth.NewContext(ctx, req.Principal), req)
		defer tracked.Close()
		ctx = tracked
	}
	reply := d.answer(ctx, offer, req)
	if reply.Stream != nil {
		lease.End() // nothing below uses req, so a stream keeps none of it
		reply = reply.Stream(ctx)
	}
	outcome = reply.Outcome
	w.Finish(reply)
	reply.Message.Free()
}

// answer admits and routes a request inside the error boundary, and records it.
func (d *Dispatcher) answer(ctx context.Context, offer *Offer, req *request.Request) (reply result.Reply) {
	if ctx = outgoing.NewContext(ctx, req.Outgoing); req.Message.Method == wire.CallTool {
		ctx = request.WithAuditFields(ctx)
	}
	admitted := false
	err := errboundary.Catch(func() error {
		call, err := d.admit(ctx, offer, req)
		if admitted = err == nil; admitted {
			if reply, err = d.route(ctx, offer, req, call); err == nil {
				if call == nil && reply.Message != nil && !reply.Fixed { // _meta, completions and custom methods pass no other mask
					reply.Message.B = req.Outgoing.MaskJSON(reply.Message.B)
				}
				err = pipeline.HoldReply(req, &reply, offer.writes(req))
			}
		}
		return err
	})
	if err != nil {
		reply = d.Pipeline.Format.For(req).Failure(ctx, d.Pipeline.Log, err)
	}
	d.Recorder.record(ctx, offer, req, &reply, admitted)
	return reply
}

// admit says whether a request may go ahead. For a kit tool it returns the call.
func (d *Dispatcher) admit(ctx context.Context, offer *Offer, req *request.Request) (call *pipeline.Call, _ error) {
	if req.Lease == nil {
		return nil, req.Problem
	}
	entry := gate.Entry{Class: req.Class(), ToolCall: req.Message.Method == wire.CallTool, Session: req.StoreSession(), Problem: req.Problem}
	if offer.Catalog.ServesTask(req) {
		entry.Class = gate.Control
	}
	if err := req.Lease.Start(entry.Class); err != nil {
		return nil, err
	}
	if d.RateFor != nil {
		rate, err := d.RateFor(req.Principal)
		req.Lease.SetRate(rate)
		if entry.Problem == nil && entry.Class != gate.Control { // a caller can always stop its work
			entry.Problem = err
		}
	}
	if entry.ToolCall && entry.Problem == nil && d.Recorder.Stalled() {
		entry.Problem = errUnaudited
	}
	var tool *catalog.Tool
	if entry.Problem == nil && !req.Lease.Full() {
		tool, entry.Problem = offer.screen(req)
	}
	kit := entry.Problem == nil && tool != nil && !tool.Adopted
	if kit && d.RemoteStore {
		call = d.Pipeline.NewCall(req, tool, tool.Bind)
		entry.Bill = call.Prepay(ctx)
	}
	// The store's verdict is worth waiting for: it knows whether the session has ended.
	if err := req.Lease.Admit(context.WithoutCancel(ctx), entry); err != nil || !kit || call != nil {
		return call, err
	}
	return d.Pipeline.NewCall(req, tool, tool.Bind), nil
}

// route gives a request to the owner of its method: mcpkit itself, or go-sdk's
// handlers.
func (d *Dispatcher) route(ctx context.Context, offer *Offer, req *request.Request, call *pipeline.Call) (result.Reply, error) {
	m, encoder := &req.Message, d.Pipeline.Format.For(req)
	switch {
	case call != nil:
		req.Out.Hold()
		return call.Run(ctx)
	case req.Action == request.OpenStream:
		return d.openStream(ctx, offer, req)
	case req.Action == request.EndSession:
		d.Hub.EndSession(ctx, req.StoreSession())
		return result.Empty(http.StatusNoContent), nil
	case m.Kind == wire.Response:
		return result.Empty(http.StatusAccepted), d.Hub.Answer(ctx, req)
	case m.Method == wire.Cancelled:
		d.Hub.Cancel(ctx, req)
		return result.Empty(http.StatusAccepted), nil
	case m.Kind == wire.Notification:
		return result.Empty(http.StatusAccepted), offer.Host.Notify(ctx, req)
	case m.Method == wire.Ping:
		return encoder.Members(), nil
	case m.Method == wire.Initialize:
		return d.initialize(ctx, offer, req)
	case offer.Catalog.ServesTask(req):
		return d.Tasks.Serve(ctx, req)
	case offer.Catalog.Method(m.Method) != nil:
		return d.serveMethod(ctx, req, offer.Catalog.Method(m.Method))
	case offer.Host.Adopts: // its middleware sees the next two
	case m.Method == wire.ListTools && m.Cursor == "":
		reply := encoder.List("tools", catalog.Listings(offer.Catalog.KitTools, req), offer.cacheHintFor(req))
		reply.Fixed = true
		return reply, nil
	case m.Method == wire.Discover:
		return encoder.Members(offer.instructions(req), offer.discovery, offer.cacheHintFor(req)), nil
	}
	req.Out.Hold()
	return offer.Host.Serve(ctx, req)
}

// initialize opens a session, and keeps nothing: all of it is in the id.
func (d *Dispatcher) initialize(ctx context.Context, offer *Offer, req *request.Request) (reply result.Reply, err error) {
	version := offer.Host.Versions.Negotiate(req.Message.AskVersion)
	expires := time.Now().Add(d.SessionLife)
	var epoch int64
	if d.RemoteStore && offer.Host.OffersSubscriptions() {
		epoch = d.Hub.Epoch(ctx, req.Caller, expires)
	}
	ticket, session := d.Tickets.Issue(req.Owner, expires, version, req.Message.Client, epoch)
	if offer.Host.Adopts {
		named := *req
		named.Channel = session.ID
		reply, err = offer.Host.Serve(ctx, &named)
	} else {
		reply = d.Pipeline.Format.For(req).Members([]byte(`"protocolVersion":"`+version+`",`), offer.instructions(req), offer.greeting)
	}
	reply.Ticket = ticket
	return reply, err
}

// Clients open a closed stream again at once, but take 405 as final.
var (
	errNoMoreStreams = refusal.New(refusal.Busy, http.StatusMethodNotAllowed, gate.ErrStreams.Error())
	errCannotStream  = refusal.New(refusal.Malformed, http.StatusMethodNotAllowed, "this server cannot stream: its HTTP middleware hides the connection")
)

func (d *Dispatcher) openStream(ctx context.Context, offer *Offer, req *request.Request) (result.Reply, error) {
	switch {
	case req.Lease.Draining():
		return result.Reply{}, refusal.ErrDraining
	case !req.Out.CanStream():
		return result.Reply{}, errCannotStream
	}
	stream, err := d.Hub.OpenStream(req, offer.Host.Lists(), 0)
	if err != nil {
		return result.Reply{}, errNoMoreStreams
	}
	if err := stream.Resume(ctx); err != nil {
		stream.Close()
		return result.Reply{}, err
	}
	return result.Reply{Stream: func(ctx context.Context) result.Reply {
		defer stream.Close()
		stream.Run(ctx, nil)
		return result.Empty(http.StatusOK)
	}}, nil
}
