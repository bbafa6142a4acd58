package transport

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/mcpkit/mcpkit/auth"
	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/mcpkit/internal/gate"
	"github.com/mcpkit/mcpkit/mcpkit/internal/request"
	"github.com/mcpkit/mcpkit/mcpkit/internal/result"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
	"github.com/mcpkit/mcpkit/ratelimit"
)

var closeConnection = []string{"close"}

// An outlet is the answering side of one HTTP request. A stream keeps it, so it
// does not point to the message.
type outlet struct {
	responder
	request.Progress
	transport *HTTP
	r         *http.Request
	lease     *gate.Lease
	traceID   [1]string

	guardsAnswer          statusWriter
	bodyStarted, bodyRead bool
}

// A statusWriter notes the status that package auth refuses with.
type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (t *HTTP) newOutlet(w http.ResponseWriter, r *http.Request, traceID string) *outlet {
	o := &outlet{transport: t, r: r, traceID: [1]string{traceID}}
	o.Init(w, r, t.WriteTimeout)
	w.Header()[errboundary.TraceHeader] = o.traceID[:]
	if !o.CanStream() || !o.hasDeadlines {
		t.warnOfWrapper.Do(func() {
			t.Log.Error("middleware hides the connection, so streams, confirmations in a session, or deadlines do not work: "+
				"give its ResponseWriter the method Unwrap() http.ResponseWriter, and Flush if it buffers", "writer", fmt.Sprintf("%T", w))
		})
	}
	return o
}

func (o *outlet) SetTraceID(id string) {
	if !o.closed { // a refusal of package auth has gone out under the first id
		o.traceID[0] = id
	}
}

func (o *outlet) Hold() { o.KeepAlive(o.transport.KeepAlive, &o.transport.keepAlives) }

func (o *outlet) Recheck(caller auth.Principal) request.Recheck {
	guard := o.transport.Guard
	if guard == nil {
		return nil
	}
	credential := guard.Credential(o.r, caller)
	return func(ctx context.Context) (auth.Principal, bool) { return guard.Recheck(ctx, credential) }
}

func (o *outlet) Open() (<-chan struct{}, bool) {
	closing := o.transport.closingOf(o.r) // before the client can see the stream
	o.SetReadDeadline(time.Time{})
	if !o.responder.Open() {
		return nil, false
	}
	if o.r.Method == http.MethodGet {
		o.Prime()
	}
	o.Hold()
	return closing, true
}

// closingOf returns a channel that closes when r's http.Server shuts down, which
// would otherwise wait for its streams for ever.
func (t *HTTP) closingOf(r *http.Request) <-chan struct{} {
	server, ok := r.Context().Value(http.ServerContextKey).(*http.Server)
	if !ok {
		return nil
	}
	closing := make(chan struct{})
	if known, loaded := t.servers.LoadOrStore(server, closing); loaded {
		return known.(chan struct{})
	}
	server.RegisterOnShutdown(sync.OnceFunc(func() { close(closing) }))
	return closing
}

// abandon says that somebody else has written the answer.
func (o *outlet) abandon() { o.started, o.closed = true, true }

func (o *outlet) Finish(reply result.Reply) {
	o.responder.Finish(reply.Status, reply.Bytes(), func(header http.Header) {
		if reply.Ticket != "" {
			header[wire.SessionHeader] = []string{reply.Ticket}
		}
		if guard := o.transport.Guard; guard != nil && reply.Challenge != nil {
			header.Set("WWW-Authenticate", guard.ScopeChallenge(reply.Challenge.Caller, reply.Challenge.Needed))
		}
		if reply.RetryAfter > 0 {
			header.Set("Retry-After", ratelimit.RetryAfter(reply.RetryAfter))
		}
		if reply.Status == http.StatusMethodNotAllowed {
			header.Set("Allow", o.allowedMethods())
		}
		if o.dropConnectionIfUnread(); o.transport.Gate.Draining() {
			header["Connection"] = closeConnection
		}
	})
}

func (o *outlet) allowedMethods() string {
	switch {
	case wire.Stateless(wire.First(o.r.Header, wire.VersionHeader)):
		return "POST"
	case o.r.Method == http.MethodGet:
		return "POST, DELETE"
	}
	return "GET, POST, DELETE"
}

// dropConnectionIfUnread keeps net/http from reading a large or stalled body
// before it sends the refusal.
func (o *outlet) dropConnectionIfUnread() {
	length := o.r.ContentLength
	if !o.bodyRead && o.r.ProtoMajor == 1 && (length < 0 || length > wire.SmallMessage || o.bodyStarted) {
		o.w.Header()["Connection"] = closeConnection
	}
}
