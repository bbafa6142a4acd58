package upstream_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mcpkit/mcpkit/auth"
	"github.com/mcpkit/mcpkit/mcpkit"
	"github.com/mcpkit/mcpkit/mcpkit/internal/outgoing"
	"github.com/mcpkit/mcpkit/mcpkit/mcpkittest"
	"github.com/mcpkit/mcpkit/mcpkit/upstream"
)

func TestAnAdoptedToolsNotificationsAreMasked(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		client := w.client(upstream.Exchange(w.issuer(), apiURL))
		server := w.serve(mcpkit.Adopt(nil, func(s *mcp.Server) {
			mcp.AddTool(s, &mcp.Tool{Name: "notify"}, func(ctx context.Context, r *mcp.CallToolRequest, _ none) (*mcp.CallToolResult, any, error) {
				token, err := get(ctx, client, "/echo")
				cut := strings.Repeat(".", 4030) + token + strings.Repeat(".", 100)
				return nil, nil, errors.Join(err,
					r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: "p", Message: cut, Progress: 1}),
					r.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "error", Data: cut}),
					r.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "error", Data: []string{cut}}),
					r.Session.Log(context.Background(), &mcp.LoggingMessageParams{Level: "error", Data: token}))
			})
		}, mcpkit.Policies{Tools: map[string]mcpkit.Policy{"notify": {Effect: mcpkit.ReadOnly, Scopes: mcpkit.AnyCaller}}}))
		heard := make(chan string, 4)
		session, err := server.Dial(t, bearerOf("alice"), mcpkittest.Sessions, &mcp.ClientOptions{
			ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { heard <- r.Params.Message },
			LoggingMessageHandler:       func(_ context.Context, r *mcp.LoggingMessageRequest) { heard <- fmt.Sprint(r.Params.Data) },
		})
		require.NoError(t, err)
		require.NoError(t, session.SetLoggingLevel(t.Context(), &mcp.SetLoggingLevelParams{Level: "debug"}))
		_, err = session.CallTool(t.Context(), &mcp.CallToolParams{Name: "notify", Meta: mcp.Meta{"progressToken": "p"}})
		require.NoError(t, err)
		for range cap(heard) {
			assert.Contains(t, strings.ReplaceAll(<-heard, ".", ""), "[REDACTED]")
		}
	})
}

func callWith(bearer string) context.Context {
	return outgoing.NewContext(as("alice"), outgoing.New(user("alice").Owner(), http.Header{"Authorization": {"Bearer " + bearer}}))
}

func TestALogsKeysAndPointersAreMasked(t *testing.T) {
	var log strings.Builder
	token := bearerOf("alice")
	outgoing.From(callWith(token)).Logger(slog.New(slog.NewJSONHandler(&log, nil))).WithGroup(token).Info("", token, 1, "body", struct{ Token *string }{&token})
	assert.Equal(t, 3, strings.Count(log.String(), "[REDACTED]"), log.String())
}

func TestTheClientsTokenIsNotCachedForALaterCall(t *testing.T) {
	w := newWorld(t)
	for _, prefix := range []string{"", "Bearer "} {
		client := w.client(upstream.FromFunc(func(ctx context.Context, _ auth.Principal) (string, time.Time, error) {
			return prefix + outgoing.From(ctx).Bearer, time.Time{}, nil
		}))
		for _, bearer := range []string{"the-first-token", "the-second-token"} {
			_, err := get(callWith(bearer), client, "/echo")
			require.ErrorContains(t, err, "never passed on", prefix+bearer)
		}
	}
}
