// Package request holds one request as a transport has read it.
package request

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpkit/mcpkit/auth"
	"github.com/mcpkit/mcpkit/envelope"
	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/internal/clip"
	"github.com/mcpkit/mcpkit/mcpkit/internal/gate"
	"github.com/mcpkit/mcpkit/mcpkit/internal/outgoing"
	"github.com/mcpkit/mcpkit/mcpkit/internal/seal"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
	"github.com/mcpkit/mcpkit/mcpkit/store"
)

// An Action is what a request asks for.
type Action uint8

// The actions of a request.
const (
	SendMessage Action = iota // a POST, or a line on stdio
	OpenStream                // a session's GET
	EndSession                // its DELETE
)

// A Request is filled in by a transport, and no field is written afterwards. Its
// tool call takes over the tree of arguments, and converts that in place.
type Request struct {
	Action Action
	// Stateless says that the message is of revision 2026-07-28 or later.
	Stateless bool
	// Reopened says that a stream replaces one whose end its client could not see.
	Reopened bool
	Start    time.Time
	// TraceID is the client's, or a new one. An observer may put another in the
	// context, so take it from there.
	TraceID string
	// HTTP is nil on stdio.
	HTTP *http.Request
	// Problem is why the request must be refused. The fields below may then be
	// incomplete.
	Problem error

	Principal auth.Principal
	// Owner is empty for an anonymous caller.
	Owner string
	// Caller is the key of limits and of the store.
	Caller string
	// Lease and Outgoing are nil if the request was refused before its caller was known.
	Lease    *gate.Lease
	Outgoing *outgoing.Call

	// Narrowing is from the headers and the query.
	Narrowing Narrowing

	// Message points into a buffer that lasts as long as the lease.
	Message wire.Message
	// Session is nil for a stateless message, and for initialize.
	Session *seal.Session
	// Channel is where a cancellation of this request comes from.
	Channel string

	// Present ends when the client has gone.
	Present context.Context
	Out     Outlet
}

// An Outlet carries what the server says before its answer.
type Outlet interface {
	// Hold says that the answer may take a while.
	Hold()
	// Send reports whether the message went out.
	Send(message []byte) bool
	// Advance is [Progress.Advance] for this request.
	Advance(done float64, send func())
	// CanChallenge reports whether the answer can still have an HTTP status of its
	// own. If so, nothing else is sent before it.
	CanChallenge() bool
	// CanStream reports whether Open can succeed.
	CanStream() bool
	// Open readies the outlet for a long stream. closing, which may be nil, closes
	// when the HTTP server shuts down.
	Open() (closing <-chan struct{}, ok bool)
}

// A Recheck returns a caller as its credential stands now, or false.
type Recheck func(context.Context) (auth.Principal, bool)

// A Rechecker is an [Outlet] whose caller may have a credential.
type Rechecker interface {
	Recheck(caller auth.Principal) Recheck
}

// Recheck returns nil if r has no credential.
func (r *Request) Recheck() Recheck {
	if outlet, ok := r.Out.(Rechecker); ok {
		return outlet.Recheck(r.Principal)
	}
	return nil
}

// A Turn is what a handler knows when it runs again after its questions.
type Turn struct {
	Answers mcp.InputResponseMap
	State   string
}

// Client is what the client has said of itself.
func (r *Request) Client() wire.Client {
	if r.Session != nil {
		return r.Session.Client
	}
	return r.Message.Client
}

// StoreSession names the session to the store. It has no ID outside a session.
func (r *Request) StoreSession() store.Session {
	if r.Session == nil {
		return store.Session{}
	}
	return store.Session{Caller: r.Caller, ID: r.Session.ID, Expires: r.Session.Expires}
}

// Class says which allowance the request draws on.
func (r *Request) Class() gate.Class {
	m := &r.Message
	_, canAsk := m.Subject()
	switch {
	case r.Action != SendMessage, m.Kind == wire.Response, m.Method == wire.Cancelled:
		return gate.Control
	case r.Stateless && canAsk && m.State != "":
		return gate.Retry
	case wire.IsHandshake(m.Method) && len(m.Raw) <= wire.SmallMessage:
		return gate.Handshake
	}
	return gate.Work
}

// ForStream returns the little of r that a stream keeps, with its own lease.
func (r *Request) ForStream(lease *gate.Lease) *Request {
	return &Request{
		Principal: r.Principal, Owner: r.Owner, Caller: r.Caller, Lease: lease,
		Message:   wire.Message{Kind: r.Message.Kind, ID: r.Message.ID, Method: r.Message.Method},
		Stateless: r.Stateless, Session: r.Session, Present: r.Present, Out: r.Out,
	}
}

// LoggedCaller names the caller in logs.
func (r *Request) LoggedCaller() string { return cmp.Or(r.Owner, r.Caller) }

// Logged returns a name that the client has chosen, short and without its credential.
func (r *Request) Logged(name string) string {
	const shown = 64
	return envelope.Line(r.Outgoing.Mask(clip.Text(name, 16*shown)), shown)
}

// Logger returns log with the caller, and the tool or method. It masks the call's credentials.
func (r *Request) Logger(log *slog.Logger) *slog.Logger {
	if r.Message.Method == wire.CallTool {
		return r.Outgoing.Logger(log.With("tool", r.Logged(r.Message.Name), "caller", r.LoggedCaller()))
	}
	return r.Outgoing.Logger(log.With("method", r.Logged(r.Message.Method), "caller", r.LoggedCaller()))
}

// Audience names those who may hear of what p does: p's tenant or, if it has
// none, p alone. It is empty for an anonymous caller.
func Audience(p auth.Principal) string {
	if p.Tenant != "" {
		p = auth.Principal{Issuer: p.Issuer, Tenant: p.Tenant}
	}
	return p.Owner()
}

// TraceContext returns the W3C trace context from _meta, or else from the headers.
func (r *Request) TraceContext() (parent, state string) {
	if m := &r.Message; r.HTTP == nil || traceIDOf(m.TraceParent) != "" {
		return m.TraceParent, m.TraceState
	}
	return wire.First(r.HTTP.Header, "Traceparent"), wire.First(r.HTTP.Header, "Tracestate")
}

// TraceIDOf returns the trace id in a W3C traceparent, or else fallback, or else a new one.
func TraceIDOf(traceParent, fallback string) string {
	if id := cmp.Or(traceIDOf(traceParent), fallback); id != "" {
		return id
	}
	return errboundary.NewTraceID()
}

// traceIDOf returns the trace id in a W3C traceparent, or "".
func traceIDOf(traceParent string) string {
	if len(traceParent) < 55 || traceParent[2] != '-' || traceParent[35] != '-' {
		return ""
	}
	id := traceParent[3:35]
	if strings.Trim(id, "0123456789abcdef") != "" || strings.Trim(id, "0") == "" {
		return ""
	}
	return id
}
