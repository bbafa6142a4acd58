package mcpkit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/mcpkit/mcpkit/internal/weburl"
	"github.com/mcpkit/mcpkit/mcpkit/internal/result"
	"github.com/mcpkit/mcpkit/mcpkit/internal/transport"
)

const (
	pollEvery = 5 * time.Millisecond
	// lastWords is how long answers and stream endings get to be written, once
	// there is no more work to wait for.
	lastWords = time.Second
)

var errStopped = errors.New("mcpkit: this server has stopped, or has failed to start; make another with New")

// Run listens on addr and serves until ctx ends, and then shuts down as [Server.Shutdown] does. Pass
// a context from [os/signal.NotifyContext]. The server cannot be started again after Run returns.
func (s *Server) Run(ctx context.Context, addr string) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err != nil {
		s.release()
		return fmt.Errorf("mcpkit: %w", err)
	}
	return s.Serve(ctx, listener, nil)
}

// Serve is like [Server.Run], but uses listener and closes it. Pass a nil handler to serve only this
// server, or a router on which it is mounted beside your own routes.
func (s *Server) Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	switch {
	case s.life.Err() != nil:
		return errors.Join(errStopped, listener.Close())
	case !s.http.Serves():
		s.release()
		return errors.Join(transport.ErrNoVerifier, listener.Close())
	}
	limits := &s.config.Limits
	s.config.Logger.Info("serving MCP", "name", s.config.Name, "addr", listener.Addr().String())
	return s.http.Serve(ctx, listener, transport.Listening{
		Handler: handler, Connections: limits.Connections, HeaderMemory: limits.headerMemory(),
		Drain: s.Shutdown, DrainTimeout: limits.Drain + lastWords,
	})
}

// Mount adds the server's routes to mux: the MCP endpoint, at the path of [Config.PublicURL] and at
// /mcp; the OAuth metadata and any sign-in pages; and /healthz and /readyz. It keeps any route that
// mux already has, so call it after adding your own. If you have your own readiness check, call
// [Server.Ready] from it.
func (s *Server) Mount(mux *http.ServeMux) { s.http.Mount(mux) }

// Paths returns the exact paths to send to the server in a router other than [http.ServeMux], for
// every HTTP method. They are those of [Server.Mount] without /healthz and /readyz, which your
// router may have already.
func (s *Server) Paths() []string {
	paths := slices.AppendSeq([]string{transport.DefaultPath, transport.DefaultPath + "/"}, maps.Keys(s.http.Routes))
	if public := weburl.Parse(s.config.PublicURL); public != nil {
		paths = append(paths, public.Path, public.Path+"/")
	}
	if s.http.Guard != nil {
		paths = append(paths, s.http.Guard.MetadataPaths()...)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// ServeHTTP serves the routes that [Server.Mount] lists, under any path prefix. If a mux sends it one
// exact path, it treats that path as the MCP endpoint.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.http.ServeHTTP(w, r) }

// ServeStdio serves one local client, reading one message per line from in and writing to out. The
// caller is [Config.StdioPrincipal], and every other guard applies as it does over HTTP. It shuts
// down as [Server.Shutdown] does when in or ctx ends, or when the client has not read from out for
// [Limits.Write].
//
// Nothing else may write to out, so do not log to standard output.
func (s *Server) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	principal := s.config.StdioPrincipal
	switch {
	case s.life.Err() != nil:
		return errStopped
	case principal == nil:
		s.release()
		return errors.New("mcpkit: ServeStdio needs Config.StdioPrincipal")
	}
	if missing := slices.DeleteFunc(slices.Clone(s.dispatcher.Offer.Load().Catalog.Scopes), principal.HasScope); len(missing) > 0 {
		s.config.Logger.Warn("Config.StdioPrincipal lacks scopes, so what needs them is hidden", "scopes", missing)
	}
	return s.http.ServeStdio(ctx, in, out, *principal, s.Shutdown)
}

// Shutdown stops the server gracefully. It fails /readyz, answers new requests with 503, and waits
// for running calls, including those waiting for the user, until ctx ends or [Limits.Drain] has
// passed. It then closes the streams and releases everything. It returns an error if it had to cancel
// calls. A running [Task] gets at most 20 seconds to finish, and then fails.
//
// If you run your own [http.Server], call this before that server's Shutdown, because answers to
// confirmations arrive as new requests and need the listener.
func (s *Server) Shutdown(ctx context.Context) error {
	s.gate.Drain()
	defer s.dispatcher.Tasks.StartDrain()()
	ctx, cancel := context.WithTimeout(ctx, s.config.Limits.Drain)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)() // another call has given up waiting

	var err error
	idle := func() bool { return s.gate.Working() == 0 }
	waitUntil(ctx, idle)
	s.gate.Close()
	if !waitUntil(ctx, idle) { // an answer may have slipped in
		err = fmt.Errorf("mcpkit: %d calls were still running at shutdown: %w", s.gate.Working(), ctx.Err())
		s.hub.CancelAll(result.ErrShutdown)
	}
	s.stop()
	ctx, cancel = context.WithTimeout(context.Background(), lastWords)
	defer cancel()
	waitUntil(ctx, s.hub.Idle)
	s.release()
	return err
}

func (s *Server) release() {
	s.stop()
	s.refreshing.Lock()
	defer s.refreshing.Unlock()
	if offer := s.dispatcher.Offer.Load(); offer != nil {
		offer.Host.Close()
	}
	if s.http.Guard != nil {
		s.http.Guard.Close()
	}
}

// waitUntil polls, so that requests share no lock for the sake of shutdown.
func waitUntil(ctx context.Context, done func() bool) bool {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for !done() {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return done()
		}
	}
	return true
}
