package transport

import (
	"cmp"
	"errors"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/mcpkit/mcpkit/auth"
	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/mcpkit/internal/refusal"
	"github.com/mcpkit/mcpkit/mcpkit/internal/request"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
	"github.com/mcpkit/mcpkit/ratelimit"
)

var (
	// ErrNoVerifier means that a server which is only for stdio was given HTTP to serve.
	ErrNoVerifier = errors.New("mcpkit: serving HTTP needs Config.Verifier")

	errNoSession = refusal.New(refusal.Session, http.StatusBadRequest,
		"this message needs an Mcp-Session-Id header: open a session with initialize, or use revision 2026-07-28")
	errOldTransport = refusal.New(refusal.Session, http.StatusBadRequest,
		"a GET needs an Mcp-Session-Id header: this server speaks Streamable HTTP, so set the client to that instead of the old HTTP+SSE transport")
	errEncoding = refusal.New(refusal.Malformed, http.StatusUnsupportedMediaType,
		"a compressed body is not accepted: send the JSON without a Content-Encoding")
	errNotOwner    = refusal.New(refusal.Session, http.StatusForbidden, "this session belongs to another caller")
	errMethod      = refusal.New(refusal.Malformed, http.StatusMethodNotAllowed, "this HTTP method is not allowed here")
	errNoResponses = refusal.New(refusal.Malformed, http.StatusBadRequest, "without a session there is no request to respond to")
)

// HTTP is the transport for the network. Its exported fields are set once,
// before the first request.
type HTTP struct {
	*Config
	Edge Edge
	// Guard authenticates. Without one, Anonymous gives every request's caller.
	Guard          *auth.Guard
	Anonymous      func() auth.Principal
	TrustedProxies []netip.Prefix
	// Ready is what /readyz answers.
	Ready func() bool
	// Routes are those of optional packages, by path.
	Routes map[string]http.Handler

	servers       sync.Map // from *http.Server to the channel that closes with it
	keepAlives    sync.Pool
	warnOfWrapper sync.Once
}

// Serves reports whether there is any way to tell who is calling.
func (t *HTTP) Serves() bool { return t.Guard != nil || t.Anonymous != nil }

func (t *HTTP) serveEndpoint(w http.ResponseWriter, r *http.Request) {
	traceID := request.TraceIDOf(wire.First(r.Header, "Traceparent"), "")
	out := t.newOutlet(w, r, traceID)
	defer func() {
		out.lease.End()
		if started, recovered := out.Close(), recover(); recovered != nil {
			ctx := errboundary.WithTraceID(r.Context(), out.traceID[0])
			errboundary.Recover(w, r.WithContext(ctx), t.Log, recovered, started)
		}
	}()
	req := &request.Request{Start: time.Now(), TraceID: traceID, HTTP: r, Present: r.Context(), Out: out}
	if r.ContentLength != 0 {
		// This also bounds net/http's reading of a body that is refused unread.
		out.SetReadDeadline(req.Start.Add(t.ReadTimeout))
	}
	if req.Problem = t.Edge.check(r); req.Problem == nil {
		if t.Edge.answerPreflight(w, r) {
			return
		}
		req.Problem = t.read(req, out)
	}
	if req.Problem == nil {
		req.Narrowing, req.Problem = request.NarrowingOf(r)
	}
	if req.Problem != nil && r.ProtoMajor == 1 { // it may now stall in its body
		out.conn.SetExpendable(true)
	}
	t.Handler(r.Context(), req, out)
}

// read authenticates the request, reads its message, and opens its session.
func (t *HTTP) read(req *request.Request, out *outlet) error {
	if err := t.authenticate(req, out); err != nil {
		return err
	}
	r := req.HTTP
	version := wire.First(r.Header, wire.VersionHeader)
	req.Stateless = wire.Stateless(version)
	switch r.Method {
	case http.MethodPost:
		return t.readMessage(req, out)
	case http.MethodGet:
		req.Action = request.OpenStream
	case http.MethodDelete:
		req.Action = request.EndSession
	}
	if req.Stateless || req.Action == request.SendMessage {
		return errMethod
	}
	err := refusal.BadMessage(t.Versions().Check(version))
	if err == nil {
		err = t.openSession(req, out.conn)
	}
	switch {
	case errors.Is(err, errNotOwner):
		return refusal.ErrUnknownSession
	case errors.Is(err, errNoSession) && req.Action == request.OpenStream:
		return errOldTransport
	}
	return err
}

func (t *HTTP) authenticate(req *request.Request, out *outlet) error {
	select {
	case <-t.Stopped:
		return refusal.ErrDraining
	default:
	}
	r := req.HTTP
	var principal auth.Principal
	switch {
	case !t.Serves():
		panic(ErrNoVerifier)
	case t.Guard == nil:
		principal = t.Anonymous()
	default:
		out.dropConnectionIfUnread() // the guard writes its own refusal
		out.guardsAnswer.ResponseWriter = out.w
		var ok bool
		if principal, ok = t.Guard.Authenticate(&out.guardsAnswer, r); !ok {
			out.abandon()
			return refusal.Unauthenticated(out.guardsAnswer.status)
		}
		delete(out.w.Header(), "Connection")
	}
	t.identify(req, principal, func() netip.Addr { return ratelimit.Address(r, t.TrustedProxies) })
	out.lease = req.Lease
	out.conn.SetExpendable(false)
	return nil
}

func (t *HTTP) readMessage(req *request.Request, out *outlet) error {
	body, err := t.readBody(req, out)
	if err == nil {
		// Middleware may have inflated the body and left the header.
		if err = t.parse(req, body); err != nil && !strings.EqualFold(cmp.Or(req.HTTP.Header.Get("Content-Encoding"), "identity"), "identity") {
			err = errEncoding
		}
	}
	if err == nil {
		err = refusal.BadMessage(wire.CheckHeaders(req.HTTP.Header, &req.Message, t.Versions()))
	}
	switch {
	case err != nil:
		return err
	case req.Stateless && req.Message.Kind == wire.Response:
		return errNoResponses
	case req.Stateless, req.Message.Method == wire.Initialize:
		return nil
	}
	return t.openSession(req, out.conn)
}
