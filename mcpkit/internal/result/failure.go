package result

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpkit/mcpkit/auth"
	"github.com/mcpkit/mcpkit/envelope"
	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/mcpkit/internal/refusal"
	"github.com/mcpkit/mcpkit/mcpkit/internal/request"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
)

const (
	codeCancelled   = -32800
	maxMessageBytes = 1000
)

// Why a request's context ends.
var (
	ErrCancelled    = errors.New("the request was cancelled")
	ErrSessionEnded = wire.Error(codeCancelled, "the request was cancelled: its session has ended")
	ErrShutdown     = errboundary.New(errboundary.Unavailable,
		"The server shut down before this finished. Nothing was changed, so try again shortly.")
)

// errNeedsScopes takes the place of a 403 once the answer has begun as a stream.
var errNeedsScopes = errboundary.New(errboundary.Denied,
	"This needs permissions that the user has not granted. Ask the user to sign in to this server again and grant these scopes, and then call again.")

// errUnsent stands in the log for an error that reached no reader whole.
var errUnsent = errboundary.New(errboundary.Unavailable, "the request was answered without this error")

// Failure answers the one reader that err is for, and logs what that reader is
// not shown.
func (e Encoder) Failure(ctx context.Context, log *slog.Logger, err error) (reply Reply) {
	// An error's own methods can panic.
	if panicked := errboundary.Catch(func() error { reply = e.failure(ctx, log, err); return nil }); panicked != nil {
		return e.failure(ctx, log, panicked)
	}
	return reply
}

func (e Encoder) failure(ctx context.Context, log *slog.Logger, err error) Reply {
	if refused, ok := err.(*refusal.Error); ok { //nolint:errorlint // a refusal is never wrapped
		return e.refusal(refused)
	}
	if missing, ok := errors.AsType[*auth.ScopeError](err); ok {
		LogUnsent(ctx, log, e.req, err, missing)
		reply := e.refusal(refusal.New(refusal.Scope, http.StatusForbidden, "insufficient scope: this needs "+strings.Join(missing.Needed, " ")))
		reply.Challenge = &Challenge{e.req.Principal, missing.Needed}
		if !e.req.Out.CanChallenge() {
			reply = e.failure(ctx, log, errNeedsScopes.With("scopes", strings.Join(missing.Needed, " ")))
			reply.Outcome.Refusal = refusal.Scope
		}
		return reply
	}
	if errors.Is(err, ErrCancelled) || errors.Is(err, context.Canceled) && e.req.Present.Err() != nil {
		LogUnsent(ctx, log, e.req, err, ErrCancelled, context.Canceled)
		return Reply{Status: http.StatusOK, Outcome: Outcome{Kind: Cancelled}} // nobody waits for an answer
	}

	if e.req.Message.Method != wire.CallTool { // a tool can ask for the account instead
		if link := e.req.Outgoing.TakeNeed(); link != nil {
			LogUnsent(ctx, log, e.req, err, link.Err())
			err = link.Err()
		}
	}
	if protocol, ok := err.(*jsonrpc.Error); ok && e.req.Stateless && protocol.Code == mcp.CodeURLElicitationRequired { //nolint:errorlint // as in Resolve
		err = fmt.Errorf("this revision has no such error, and this request cannot ask instead: %w", err)
	}
	failure := errboundary.Resolve(ctx, e.req.Logger(log), wire.WithLinkIDs(err))
	var reply Reply
	if e.req.Message.Method == wire.CallTool && failure.Reader != errboundary.Client {
		secrets := e.newMasker(0)
		reply = e.Members(wire.AppendString([]byte(`"content":[{"type":"text","text":`), secrets.message(failure.Text)), []byte(`}],"isError":true`))
		reply.Outcome.Kind = ToolError
	} else {
		cause := failure.RPCError()
		reply = e.protocolError(e.statusOf(cause), e.bound(cause))
	}
	switch {
	case failure.Protocol == ErrSessionEnded:
		reply.Outcome.Kind = Cancelled
	case failure.Reader == errboundary.Operator:
		reply.Outcome.Reason = "internal"
	case failure.Reader == errboundary.Model:
		reply.Outcome.Reason, reply.Outcome.Refusal = failure.Kind.String(), refusal.GuardOf(err)
	}
	return reply
}

