package sdkserver

// This file holds all that mcpkit assumes of go-sdk beyond its documented API,
// with the forms of error in package sdkerror. Each assumption has a check, which
// runs at start and as a test of its name.

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unsafe"
	"weak"

	sdkauth "github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/internal/sdkerror"
	"github.com/mcpkit/mcpkit/mcpkit/internal/catalog"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
)

// testedVersions are those of go-sdk that pass the checks.
const testedVersions = "v1.9.1"

type assumption struct {
	name  string
	holds func() bool
}

var (
	ofAnyServer = []assumption{
		{"a refusal of params wraps one fixed error", refusalsAreRecognised},
		{"a request to the client is written with its sender's context", responsesComeBack},
	}
	ofAdoptedCode = []assumption{
		{"Server.ResourceUpdated logs the URI", updatesAreLogged},
		{"a typed tool reports arguments and results that do not fit", misfitsAreRecognised},
		{"a custom method's request can be made from its parts", customRequestsCanBeMade},
		{"a change to a server shows in its fields", changesShow},
	}
)

// CheckInternals fails if an importer has chosen a go-sdk that breaks an assumption.
// [Inspect] checks those that only adopted code needs.
var CheckInternals = sync.OnceValue(func() error { return check(ofAnyServer) })

var checkForAdoptedCode = sync.OnceValue(func() error { return check(ofAdoptedCode) })

func check(assumptions []assumption) error {
	for _, assumption := range assumptions {
		var holds bool
		if _ = errboundary.Catch(func() error { holds = assumption.holds(); return nil }); !holds {
			return fmt.Errorf("this version of go-sdk does not work with mcpkit, which relies on this: %s; "+
				"require github.com/modelcontextprotocol/go-sdk %s, or upgrade mcpkit", assumption.name, testedVersions)
		}
	}
	return nil
}

// trial runs a check on a server of its own.
func trial(register func(*mcp.Server), check func(*Session) bool) bool {
	s, err := Recipe{Identity: &mcp.Implementation{}, Register: register, Send: func(context.Context, string, mcp.Request) (*jsonrpc.Response, error) {
		return &jsonrpc.Response{Result: json.RawMessage("{}")}, nil
	}}.open()
	if err != nil {
		return false
	}
	defer s.Close()
	return check(s)
}

// tapUpdates returns a logger that passes on each call of
// mcp.Server.ResourceUpdated, which by itself could reach only that server's
// own sessions. go-sdk has no hook for the call but this log record.
func tapUpdates(log *slog.Logger, updated func(ctx context.Context, uri string)) *slog.Logger {
	return slog.New(updateTap{cmp.Or(log, slog.New(slog.DiscardHandler)).Handler(), updated})
}

type updateTap struct {
	slog.Handler
	updated func(ctx context.Context, uri string)
}

func (t updateTap) Enabled(ctx context.Context, level slog.Level) bool {
	return level == slog.LevelInfo || t.Handler.Enabled(ctx, level)
}

func (t updateTap) Handle(ctx context.Context, record slog.Record) error {
	if record.Message == "resource updated notification sent" {
		for attr := range record.Attrs {
			if attr.Key == "uri" {
				t.updated(ctx, attr.Value.String())
			}
		}
	}
	if !t.Handler.Enabled(ctx, record.Level) {
		return nil
	}
	return t.Handler.Handle(ctx, record)
}

func updatesAreLogged() bool {
	var heard string
	log := tapUpdates(nil, func(_ context.Context, uri string) { heard = uri })
	server := mcp.NewServer(&mcp.Implementation{}, &mcp.ServerOptions{Logger: log})
	return server.ResourceUpdated(context.Background(), &mcp.ResourceUpdatedNotificationParams{URI: "a://b"}) == nil && heard == "a://b"
}

// invalidParams is the unexported error that go-sdk wraps to refuse params. It
// is got by provoking one.
var invalidParams = sync.OnceValue(func() (cause *jsonrpc.Error) {
	trial(func(*mcp.Server) {}, func(s *Session) bool {
		_, err := Query[*mcp.CompleteResult](s, wire.Complete, &mcp.CompleteParams{})
		cause = sdkerror.Refusal(err)
		return true
	})
	return cause
})

// UnwrapRefusal makes go-sdk's own refusals protocol errors again. Any other
// wrapped one may be an upstream server's, and stays masked.
func UnwrapRefusal(err error) error {
	if cause := sdkerror.Refusal(err); cause != nil && cause == invalidParams() {
		return wire.Error(jsonrpc.CodeInvalidParams, err.Error())
	}
	return err
}

