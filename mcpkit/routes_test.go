package mcpkit_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mcpkit/mcpkit/internal/rig"
	"github.com/mcpkit/mcpkit/mcpkit"
)

func TestMountingBesideOtherRoutes(t *testing.T) {
	config := testConfig(new(logBuffer))
	config.PublicURL = "https://service.example.com/api/tools"
	server, err := mcpkit.New(config, mcpkit.NewPack("", returning(reading("one"), 1)))
	require.NoError(t, err)
	defer func() { require.NoError(t, server.Shutdown(context.Background())) }()

	teapot := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }
	mux := http.NewServeMux()
	mux.HandleFunc("GET /", teapot)
	mux.HandleFunc("GET /healthz", teapot)
	mux.Handle("POST /elsewhere", server)
	server.Mount(mux)
	web := rig.Web(t, mux)

	for _, path := range []string{"/api/tools", "/api/tools/", "/mcp", "/elsewhere"} {
		status, body := (&site{url: web.URL + path, http: web.Client()}).raw(t, stateless, "user1").post(t, "tools/call", map[string]any{"name": "one"})
		assert.Equal(t, http.StatusOK, status, path)
		assert.Contains(t, body, `"untrusted":1`, path)
	}
	for path, want := range map[string]int{"/healthz": http.StatusTeapot, "/readyz": http.StatusOK, "/api/other": http.StatusTeapot} {
		assert.Equal(t, want, rig.Status(t, web.URL+path), path)
	}
}

type statusRecorder struct{ http.ResponseWriter }

type unwrappingRecorder struct{ http.ResponseWriter }

func (w unwrappingRecorder) Unwrap() http.ResponseWriter { return w.ResponseWriter }

type opaqueWriter struct{ inner http.ResponseWriter }

func (w opaqueWriter) Header() http.Header         { return w.inner.Header() }
func (w opaqueWriter) Write(p []byte) (int, error) { return w.inner.Write(p) }
func (w opaqueWriter) WriteHeader(status int)      { w.inner.WriteHeader(status) }

func TestBehindMiddlewareThatWrapsTheWriter(t *testing.T) {
	t.Parallel() // it mostly waits
	spec := reading("ask")
	spec.Confirm = "Go on?"
	behind := func(t *testing.T, wrap func(http.ResponseWriter) http.ResponseWriter) (*site, *mcp.CallToolResult) {
		s := serve(t, mcpkit.NewPack("", returning(spec, 1)))
		web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.ServeHTTP(wrap(w), r) }))
		web.Config.WriteTimeout = time.Second
		web.Start()
		t.Cleanup(web.Close)
		s.url = web.URL + "/mcp"
		return s, call(t, s.connect(t, withSessions, "user1", accepting(new(atomic.Int32), 1200*time.Millisecond)), "ask", "")
	}
	t.Run("embedded", func(t *testing.T) {
		s, result := behind(t, func(w http.ResponseWriter) http.ResponseWriter { return &statusRecorder{w} })
		assert.Contains(t, textOf(result), "could not be shown to the user")
		assert.Contains(t, s.log.String(), "Unwrap")
	})
	t.Run("with Unwrap", func(t *testing.T) {
		s, result := behind(t, func(w http.ResponseWriter) http.ResponseWriter { return unwrappingRecorder{w} })
		assert.Equal(t, "1", untrusted(t, result))
		assert.NotContains(t, s.log.String(), "Unwrap")
	})
	t.Run("hidden", func(t *testing.T) {
		s, result := behind(t, func(w http.ResponseWriter) http.ResponseWriter { return opaqueWriter{w} })
		assert.True(t, result.IsError)
		assert.Equal(t, 1, strings.Count(s.log.String(), "writer=mcpkit_test.opaqueWriter"))
	})
}

func TestTwoServersOnOneConnectionKeepTheirSessionsApart(t *testing.T) {
	mux, servers := http.NewServeMux(), map[string]*mcpkit.Server{}
	for _, name := range []string{"first", "second"} {
		server, err := mcpkit.New(testConfig(new(logBuffer)), mcpkit.NewPack("", returning(reading("one"), 1)))
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, server.Shutdown(context.Background())) })
		mux.Handle("/"+name+"/mcp", server)
		servers[name] = server
	}
	listener, _ := rig.Listen(t)
	rig.Run(t, listener, func(ctx context.Context, listener net.Listener, _ http.Handler) error {
		return servers["first"].Serve(ctx, listener, mux)
	})
	transport := &http.Transport{MaxConnsPerHost: 1}
	defer transport.CloseIdleConnections()

	c := rig.Client{T: t, URL: "http://" + listener.Addr().String() + "/first/mcp", HTTP: &http.Client{Transport: transport}, Era: rig.Sessions, Token: "alice"}
	c.Open()
	c.Request("ping", rig.Object{}).Send().Is(http.StatusOK)
	c.URL = strings.Replace(c.URL, "first", "second", 1)
	c.Request("ping", rig.Object{}).Send().Is(http.StatusNotFound)
}

func TestAStreamsResultDoesNotWaitForMiddleware(t *testing.T) {
	tool := mcpkit.NewTool(reading("slow"), func(ctx context.Context, call *mcpkit.Call, _ struct{}) (string, error) {
		call.Progress(1, 2, "")
		return fmt.Sprint(ctx), nil
	})
	server, err := mcpkit.New(testConfig(new(logBuffer)), mcpkit.NewPack("", tool))
	require.NoError(t, err)
	received := make(chan struct{})
	defer close(received)
	listener, endpoint := rig.Listen(t)
	rig.Run(t, listener, func(ctx context.Context, listener net.Listener, _ http.Handler) error {
		return server.Serve(ctx, listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			server.ServeHTTP(w, r)
			<-received
		}))
	})

	c := rig.Client{T: t, URL: endpoint, Era: rig.Stateless, Token: "alice", Capabilities: rig.Object{}}
	call := c.Request("tools/call", rig.Object{"name": "slow"}).Edit(`"_meta":{`, `"_meta":{"progressToken":1,`)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	response, err := http.DefaultClient.Do(call.Build(ctx, bytes.NewReader(call.Body)))
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, "text/event-stream", response.Header.Get("Content-Type"))
	lines := bufio.NewScanner(response.Body)
	for !strings.Contains(lines.Text(), `"result"`) {
		require.True(t, lines.Scan(), lines.Err())
	}
	assert.Contains(t, lines.Text(), "mcpkit.Context", "a context shows nothing of what it holds")
}
