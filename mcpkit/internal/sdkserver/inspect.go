package sdkserver

import (
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/mcpkit/internal/catalog"
)

// An Inspection is what adopted code registers.
type Inspection struct {
	catalog.Registered
	// Requests holds an empty request of each custom method.
	Requests map[string]mcp.Request
	// HasMiddleware says that the code adds receiving middleware, which is shown
	// the definitions in each list.
	HasMiddleware bool
	// Immutable reports whether it is certain that the code can never change its
	// server: it has no such middleware, and keeps no pointer to the server. Once
	// true, it stays so.
	Immutable func() bool
}

// Inspect runs register on servers of its own, to learn what it offers, and
// which of the given custom methods it has.
func Inspect(identity *mcp.Implementation, options mcp.ServerOptions, register func(*mcp.Server), methods []string) (*Inspection, error) {
	if err := checkForAdoptedCode(); err != nil {
		return nil, err
	}
	options.KeepAlive, options.Logger, options.SetCacheable, options.SupportedProtocolVersions = 0, nil, nil, nil
	probe, err := Recipe{Identity: identity, Options: options, Register: register}.open()
	if err != nil {
		return nil, err
	}
	defer probe.Close()
	contents, err := probe.list()
	if err != nil {
		return nil, fmt.Errorf("listing what an adopted server offers: %w", err)
	}
	found := &Inspection{Registered: contents.Registered, Requests: map[string]mcp.Request{}, HasMiddleware: probe.Chain() != nil}
	for _, method := range methods {
		if empty := probe.emptyRequest(method); empty != nil {
			found.Methods, found.Requests[method] = append(found.Methods, method), empty
		}
	}
	if found.HasMiddleware {
		found.Immutable = func() bool { return false }
		return found, nil
	}
	return found, errboundary.Catch(func() error {
		found.Immutable = forgetsServer(mcp.NewServer(identity, &options), register)
		return nil
	})
}

// open builds a server, and connects a session that no client has.
func (r Recipe) open() (*Session, error) {
	server, err := r.Build()
	if err != nil {
		return nil, err
	}
	return server.Connect("", &mcp.ServerSessionState{InitializeParams: &mcp.InitializeParams{}}, nil)
}
