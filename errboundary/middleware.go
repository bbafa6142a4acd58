package errboundary

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpkit/mcpkit/envelope"
	"github.com/mcpkit/mcpkit/internal/errtree"
	"github.com/mcpkit/mcpkit/internal/sdkerror"
)

// Middleware adds the error boundary to a plain go-sdk server; pass it to
// AddReceivingMiddleware. It recovers panics in every method, and passes the errors
// of tools, resources, prompts and completions through [Resolve]. Each message gets
// its own trace id.
func Middleware(log *slog.Logger) mcp.Middleware {
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			// In a session, any id in ctx is that of the request which opened it.
			ctx = WithTraceID(ctx, NewTraceID())
			var res mcp.Result
			err := Catch(func() (err error) {
				res, err = next(ctx, method, req)
				return err
			})
			if result, ok := res.(*mcp.CallToolResult); ok && result != nil && err == nil {
				err = toolError(result)
			}
			if err == nil || !runsHandler(method) && find[*PanicError](err) == nil {
				return res, err
			}
			log := cmp.Or(log, slog.Default()).With(requestAttrs(method, req)...)
			if refusal := sdkRefusal(method, err); refusal != nil {
				record(ctx, log, slog.LevelWarn, TraceID(ctx), err) // it may be a handler's after all
				return nil, refusal
			}
			failure := Resolve(ctx, log, err)
			if method == "tools/call" && failure.Reader != Client {
				return failure.Result(), nil
			}
			return nil, failure.RPCError()
		}
	}
}

// requestAttrs says in the log what failed, and for whom.
func requestAttrs(method string, req mcp.Request) []any {
	attrs := []any{"method", method}
	if call, ok := req.(*mcp.CallToolRequest); ok && call.Params != nil {
		attrs = append(attrs, "tool", envelope.Line(call.Params.Name, maxPathBytes))
	}
	if req != nil && req.GetExtra() != nil && req.GetExtra().TokenInfo != nil {
		attrs = append(attrs, "caller", req.GetExtra().TokenInfo.UserID)
	}
	return attrs
}

// runsHandler reports whether a method's errors can come from the application.
// Those of the others are go-sdk's own answers to the client.
func runsHandler(method string) bool {
	switch method {
	case "tools/call", "resources/read", "resources/subscribe", "resources/unsubscribe",
		"subscriptions/listen", "prompts/get", "completion/complete":
		return true
	}
	return false
}

// sdkRefusal returns a bare protocol error if err is go-sdk's own refusal of a
// request, which it wraps, and otherwise nil. Only the code is passed on.
func sdkRefusal(method string, err error) *jsonrpc.Error {
	wrapped := find[*jsonrpc.Error](err)
	if wrapped == nil || wrapped == err || find[*Error](err) != nil || //nolint:errorlint // a bare one needs no help
		method == "tools/call" || method == "resources/read" || method == "prompts/get" && !refusesParams(err) {
		return nil
	}
	switch wrapped.Code {
	case jsonrpc.CodeInvalidRequest, jsonrpc.CodeMethodNotFound, jsonrpc.CodeInvalidParams:
		return &jsonrpc.Error{Code: wrapped.Code, Message: "this " + method + " request is malformed or not supported"}
	}
	return nil
}

func refusesParams(err error) (refuses bool) {
	_ = Catch(func() error { refuses = sdkerror.Refusal(err) != nil; return nil }) // an error's own methods can panic
	return refuses
}

// toolError returns the error that go-sdk has turned into result, if any.
func toolError(result *mcp.CallToolResult) error {
	err := result.GetError()
	if err == nil || find[*Error](err) != nil {
		return err
	}
	if problem, ok := sdkerror.InvalidArguments(errtree.Describe(err)); ok {
		return Fields(Invalid, "The arguments are not valid. Correct them and call again.", Field{Problem: problem})
	}
	return err
}
