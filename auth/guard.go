package auth

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"sync/atomic"

	"github.com/mcpkit/mcpkit/errboundary"
)

// GuardConfig configures a [Guard]. A server built with mcpkit fills it in from its
// own Config.
type GuardConfig struct {
	// Verifier checks tokens. It is required.
	Verifier Verifier
	// Resource is the public URL of the MCP endpoint, such as "https://mcp.example.com/mcp", and the default
	// audience. It may be empty if no verifier uses OAuth.
	Resource string
	// Scopes are the scopes that clients are told to request when they first log in.
	// The guard does not require them; each operation checks the scopes that it needs.
	Scopes []string
	// KnownScopes lists all of this server's scopes. A challenge for more scopes
	// repeats those of them that the caller already has.
	KnownScopes []string
	// ImpliedScopes maps a scope to the scopes that it includes, such as {"write":
	// {"read"}}. Implication is transitive. The guard adds the implied scopes to each
	// [Principal.Scopes].
	ImpliedScopes map[string][]string
	// Attributes, if set, looks up facts about a verified caller. They replace any
	// attributes of the same name that came with the credential. The result is cached
	// for five seconds. Errors are treated like those of a [Verifier].
	Attributes func(ctx context.Context, caller Principal) (map[string][]string, error)
	// Logger receives the reason why each request was rejected. The default is
	// [slog.Default].
	Logger *slog.Logger
	// Address returns the client's address, which is used in the log and for the limit
	// on failed lookups. The default is the address of the connection's peer, which
	// behind a proxy is the proxy.
	Address func(*http.Request) netip.Addr
	// OnKeyFetchFailure, if set, is called each time that an issuer's signing keys cannot be fetched.
	OnKeyFetchFailure func()
}

// Guard authenticates HTTP requests and tells clients where to log in. It is safe for concurrent use.
type Guard struct {
	router      *router
	discovery   discovery
	log         refusalLog
	knownScopes atomic.Pointer[[]string]
}

// NewGuard returns a guard, or an error that lists every mistake in cfg and its
// verifiers. It does not wait for any provider. Signing keys are fetched in the
// background until [Guard.Close] is called.
func NewGuard(cfg GuardConfig) (*Guard, error) {
	r := newRouter(cfg)
	g := &Guard{router: r, discovery: newDiscovery(r)}
	if err := errors.Join(r.mistakes...); err != nil {
		g.Close()
		return nil, err
	}
	g.SetKnownScopes(cfg.KnownScopes)
	for _, keys := range r.keySets {
		keys.keepFresh()
	}
	return g, nil
}

// Authenticate returns the caller of r. It reads the credential from the
// Authorization header or, for an API key, from X-API-Key, but never from the URL.
//
// If authentication fails, it writes the response and returns false. The status is
// 401 with a challenge for a missing or invalid token, 429 after too many failed
// lookups, 503 if the token cannot be checked at the moment, or 500 if a verifier
// failed. The cause of a 500 goes only to the log.
func (g *Guard) Authenticate(w http.ResponseWriter, r *http.Request) (Principal, bool) {
	ctx := r.Context()
	if w != nil && len(w.Header()[errboundary.TraceHeader]) == 1 { // the log must name the id that the client is given
		ctx = errboundary.WithTraceID(ctx, w.Header()[errboundary.TraceHeader][0])
	}
	var p Principal
	token, err := g.router.tokenOf(r.Header)
	if err == nil {
		p, err = g.router.verify(ctx, presented{token: token, request: r})
	}
	if err != nil {
		g.refuse(ctx, w, r, token, err)
		return Principal{}, false
	}
	return p, true
}

// Ready reports whether the guard can authenticate anyone. It is false while every
// verifier is still waiting for its signing keys.
func (g *Guard) Ready() bool { return g.router.ready() }

// Close stops the guard's background work and waits for it. It may be called more than once.
func (g *Guard) Close() { g.router.life.end() }
