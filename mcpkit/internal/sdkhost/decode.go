package sdkhost

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	sdkauth "github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpkit/mcpkit/internal/tokeninfo"
	"github.com/mcpkit/mcpkit/mcpkit/internal/result"
	"github.com/mcpkit/mcpkit/mcpkit/internal/sdkserver"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
)

// decoders make go-sdk's request for each method that needs nothing special.
var decoders = map[string]func(*exchange) (mcp.Request, error){
	wire.Discover:      optional[mcp.DiscoverParams],
	wire.ListTools:     optional[mcp.ListToolsParams],
	wire.ListPrompts:   optional[mcp.ListPromptsParams],
	wire.ListResources: optional[mcp.ListResourcesParams],
	wire.ListTemplates: optional[mcp.ListResourceTemplatesParams],
	wire.Initialized:   optional[mcp.InitializedParams],
	wire.RootsChanged:  optional[mcp.RootsListChangedParams],
	wire.Progress:      required[mcp.ProgressNotificationParams],
	wire.Complete:      required[mcp.CompleteParams],
	wire.Subscribe:     required[mcp.SubscribeParams],
	wire.Unsubscribe:   required[mcp.UnsubscribeParams],
	wire.SetLogLevel:   required[mcp.SetLoggingLevelParams],
	wire.Initialize:    decodeInitialize,
}

type paramsPointer[T any] interface {
	*T
	mcp.Params
}

func (ex *exchange) decode() (mcp.Request, error) {
	method := ex.req.Message.Method
	if decode := decoders[method]; decode != nil {
		return decode(ex)
	}
	empty := ex.methods[method]
	if empty == nil {
		return nil, wire.MethodNotFound(method)
	}
	// Only go-sdk knows the types of a custom method, so these are its own, copied.
	params := reflect.New(reflect.TypeOf(empty.GetParams()).Elem()).Interface()
	if err := ex.decodeInto(ex.req.Message.Params, params); err != nil {
		return nil, err
	}
	return sdkserver.RequestLike(empty, params, ex.session.SDK, ex.extra(), ex.id()), nil
}

// decodeInto leaves target as it is if there is no data. The decoder's own
// words quote the params, and name Go types.
func (ex *exchange) decodeInto(data []byte, target any) error {
	if data != nil && wire.Decode(data, target) != nil {
		return result.InvalidParams(ex.req.Message.Method)
	}
	return nil
}

// meta returns the request's _meta.
func (ex *exchange) meta() (mcp.Meta, error) {
	meta := ex.emptyMeta()
	err := ex.decodeInto(ex.req.Message.Meta, &meta)
	return meta, err
}

// emptyMeta is a map to decode into, if there is a _meta. The decoder's own would take 5 KB.
func (ex *exchange) emptyMeta() mcp.Meta {
	if meta := ex.req.Message.Meta; meta == nil || meta[0] != '{' {
		return nil
	}
	return mcp.Meta{}
}

func optional[T any, P paramsPointer[T]](ex *exchange) (mcp.Request, error) {
	params := P(new(T))
	params.SetMeta(ex.emptyMeta())
	return newRequest(ex, params), ex.decodeInto(ex.req.Message.Params, params)
}

func required[T any, P paramsPointer[T]](ex *exchange) (mcp.Request, error) {
	if ex.req.Message.Params == nil {
		return nil, result.InvalidParams(ex.req.Message.Method)
	}
	return optional[T, P](ex)
}

func decodeInitialize(ex *exchange) (mcp.Request, error) {
	params := new(mcp.InitializeParams)
	err := ex.decodeInto(ex.req.Message.Params, params)
	if params.Capabilities != nil { // this field has no JSON of its own
		params.Capabilities.RootsV2 = ex.req.Client().Capabilities.SDK().RootsV2
	}
	return newRequest(ex, params), err
}

func newRequest[P mcp.Params](ex *exchange, params P) *mcp.ServerRequest[P] {
	return &mcp.ServerRequest[P]{Session: ex.session.SDK, Params: params, Extra: ex.extra(), ID: ex.id()}
}

// credentialHeaders include those into which authenticating proxies copy a token.
var credentialHeaders = []string{
	"Authorization", "Proxy-Authorization", "Cookie", "X-Api-Key", "Dpop",
	"X-Forwarded-Authorization", "X-Forwarded-Access-Token", "X-Auth-Request-Access-Token", "X-Amzn-Oidc-Accesstoken",
}

// extra gives handlers the current caller, and the headers without their credentials.
func (ex *exchange) extra() *mcp.RequestExtra {
	p := &ex.req.Principal
	extra := &mcp.RequestExtra{TokenInfo: &sdkauth.TokenInfo{
		Scopes: slices.Clone(p.Scopes), Expiration: p.ExpiresAt, UserID: p.Subject, Extra: map[string]any{tokeninfo.PrincipalKey: *p},
	}}
	if ex.req.HTTP != nil {
		extra.Header = ex.req.HTTP.Header.Clone()
		for _, name := range credentialHeaders {
			delete(extra.Header, name)
		}
	}
	return extra
}

// id is the client's own id of the request.
func (ex *exchange) id() jsonrpc.ID {
	text := ex.req.Message.ID
	var value any = json.Number(text)
	if strings.HasPrefix(text, `"`) {
		_ = wire.Decode([]byte(text), &value) // the parser wrote it
	}
	id, _ := jsonrpc.MakeID(value) // a notification has none
	return id
}
