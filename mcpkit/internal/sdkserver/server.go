// Package sdkserver is the only maker of an mcp.Server. It builds go-sdk's
// servers, connects sessions to them, and lends idle ones to other sessions.
//
// No client is ever connected. Requests enter through a server's middleware,
// and all that it sends leaves through its middleware too. What this relies on
// beyond go-sdk's documented API is listed in internals.go.
package sdkserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/internal/ctxvalue"
)

// A Recipe says how to build a server.
type Recipe struct {
	Identity *mcp.Implementation
	Options  mcp.ServerOptions
	Register func(*mcp.Server)
	Log      *slog.Logger

	// Receive runs beneath the registered middleware, in place of go-sdk's handler.
	Receive mcp.MethodHandler
	// Send is the only way out of the server. For a request, it returns the
	// client's response. Without it nothing can be sent.
	Send func(ctx context.Context, method string, req mcp.Request) (*jsonrpc.Response, error)
	// Updated, which may be nil, is told of each call of mcp.Server.ResourceUpdated.
	Updated func(ctx context.Context, uri string)
}

// A Server is one go-sdk server with the packs registered on it.
type Server struct {
	// Inner is go-sdk's own handler.
	Inner mcp.MethodHandler

	sdk      *mcp.Server
	insides  *insides
	contents atomic.Pointer[Contents]

	mu        sync.Mutex
	redefined map[string]redefinedTool
}

var errNoClient = errors.New("the server has no client")

// Build puts mcpkit's middleware beneath the registered middleware.
func (r Recipe) Build() (*Server, error) {
	s := &Server{redefined: map[string]redefinedTool{}}
	if r.Updated != nil {
		r.Options.Logger = tapUpdates(r.Options.Logger, r.Updated)
	}
	err := errboundary.Catch(func() error {
		s.sdk = mcp.NewServer(r.Identity, &r.Options)
		s.sdk.AddReceivingMiddleware(func(inner mcp.MethodHandler) mcp.MethodHandler {
			s.Inner = inner
			return r.Receive
		})
		s.sdk.AddSendingMiddleware(r.send)
		r.Register(s.sdk)
		s.sdk.AddSendingMiddleware(catchPanics(r.Log))
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("registering with go-sdk: %w", err)
	}
	s.insides = insidesOf(s.sdk)
	return s, nil
}

// Chain returns the receiving middleware with all beneath it. A handler may have
// added some since the server was built.
func (s *Server) Chain() (chain mcp.MethodHandler) {
	s.sdk.AddReceivingMiddleware(func(outermost mcp.MethodHandler) mcp.MethodHandler {
		chain = outermost
		return outermost
	})
	return chain
}

// send is the innermost sending middleware.
func (r Recipe) send(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		if r.Send == nil {
			return nil, errNoClient
		}
		response, err := r.Send(ctx, method, req)
		if response == nil || err != nil {
			return nil, err
		}
		// go-sdk knows the type of the result, so it does the decoding.
		return next(ctxvalue.With(ctx, response), method, req)
	}
}

// catchPanics is for what go-sdk sends from goroutines of its own, where a
// panic in a pack's middleware would end the process.
func catchPanics(log *slog.Logger) mcp.Middleware {
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (answer mcp.Result, err error) {
			if panicked := errboundary.Catch(func() error { answer, err = next(ctx, method, req); return nil }); panicked != nil {
				return nil, errors.New(errboundary.Resolve(ctx, log, panicked).Text)
			}
			return answer, err
		}
	}
}

// CheckTool reports what the protocol forbids in a tool's definition.
func CheckTool(definition *mcp.Tool) error {
	return errboundary.Catch(func() error {
		mcp.NewServer(&mcp.Implementation{}, nil).AddTool(definition, nil) // it panics over them
		return nil
	})
}
