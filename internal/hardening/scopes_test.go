package hardening_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/stretchr/testify/assert"

	"github.com/mcpkit/mcpkit/auth"
	"github.com/mcpkit/mcpkit/internal/rig"
	"github.com/mcpkit/mcpkit/mcpkit"
)

const wellKnown = "/.well-known/oauth-protected-resource"

func TestA401LeadsToPublicMetadata(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"/mcp", "/api/v1/tools"} {
		for name, own := range map[string]func(*mcpkit.Server) *http.Server{"Serve": nil, "Mount": mounted} {
			with, provider := withOAuth(t, "https://mcp.example.com"+path)
			with.own, with.BaseScopes = own, read
			t.Run(name+path, func(t *testing.T) {
				sites(t, eras, oneRoute, with, func(t *testing.T, s *site) {
					for _, token := range []string{"", "junk"} {
						a := s.client(token).call("act", "ok").To(path).Send().Is(http.StatusUnauthorized)
						assert.Equal(t, "https://mcp.example.com"+wellKnown+path, a.Challenge("resource_metadata"))
						assert.Equal(t, "read", a.Challenge("scope"))
					}
					for _, address := range []string{wellKnown, wellKnown + path} {
						a := s.get(address).With("Origin", "https://any.example").Send().Is(http.StatusOK,
							`"resource":"`+with.PublicURL+`"`, `"authorization_servers":["`+provider.URL()+`"]`)
						assert.Equal(t, "*", a.Header.Get("Access-Control-Allow-Origin"))
						a = s.preflight(address, "https://any.example", http.MethodGet).Send().Is(http.StatusNoContent)
						assert.Equal(t, "*", a.Header.Get("Access-Control-Allow-Origin"))
					}
				})
			})
		}
	}
}

func TestAPIKeysAlonePublishNoMetadata(t *testing.T) {
	_, hash := auth.NewAPIKey("sample")
	config := mcpkit.Config{PublicURL: publicURL, Verifier: auth.FixedKeys("sample", map[auth.KeyHash]auth.Principal{hash: {Tenant: "a"}})}
	sites(t, []string{stateless}, oneRoute, setup{Config: config}, func(t *testing.T, s *site) {
		for _, path := range []string{wellKnown, wellKnown + "/mcp", "/.well-known/oauth-authorization-server", "/.well-known/oauth-authorization-server/mcp"} {
			s.get(path).Send().Is(http.StatusNotFound)
		}
		a := s.connect("").call("act", "ok").Send().Is(http.StatusUnauthorized)
		assert.NotContains(t, a.Header.Get("WWW-Authenticate"), "resource_metadata")
	})
}

func TestAMissingScopeStartsAStepUp(t *testing.T) {
	with, provider := withOAuth(t, publicURL)
	sites(t, eras, allRoutes, with, func(t *testing.T, s *site) {
		c := s.connect(provider.Token(publicURL, "alice", "read", "another-servers"))
		stepsUp := func(r *rig.Draft) {
			a := r.Send().Is(http.StatusForbidden)
			assert.Equal(t, "insufficient_scope", a.Challenge("error"))
			assert.ElementsMatch(t, []string{"admin", "read"}, strings.Fields(a.Challenge("scope")))
			assert.Equal(t, "https://mcp.example.com"+wellKnown+"/mcp", a.Challenge("resource_metadata"))
			assert.NotNil(t, a.Error)
		}
		stepsUp(c.call("guarded", "ok"))
		stepsUp(c.call("guarded", "ok").With("Accept", "text/event-stream"))
		assert.Zero(t, s.runs.Load())
		stepsUp(c.call("act", "need-admin")) // asserted inside the handler

		c = c.as(provider.Token(publicURL, "alice", "read", "admin"))
		c.call("guarded", "need-admin").Send().Succeeded()
	})
}

func TestAConfirmedRetryNeedsTheScopeAgain(t *testing.T) {
	sites(t, []string{stateless}, toolRoutes, setup{}, func(t *testing.T, s *site) {
		c := s.connect("alice")
		c.ask("remove", "a").answerFrom(c.as("alice:read"), "accept").Send().Is(http.StatusForbidden)
		assert.Zero(t, s.runs.Load())
	})
}

func TestSubscriptionsAndCompletionsNeedTheScope(t *testing.T) {
	sites(t, eras, []route{resource}, setup{subscriptions: true}, func(t *testing.T, s *site) {
		c := s.connect("alice:read")
		c.Subscription("guarded://fixed").Send().Is(http.StatusForbidden)
		for _, ref := range []object{{"type": "ref/prompt", "name": "guarded"}, {"type": "ref/resource", "uri": "guarded://do/{what}"}} {
			c.completion(ref).Send().Is(http.StatusForbidden)
		}
		if s.era == session { // the stream's token counts, and not the one that subscribed
			c.as("alice:admin").Request("resources/subscribe", object{"uri": "guarded://fixed"}).Send().Succeeded()
			stream := c.Listen("act://fixed")
			s.ResourceUpdated(t.Context(), "guarded://fixed")
			s.ResourceUpdated(t.Context(), "act://fixed")
			assert.Equal(t, "act://fixed", stream.Next().Params.URI)
		}
	})
}

// listed returns the names in a list, which must be marked private.
func (c *client) listed(method, member string) []string {
	a := c.Request(method, object{}).Send().Succeeded()
	assert.Equal(c.t, "private", a.Result.CacheScope, method)
	return rig.Names(c.t, a.Body, member)
}

func TestListsShowWhatTheCurrentScopesAllow(t *testing.T) {
	sites(t, eras, toolRoutes, setup{}, func(t *testing.T, s *site) {
		c := s.connect("alice:read+write+admin")
		assert.Len(t, c.listed("tools/list", "tools"), len(policies))
		assert.ElementsMatch(t, []string{"act", "costly", "offered"}, c.as("alice:read").listed("tools/list", "tools"))
		c.as("alice:read").call("offered", "ok").Send().Is(http.StatusForbidden)
		for method, member := range map[string]string{"resources/list": "resources", "resources/templates/list": "resourceTemplates", "prompts/list": "prompts"} {
			assert.ElementsMatch(t, published, c.listed(method, member))
			assert.Equal(t, []string{"act"}, c.as("alice:read").listed(method, member))
			assert.Empty(t, c.as("alice:none").listed(method, member))
		}
	})
}

func TestReadsAreMarkedPrivate(t *testing.T) {
	sites(t, eras, []route{resource}, setup{}, func(t *testing.T, s *site) {
		assert.Equal(t, "private", s.connect("alice").call("act", "ok").Send().Succeeded().Result.CacheScope)
	})
}

func TestAServerIsReadOnlyUntilWritesAreAllowed(t *testing.T) {
	sites(t, eras, toolRoutes, setup{readOnly: true}, func(t *testing.T, s *site) {
		c := s.connect("alice")
		assert.ElementsMatch(t, []string{"act", "costly", "offered"}, c.listed("tools/list", "tools"))
		c.call("change", "ok").Send().Rejected(jsonrpc.CodeInvalidParams, "read-only")
		c.call("remove", "ok").Send().Rejected(jsonrpc.CodeInvalidParams, "read-only")
		assert.Zero(t, s.runs.Load())
	})
}
