package hardening_test

import (
	"net/url"
	"testing"

	"github.com/mcpkit/mcpkit/internal/rig"
)

const session, stateless = rig.Sessions, rig.Stateless

// A route is a kind of handler, and the path that a request takes to it.
type route string

const (
	direct   route = "direct"
	adopted  route = "adopted"
	resource route = "resource"
	prompt   route = "prompt"
)

var (
	eras       = []string{session, stateless}
	toolRoutes = []route{direct, adopted}
	allRoutes  = []route{direct, adopted, resource, prompt}
	oneRoute   = []route{direct}
)

// A way is an era and a route.
type way struct {
	era   string
	route route
}

func (w way) isTool() bool { return w.route != resource && w.route != prompt }

// invocation returns the request that makes the fixture's handler name do what.
func (w way) invocation(name, what string) (method string, params object) {
	switch w.route {
	case resource:
		return "resources/read", object{"uri": name + "://do/" + url.PathEscape(what)}
	case prompt:
		return "prompts/get", object{"name": name, "arguments": object{"what": what}}
	}
	return "tools/call", object{"name": name, "arguments": object{"what": what}}
}

// across runs test for each era and route, side by side.
func across(t *testing.T, eras []string, routes []route, test func(*testing.T, way)) {
	t.Parallel()
	for _, era := range eras {
		for _, route := range routes {
			t.Run(era+"/"+string(route), func(t *testing.T) {
				t.Parallel()
				test(t, way{era, route})
			})
		}
	}
}

// sites is across, with a site of its own for each.
func sites(t *testing.T, eras []string, routes []route, with setup, test func(*testing.T, *site)) {
	across(t, eras, routes, func(t *testing.T, w way) { test(t, start(t, w, with)) })
}

// bothProtocols is sites over HTTP/1.1 and over HTTP/2.
func bothProtocols(t *testing.T, eras []string, routes []route, with setup, test func(*testing.T, *site)) {
	t.Parallel()
	for name, http2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
		with := with
		with.http2 = http2
		t.Run(name, func(t *testing.T) { sites(t, eras, routes, with, test) })
	}
}