func refusalsAreRecognised() bool {
	return trial(func(s *mcp.Server) {
		s.AddPrompt(&mcp.Prompt{Name: "p", Arguments: []*mcp.PromptArgument{{Name: "a", Required: true}}}, nil)
	}, func(s *Session) bool {
		_, err := Query[*mcp.GetPromptResult](s, wire.GetPrompt, &mcp.GetPromptParams{Name: "p"})
		_, protocol := UnwrapRefusal(err).(*jsonrpc.Error) //nolint:errorlint // it must not be wrapped
		return protocol
	})
}

// UndecodedArgument tells the error of a typed tool whose arguments fitted its
// schema but not its Go type from an error of its handler. go-sdk reports both
// in the same way, so this goes by the words of its decoder and of the types
// that it lists as strings.
func UndecodedArgument(err error, arguments any) (errboundary.Field, bool) {
	problem := "is out of range, or not in the expected form"
	if misfit, ok := err.(*json.UnmarshalTypeError); ok { //nolint:errorlint // go-sdk does not wrap it
		if misfit.Type == reflect.TypeFor[time.Time]() {
			problem = "must be a date and time, such as 2026-01-31T09:30:00Z"
		}
		// encoding/json, which a handler may use, describes the value instead of quoting it.
		quoted := strings.HasPrefix(misfit.Value, `"`) || strings.HasSuffix(misfit.Value, " overflows")
		return errboundary.Field{Path: misfit.Field, Problem: problem}, quoted && has(arguments, strings.Split(misfit.Field, "."))
	}
	text := err.Error()
	switch _, invalid := sdkerror.InvalidArguments(text); {
	case invalid:
		return errboundary.Field{Problem: text}, true
	case strings.HasPrefix(text, "slog: level string "), strings.HasPrefix(text, "math/big: cannot unmarshal "):
		path, found := quotedIn(text, arguments, "")
		return errboundary.Field{Path: path, Problem: problem}, found
	}
	return errboundary.Field{}, false
}

// has reports whether a tree has a value at the path.
func has(tree any, path []string) bool {
	if len(path) == 0 {
		return true
	}
	switch tree := tree.(type) {
	case map[string]any:
		value, found := tree[path[0]]
		return found && has(value, path[1:])
	case []any:
		i, err := strconv.Atoi(path[0])
		return err == nil && i >= 0 && i < len(tree) && has(tree[i], path[1:])
	}
	return false
}

// quotedIn returns the path of a string in tree that text quotes.
func quotedIn(text string, tree any, at string) (path string, found bool) {
	switch tree := tree.(type) {
	case string:
		return strings.TrimPrefix(at, "."), strings.Contains(text, `"`+tree+`"`) || strings.Contains(text, `\"`+tree+`\"`)
	case map[string]any:
		for key, value := range tree {
			if path, found = quotedIn(text, value, at+"."+key); found {
				break
			}
		}
	case []any:
		for i := 0; i < len(tree) && !found; i++ {
			path, found = quotedIn(text, tree[i], at+"."+strconv.Itoa(i))
		}
	}
	return path, found
}

func misfitsAreRecognised() bool {
	type input struct {
		At time.Time `json:"at"`
	}
	return trial(func(s *mcp.Server) {
		tool := &mcp.Tool{Name: "t", OutputSchema: json.RawMessage(`{"type":"object","required":["a"]}`)}
		mcp.AddTool(s, tool, func(context.Context, *mcp.CallToolRequest, input) (*mcp.CallToolResult, struct{}, error) {
			return nil, struct{}{}, nil
		})
	}, func(s *Session) bool {
		call := func(arguments string) (*mcp.CallToolResult, error) {
			return Query[*mcp.CallToolResult](s, wire.CallTool, &mcp.CallToolParamsRaw{Name: "t", Arguments: json.RawMessage(arguments)})
		}
		recognised := func(arguments string) bool {
			answer, _ := call(arguments)
			_, ok := UndecodedArgument(answer.GetError(), map[string]any{"at": ""})
			return ok
		}
		_, err := call(`{"at":"2026-01-31T09:30:00Z"}`)
		return recognised(`{"at":"2026-01-31"}`) && recognised(`{"at":1}`) && sdkerror.InvalidOutput(err.Error())
	})
}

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

func responsesComeBack() bool {
	return trial(func(*mcp.Server) {}, func(s *Session) bool {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		return s.SDK.Ping(ctx, nil) == nil
	})
}

