package sdkserver

import (
	"errors"
	"reflect"
	"runtime"
	"sync"
	"unsafe"
	"weak"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/mcpkit/internal/catalog"
)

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