// LogUnsent logs an error that is nobody's answer, unless it says no more than
// the expected ones do.
func LogUnsent(ctx context.Context, log *slog.Logger, req *request.Request, err error, expected ...error) {
	_ = errboundary.Catch(func() error {
		if err == nil || madeOf(err, expected) {
			return nil
		}
		if slices.ContainsFunc(expected, func(one error) bool { return errors.Is(err, one) }) {
			err = errUnsent.Because(err)
		}
		errboundary.Resolve(ctx, req.Logger(log), err)
		return nil
	})
}

// madeOf reports whether every cause in err's tree is one of those given. Words
// around one count as a cause too, except around a context's end, which every
// library wraps.
func madeOf(err error, causes []error) bool {
	switch wrapper := err.(type) { //nolint:errorlint // this walks the tree itself
	case interface{ Unwrap() []error }:
		return !slices.ContainsFunc(wrapper.Unwrap(), func(part error) bool { return !madeOf(part, causes) })
	case interface{ Unwrap() error }:
		if inner := wrapper.Unwrap(); inner != nil {
			return (errors.Is(inner, context.Canceled) || errors.Is(inner, context.DeadlineExceeded)) && madeOf(inner, causes)
		}
	}
	return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}

func (e Encoder) refusal(refused *refusal.Error) Reply {
	if refused.Guard == refusal.Authentication { // package auth has answered
		return Reply{Status: refused.Status, Outcome: Outcome{Kind: ProtocolError, Refusal: refused.Guard, Reason: refused.Reason}}
	}
	cause := refused.Cause
	if refused.RetryAfter == 0 { // the others come in floods, and have only the server's own words
		cause = e.bound(cause)
	}
	reply := e.protocolError(refused.Status, cause)
	reply.Outcome.Refusal, reply.Outcome.Reason, reply.RetryAfter = refused.Guard, refused.Reason, refused.RetryAfter
	return reply
}

// statusOf follows the specification, which gives errors a status only where
// there are no sessions. In a session, 404 would mean that it has ended.
func (e Encoder) statusOf(cause *jsonrpc.Error) int {
	switch code := cause.Code; {
	case code == mcp.CodeUnsupportedProtocolVersion, code == mcp.CodeHeaderMismatch:
		return http.StatusBadRequest
	case !e.req.Stateless:
		return http.StatusOK
	case code == jsonrpc.CodeMethodNotFound:
		return http.StatusNotFound
	case code == jsonrpc.CodeInvalidParams, code == jsonrpc.CodeInvalidRequest, code == mcp.CodeMissingRequiredClientCapabilities:
		return http.StatusBadRequest
	}
	return http.StatusOK
}

// bound returns cause masked, escaped and cut.
func (e Encoder) bound(cause *jsonrpc.Error) *jsonrpc.Error {
	secrets := e.newMasker(0)
	bounded := jsonrpc.Error{Code: cause.Code, Message: envelope.Line(secrets.pieces(cause.Message), maxMessageBytes)}
	if len(cause.Data) <= e.resultBytes {
		bounded.Data = secrets.json(cause.Data)
	}
	return &bounded
}

func (e Encoder) protocolError(status int, cause *jsonrpc.Error) Reply {
	id := e.req.Message.ID
	if e.req.Message.Kind == wire.Response {
		id = "" // that id is one of the server's
	}
	buffer := wire.NewBuffer()
	buffer.B = wire.AppendError(buffer.B, id, cause)
	return Reply{Status: status, Message: buffer, Outcome: Outcome{Kind: ProtocolError, Code: cause.Code}}
}

// InvalidArguments tells the model what is wrong with its arguments.
func InvalidArguments(problems ...errboundary.Field) error {
	return errboundary.Fields(errboundary.Invalid, "The arguments are not valid. Correct them and call again.", problems...)
}

// InvalidParams tells the client that a request's params do not fit its method.
func InvalidParams(method string) error {
	return wire.Error(jsonrpc.CodeInvalidParams, "invalid params: they are missing, or not of the form that "+method+" takes")
}