// forgetsServer runs register on server. What it returns reports whether the
// collector has since found that nothing points to that server. A copy keeps
// the handlers alive, with all that they have captured.
func forgetsServer(server *mcp.Server, register func(*mcp.Server)) func() bool {
	register(server)
	handlers, original := reflect.ValueOf(server).Elem().Interface(), weak.Make(server)
	return func() bool {
		defer runtime.KeepAlive(handlers)
		return original.Value() == nil
	}
}

// insides are the parts of a server that show at once whether it has changed.
// go-sdk's own notice comes 10 ms late, and a listing costs time for each tool.
// A server without adopted code never changes, and does without them if need be.
type insides struct {
	mu             *sync.Mutex
	middleware     [2]*unsafe.Pointer // the outermost that sends, and that receives
	features, keys [4]reflect.Value
}

// A stamp is equal to an earlier, settled one only if the server has not changed.
type stamp struct {
	// go-sdk drops a list's sorted keys at each change, and makes new ones when it is listed.
	keys       [4]*string
	middleware [2]unsafe.Pointer
	settled    bool
}

func insidesOf(server *mcp.Server) *insides {
	if !changesShow() {
		return nil
	}
	return findInsides(server)
}

func findInsides(server *mcp.Server) *insides {
	v := reflect.ValueOf(server).Elem()
	found := new(insides)
	for i, name := range []string{"sendingMethodHandler_", "receivingMethodHandler_"} {
		if handler := v.FieldByName(name); handler.Kind() == reflect.Func {
			found.middleware[i] = (*unsafe.Pointer)(handler.Addr().UnsafePointer())
		}
	}
	if mu := v.FieldByName("mu"); mu.Type() == reflect.TypeFor[sync.Mutex]() {
		found.mu = (*sync.Mutex)(mu.Addr().UnsafePointer())
	}
	for i, name := range []string{"tools", "prompts", "resources", "resourceTemplates"} {
		set := v.FieldByName(name).Elem()
		if keys := set.FieldByName("sortedKeys"); keys.Type() == reflect.TypeFor[[]string]() {
			found.features[i], found.keys[i] = set.FieldByName("features"), keys
		}
	}
	return found
}

func (in *insides) stamp() (now stamp) {
	if in == nil {
		return now
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	now.middleware, now.settled = [2]unsafe.Pointer{*in.middleware[0], *in.middleware[1]}, true
	for i, keys := range in.keys {
		if in.features[i].Len() > 0 {
			now.keys[i] = (*string)(keys.UnsafePointer())
			now.settled = now.settled && now.keys[i] != nil
		}
	}
	return now
}

var changesShow = sync.OnceValue(func() bool {
	var changes []func(*mcp.Server)
	for _, name := range []string{"a", "a", "b"} { // the second is a replacement
		changes = append(changes,
			func(s *mcp.Server) { s.AddTool(&mcp.Tool{Name: name, InputSchema: catalog.AnyObject}, nil) },
			func(s *mcp.Server) { s.AddPrompt(&mcp.Prompt{Name: name}, nil) },
			func(s *mcp.Server) { s.AddResource(&mcp.Resource{URI: name + "://x"}, nil) },
			func(s *mcp.Server) { s.AddResourceTemplate(&mcp.ResourceTemplate{URITemplate: name + "://{x}"}, nil) },
			func(s *mcp.Server) { s.AddSendingMiddleware(catchPanics(nil)) },
			func(s *mcp.Server) { s.AddReceivingMiddleware(catchPanics(nil)) },
		)
	}
	changes = append(changes,
		func(s *mcp.Server) { s.RemoveTools("b") },
		func(s *mcp.Server) { s.RemovePrompts("b") },
		func(s *mcp.Server) { s.RemoveResources("b://x") },
		func(s *mcp.Server) { s.RemoveResourceTemplates("b://{x}") },
	)
	return errboundary.Catch(func() error {
		server := &Server{sdk: mcp.NewServer(&mcp.Implementation{}, nil)}
		server.sdk.AddReceivingMiddleware(func(inner mcp.MethodHandler) mcp.MethodHandler { server.Inner = inner; return inner })
		s, err := server.Connect("", nil, nil)
		if err != nil {
			return err
		}
		s.Close() // it is not needed for listing, and would be told of each change
		_ = s.SDK.Wait()
		in := findInsides(server.sdk)
		for _, change := range changes {
			before := in.stamp()
			change(server.sdk)
			changed := in.stamp()
			if _, err := s.list(); err != nil || changed == before || in.stamp() == before || !in.stamp().settled {
				return errors.New("a change does not show")
			}
		}
		return nil
	}) == nil
})
