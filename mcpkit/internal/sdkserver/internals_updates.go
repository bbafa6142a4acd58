package sdkserver

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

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
