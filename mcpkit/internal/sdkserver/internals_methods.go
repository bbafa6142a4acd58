package sdkserver

import (
	"context"
	"reflect"
	"slices"

	sdkauth "github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
)

const capturedKey = "request"

// emptyRequest returns go-sdk's request for a custom method that was sent no
// params, or nil if there is no such method. With it, mcpkit can decode params
// inside the error boundary; go-sdk would do so in a goroutine of its own.
func (s *Session) emptyRequest(method string) mcp.Request {
	if wire.KindOf(method) != wire.Invalid {
		return nil
	}
	captured := map[string]any{}
	s.answered = make(chan struct{}, 1)
	s.sdk.AddReceivingMiddleware(func(mcp.MethodHandler) mcp.MethodHandler { return captureRequest })
	id, _ := jsonrpc.MakeID(method)
	s.put(&jsonrpc.Request{ID: id, Method: method, Extra: &mcp.RequestExtra{TokenInfo: &sdkauth.TokenInfo{Extra: captured}}})
	<-s.answered
	empty, _ := captured[capturedKey].(mcp.Request)
	return empty
}

// captureRequest takes the place of all receiving middleware, on a server that is only inspected.
func captureRequest(_ context.Context, _ string, req mcp.Request) (mcp.Result, error) {
	if extra := req.GetExtra(); extra != nil && extra.TokenInfo != nil {
		extra.TokenInfo.Extra[capturedKey] = req
	}
	return &mcp.ResultBase{}, nil
}

// RequestLike returns a request of the same type as empty, with each part in
// the field that has its type.
func RequestLike(empty mcp.Request, parts ...any) mcp.Request {
	made := reflect.New(reflect.TypeOf(empty).Elem())
	for field, value := range made.Elem().Fields() {
		if i := slices.IndexFunc(parts, func(part any) bool { return reflect.TypeOf(part) == field.Type }); i >= 0 {
			value.Set(reflect.ValueOf(parts[i]))
		}
	}
	return made.Interface().(mcp.Request)
}

func customRequestsCanBeMade() bool {
	type params struct{ mcp.ParamsBase }
	return trial(func(s *mcp.Server) {
		_ = mcp.AddReceivingCustomMethod(s, "a/b", func(context.Context, *mcp.ServerSession, *params) (*mcp.ResultBase, error) { return nil, nil })
	}, func(s *Session) bool {
		sent, extra := new(params), new(mcp.RequestExtra)
		made := RequestLike(s.emptyRequest("a/b"), sent, s.SDK, extra)
		return s.emptyRequest("a/c") == nil && made.GetParams() == sent && made.GetSession() == s.SDK && made.GetExtra() == extra
	})
}
