package transport

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/mcpkit/mcpkit/mcpkit/internal/listener"
)

const (
	// net/http takes 4 KiB more than it is told to, which makes 32 KiB.
	maxHeaderBytes = 28 << 10
	// idleTimeout is longer than load balancers keep idle connections, so that
	// they close them first and never send a request into a closing one.
	idleTimeout = 11 * time.Minute
)

// Listening says how to serve a listener.
type Listening struct {
	// Handler is nil if the transport is to serve alone.
	Handler http.Handler
	// Connections and HeaderMemory bound what is held before anyone is authenticated.
	Connections, HeaderMemory int
	// Drain stops the server's work, within DrainTimeout.
	Drain        func(context.Context) error
	DrainTimeout time.Duration
}

// Serve serves until ctx ends or the server stops. It then drains, and closes
// the listener without losing a request.
func (t *HTTP) Serve(ctx context.Context, inner net.Listener, l Listening) error {
	conns := listener.New(inner, l.Connections, l.HeaderMemory)
	if conns.Alone = l.Handler == nil; conns.Alone {
		l.Handler = t
	}
	server := &http.Server{
		Handler:           l.Handler,
		ReadHeaderTimeout: t.ReadTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(t.Log.Handler(), slog.LevelWarn),
		HTTP2:             &http.HTTP2Config{WriteByteTimeout: t.WriteTimeout}, // a stream's deadline cannot end a stalled connection
		ConnState:         conns.Track,
		ConnContext:       conns.Context,

		DisableGeneralOptionsHandler: true, // it reads a body with no deadline
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(conns) }()

	var serveErr error
	select {
	case serveErr = <-failed:
	case <-ctx.Done():
	case <-t.Stopped:
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), l.DrainTimeout+listener.MaxLinger)
	defer cancel()
	drainErr := l.Drain(ctx)
	conns.Linger(ctx)
	defer time.AfterFunc(listener.Quiet, conns.CloseSilent).Stop()
	if server.Shutdown(ctx) != nil {
		_ = server.Close()
	}
	return errors.Join(serveErr, drainErr)
}
