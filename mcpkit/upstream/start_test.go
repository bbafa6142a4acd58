package upstream_test

import (
	"context"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mcpkit/mcpkit/auth"
	"github.com/mcpkit/mcpkit/internal/rig"
	"github.com/mcpkit/mcpkit/mcpkit"
	"github.com/mcpkit/mcpkit/mcpkit/login"
	"github.com/mcpkit/mcpkit/mcpkit/upstream"
)

func TestABadBaseIsLoggedAtOnce(t *testing.T) {
	defer log.SetFlags(log.Flags())
	defer log.SetOutput(log.Writer())
	defer slog.SetDefault(slog.Default())
	var written rig.Log
	slog.SetDefault(slog.New(slog.NewTextHandler(&written, nil)))

	upstream.Client(apiURL, counting())
	assert.Empty(t, written.String())
	upstream.Client("https://user:hunter2@api.example.com", counting())
	assert.NotEmpty(t, rig.Line(written.String(), "ERROR", "the base must be an http or https URL"))
	assert.NotContains(t, written.String(), "hunter2")
}

func TestNewReportsABadBaseIfItHasTheSource(t *testing.T) {
	provider := httptest.NewServer(http.NotFoundHandler())
	defer provider.Close()
	signIn := login.New(login.OIDC(provider.URL, "id", "secret"), func(context.Context, login.Identity) (auth.Principal, error) {
		return auth.Principal{}, nil
	})
	account := newWorld(t).account(headerSession)
	start := func(v auth.Verifier, packs ...mcpkit.Pack) error {
		server, err := mcpkit.New(mcpkit.Config{
			Name: "test", PublicURL: "https://mcp.example.com/mcp", Verifier: v, Logger: slog.New(slog.DiscardHandler),
		}, packs...)
		if err != nil {
			return err
		}
		return server.Shutdown(t.Context())
	}

	upstream.Client("api.example.com", upstream.FromLogin(signIn))
	upstream.Client("http://calendar.example.com", account)
	require.NoError(t, start(verifier{}), "a server that has neither source is not at fault")
	err := start(signIn, account)
	assert.ErrorContains(t, err, "the base must be an http or https URL")
	assert.ErrorContains(t, err, "http://calendar.example.com would get credentials without TLS")

	upstream.Client(apiURL, account)
	type wrapped struct { // it cannot be a map's key
		*upstream.Account
		_ []string
	}
	assert.NoError(t, start(verifier{}, wrapped{Account: account}))
}
