package sdkhost

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpkit/mcpkit/internal/ctxvalue"
	"github.com/mcpkit/mcpkit/mcpkit/internal/pipeline"
	"github.com/mcpkit/mcpkit/mcpkit/internal/refusal"
	"github.com/mcpkit/mcpkit/mcpkit/internal/request"
	"github.com/mcpkit/mcpkit/mcpkit/internal/result"
	"github.com/mcpkit/mcpkit/mcpkit/internal/sdkserver"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
)

// An exchange is one request on a go-sdk server.
type exchange struct {
	*Host
	req     *request.Request
	session *sdkserver.Session
	entry   *sdkserver.Entry // nil on the server that everyone shares
	holders atomic.Int32
	stream  *listenStream // the one that subscriptions/listen asks for
}

func exchangeFrom(ctx context.Context) *exchange { return ctxvalue.Get[*exchange](ctx) }

// Serve answers a request for which go-sdk has the handler.
func (h *Host) Serve(ctx context.Context, req *request.Request) (result.Reply, error) {
	if req.Message.Method == wire.Discover && h.needsSession(req.Client()) {
		return result.Reply{}, wire.UseSession()
	}
	ex, err := h.open(req)
	if err != nil {
		return result.Reply{}, err
	}
	defer ex.release()
	if req.Session != nil {
		if err := wait(ctx, ex.session.Peer.Queue(nil)); err != nil {
			return result.Reply{}, err
		}
	}
	ctx = ctxvalue.With(ctx, ex)
	switch req.Message.Method {
	case wire.CallTool:
		return ex.callTool(ctx)
	case wire.ReadResource:
		return ex.readResource(ctx)
	case wire.GetPrompt:
		return ex.getPrompt(ctx)
	case wire.Listen:
		return ex.listen(ctx)
	}
	// Decoding a custom method's params runs the pack's code too.
	reply, err := ex.within(ctx, func(ctx context.Context) (result.Reply, error) {
		decoded, err := ex.decode()
		if err != nil {
			return result.Reply{}, err
		}
		rule, err := ex.ruleFor(decoded)
		if err != nil {
			return result.Reply{}, err
		}
		answer, err := ex.forward(ctx, decoded)
		if err != nil {
			return result.Reply{}, rule.Waived.HandlerError(err)
		}
		return ex.encode(ctx, decoded, answer)
	})
	if h.methods[req.Message.Method] != nil { // nothing says that it only reads
		err = pipeline.WarnOfChange(err)
	}
	return reply, err
}

// needsSession reports whether adopted code may ask this client something that
// go-sdk asks only in a session.
func (h *Host) needsSession(client wire.Client) bool {
	return h.favoursSessions && client.Capabilities.Has(wire.Elicitation|wire.Sampling|wire.Roots) && h.Versions.Negotiate("") != ""
}

// Notify passes a notification on only if something listens for it, so that an
// idle session builds no server. It does not wait for the handler, which may
// want a stream that the client opens only after this request.
func (h *Host) Notify(ctx context.Context, req *request.Request) error {
	o, method := h.options, req.Message.Method
	listens := method == wire.Initialized && o.InitializedHandler != nil ||
		method == wire.RootsChanged && o.RootsListChangedHandler != nil ||
		method == wire.Progress && o.ProgressNotificationHandler != nil
	if !listens || req.Session == nil {
		return nil
	}
	if len(req.Message.Raw) > wire.SmallMessage {
		return refusal.New(refusal.Malformed, http.StatusRequestEntityTooLarge, "the notification is too large")
	}
	ex, err := h.open(req)
	if err != nil {
		return err
	}
	decoded, err := ex.decode()
	if err != nil {
		ex.release()
		return nil //nolint:nilerr // a notification gets no answer
	}
	handled := make(chan struct{})
	earlier := ex.session.Peer.Queue(handled)
	req.Lease.Hold()
	req.Lease.Background()
	go func() {
		defer req.Lease.Release()
		defer ex.release()
		defer close(handled)
		ctx := ctxvalue.With(context.WithoutCancel(ctx), ex)
		_, err := ex.within(ctx, func(ctx context.Context) (_ result.Reply, err error) {
			if err = wait(ctx, earlier); err == nil {
				_, err = ex.forward(ctx, decoded)
			}
			return result.Reply{}, err
		})
		h.config.Pipeline.LogLate(ctx, req, err)
	}()
	return nil
}

func wait(ctx context.Context, until <-chan struct{}) error {
	if until == nil {
		return nil
	}
	select {
	case <-until:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (ex *exchange) within(ctx context.Context, work func(context.Context) (result.Reply, error)) (result.Reply, error) {
	return ex.config.Pipeline.Within(ctx, ex.req, pipeline.Deadline{Pausable: true}, work)
}

func (ex *exchange) encoder() result.Encoder { return ex.config.Pipeline.Format.For(ex.req) }

// forward runs the packs' middleware and the handler.
func (ex *exchange) forward(ctx context.Context, req mcp.Request) (mcp.Result, error) {
	if !ex.hold() { // the request has ended
		return nil, context.Canceled
	}
	defer ex.release()
	answer, err := ex.session.Chain()(ctx, ex.req.Message.Method, req)
	return answer, sdkserver.UnwrapRefusal(err)
}

// receive is the innermost receiving middleware. It keeps subscriptions and the
// log level out of go-sdk's server, which is dropped when it is idle.
func receive(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
	ex := exchangeFrom(ctx)
	if ex == nil {
		return nil, errors.New("middleware replaced the request's context instead of deriving from it")
	}
	if ex.methods[method] != nil { // its request may have a standard method's type
		return ex.session.Inner(ctx, method, req)
	}
	var err error
	switch req := req.(type) {
	case *mcp.SubscribeRequest:
		err = ex.subscribe(ctx, req)
	case *mcp.UnsubscribeRequest:
		err = ex.unsubscribe(ctx, req)
	case *mcp.SubscriptionsListenRequest:
		return &mcp.SubscriptionsListenResult{}, ex.stream.agree(ctx, req)
	case *mcp.ServerRequest[*mcp.SetLoggingLevelParams]:
		err = ex.config.Hub.SetLogLevel(ctx, ex.req.StoreSession(), string(req.Params.Level))
	case *mcp.InitializedRequest: // go-sdk would skip the handler on a server that was built by an earlier request
		if !ex.session.Peer.Initialized.Swap(true) {
			ex.options.InitializedHandler(ctx, req)
		}
	default:
		answer, err := ex.session.Inner(ctx, method, req)
		if err == nil && ex.hasMiddleware {
			sdkserver.Detach(answer)
		}
		return answer, err
	}
	return &mcp.ResultBase{}, err
}
