package hardening_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mcpkit/mcpkit/auth"
	"github.com/mcpkit/mcpkit/internal/rig"
	"github.com/mcpkit/mcpkit/mcpkit"
	"github.com/mcpkit/mcpkit/mcpkit/store"
	"github.com/mcpkit/mcpkit/ratelimit"
)

// masked requires that the answer has only a trace id, which finds the cause in the log.
func (s *site) masked(a *rig.Answer, cause string) {
	t := a.T
	t.Helper()
	assert.NotContains(t, a.Body, password)
	a.Contains(a.TraceID())
	assert.NotEmpty(t, s.log.line(a.TraceID(), cause), "%q is not in %s", cause, s.log)
}

func TestAHandlersFailureIsMasked(t *testing.T) {
	sites(t, eras, allRoutes, setup{}, func(t *testing.T, s *site) {
		c := s.connect("alice")
		for what, cause := range map[string]string{"panic": password, "fail": password, "upstream": password, "nil-error": "brokenError", "exit": "goroutine"} {
			s.masked(c.call("act", what).Send().Fails("do not retry with the same arguments"), cause)
		}
		assert.Contains(t, s.log.String(), "fixture_test.go", "a panic is logged with its stack")
		c.works()
	})
}

func TestAnErrorForTheModelKeepsItsCauseBack(t *testing.T) {
	sites(t, eras, allRoutes, setup{}, func(t *testing.T, s *site) {
		assert.NotContains(t, s.connect("alice").call("act", "missing").Send().Fails("no such note").Body, password)
		assert.Contains(t, s.log.String(), password)
	})
}

func TestWhateverTheModelIsNotShownIsLoggedWithTheToolAndTheCaller(t *testing.T) {
	sites(t, eras, allRoutes, setup{}, func(t *testing.T, s *site) {
		c := s.connect("alice")
		for what, shown := range map[string]string{
			"joined": "no such note", "wrapped": "no such note", "missing": "no such note",
			"joined-panic": "", "joined-scope": "", "fail": "", "panic": "",
		} {
			a := c.call("act", what).Send().Contains(shown)
			assert.False(t, a.OK(), what)
			assert.NotContains(t, a.Body, password, what)
			line := s.log.line(a.TraceID(), password)
			assert.Contains(t, line, `"caller":"test||alice"`, what)
			if s.isTool() {
				assert.Contains(t, line, `"tool":"act"`, what)
			}
		}
	})
}

type unencodable struct{ panics bool }

func (u unencodable) MarshalJSON() ([]byte, error) {
	if u.panics {
		panic(password)
	}
	return nil, errors.New(password)
}

func TestAResultThatCannotBeEncodedIsMasked(t *testing.T) {
	values := map[string]any{"panics": unencodable{true}, "fails": unencodable{}, "NaN": math.NaN()}
	causes := map[string]string{"panics": password, "fails": password, "NaN": "NaN"}
	across(t, eras, allRoutes, func(t *testing.T, w way) {
		with := only(mcpkit.Spec{}, func(_ context.Context, _ *mcpkit.Call, in input) (object, error) {
			return object{"v": values[in.What]}, nil
		})
		var what atomic.Value
		if w.route != direct {
			with = withMiddleware(func(_ context.Context, result mcp.Result) { result.SetMeta(object{"v": values[what.Load().(string)]}) })
		}
		c := start(t, w, with).connect("alice")
		for name, cause := range causes {
			what.Store(name)
			tool := "act"
			if w.route == direct {
				tool = "extra"
			}
			c.masked(c.call(tool, name).Send().Fails(), cause)
		}
	})
}

// withMiddleware adopts middleware that sees the result of each of the fixture's handlers.
func withMiddleware(after func(context.Context, mcp.Result)) setup {
	return setup{packs: []mcpkit.Pack{mcpkit.Adopt(nil, func(server *mcp.Server) {
		server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
				result, err := next(ctx, method, req)
				if method == "tools/call" || method == "resources/read" || method == "prompts/get" {
					after(ctx, result)
				}
				return result, err
			}
		})
	}, mcpkit.Policies{})}}
}

func TestAPanicInMiddlewareIsMasked(t *testing.T) {
	with := withMiddleware(func(context.Context, mcp.Result) { panic(password) })
	sites(t, eras, []route{adopted, resource, prompt}, with, func(_ *testing.T, s *site) {
		s.masked(s.connect("alice").call("act", "ok").Send().Fails(), password)
	})
}

func TestAVerifiersFailureIsMasked(t *testing.T) {
	verifier := auth.VerifierFunc(func(ctx context.Context, token string) (auth.Principal, error) {
		switch token {
		case "makes-it-panic":
			panic(password)
		case "makes-it-fail":
			return auth.Principal{}, errors.New(password)
		}
		return byName(ctx, token)
	})
	sites(t, eras, oneRoute, setup{Config: mcpkit.Config{Verifier: verifier}}, func(_ *testing.T, s *site) {
		c := s.connect("alice")
		for _, token := range []string{"makes-it-panic", "makes-it-fail"} {
			s.masked(c.as(token).call("act", "ok").Send().Is(http.StatusInternalServerError), password)
		}
		c.works()
	})
}

// A brokenStore fails whatever a call needs.
type brokenStore struct {
	store.Store
	fail func() error
}

func (b brokenStore) Take(context.Context, ratelimit.Charge) (ratelimit.Decision, error) {
	return ratelimit.Decision{}, b.fail()
}

func (b brokenStore) TakeInSession(context.Context, ratelimit.Charge, store.Session) (ratelimit.Decision, bool, error) {
	return ratelimit.Decision{}, false, b.fail()
}

func TestAStoresFailureIsMaskedAndLetsNothingThroughUncounted(t *testing.T) {
	across(t, eras, toolRoutes, func(t *testing.T, w way) {
		for _, fail := range []func() error{func() error { panic(password) }, func() error { return errors.New(password) }} {
			s := start(t, w, setup{Config: mcpkit.Config{Store: brokenStore{store.NewMemory(), fail}}})
			c := s.connect("alice")
			assert.NotContains(t, c.call("costly", "ok").Send().Fails("nothing was done").Body, password)
			assert.Zero(t, s.runs.Load())
			assert.Contains(t, s.log.String(), password)
			c.works()
		}
	})
}

// A forgetfulStore fails between a question and its answer.
type forgetfulStore struct{ store.Store }

func (forgetfulStore) TakeQuestion(context.Context, string, string) (bool, error) { panic(password) }

func TestAStoresFailureConfirmsNothing(t *testing.T) {
	across(t, eras, toolRoutes, func(t *testing.T, w way) {
		s := start(t, w, setup{Config: mcpkit.Config{Store: forgetfulStore{store.NewMemory()}}})
		assert.NotContains(t, s.connect("alice").ask("remove", "a").reply("accept").Fails("nothing was done").Body, password)
		assert.Zero(t, s.runs.Load())
	})
}

type panickingWriter struct{}

func (panickingWriter) Write([]byte) (int, error) { panic(password) }

// An observer passes outcomes on.
type observer func(mcpkit.Outcome)

func (observer) Watch(func() mcpkit.Stats)          {}
func (observer) DependencyFailed(mcpkit.Dependency) {}

func (o observer) Start(ctx context.Context, _ mcpkit.ObservedRequest) (context.Context, func(mcpkit.Outcome)) {
	return ctx, o
}

func TestABrokenObserverOrAuditLogDoesNotLoseAWritesAnswer(t *testing.T) {
	across(t, eras, oneRoute, func(t *testing.T, w way) {
		for name, config := range map[string]mcpkit.Config{
			"observer": {Observer: observer(func(mcpkit.Outcome) { panic(password) })},
			"audit":    {Audit: slog.New(slog.NewTextHandler(panickingWriter{}, nil))},
		} {
			t.Run(name, func(t *testing.T) {
				s := start(t, w, setup{Config: config})
				s.connect("alice").call("change", "ok").Send().Says(did("ok", "alice"))
				s.logsThePanic()
			})
		}
	})
}

type panickingBody struct{ io.ReadCloser }

func (panickingBody) Read([]byte) (int, error) { panic(password) }

// A panickingResponse fails at the first message of a stream.
type panickingResponse struct{ http.ResponseWriter }

func (w panickingResponse) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w panickingResponse) Write(p []byte) (int, error) {
	if strings.Contains(string(p), "event:") {
		panic(password)
	}
	return w.ResponseWriter.Write(p)
}

func behind(middleware func(http.ResponseWriter, *http.Request) (http.ResponseWriter, *http.Request)) setup {
	return setup{own: func(server *mcpkit.Server) *http.Server {
		return &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { server.ServeHTTP(middleware(w, r)) })}
	}}
}

func TestAPanicInTheHTTPLayerIsA500(t *testing.T) {
	with := behind(func(w http.ResponseWriter, r *http.Request) (http.ResponseWriter, *http.Request) {
		if r = r.Clone(r.Context()); r.Header.Get("X-Break") != "" {
			r.Body = panickingBody{r.Body}
		}
		return w, r
	})
	sites(t, eras, oneRoute, with, func(_ *testing.T, s *site) {
		c := s.connect("alice")
		s.masked(c.call("act", "ok").With("X-Break", "yes").Send().Is(http.StatusInternalServerError).Rejected(jsonrpc.CodeInternalError), password)
		c.works()
	})
}

func TestAPanicInTheHTTPLayerEndsAStreamCleanly(t *testing.T) {
	with := behind(func(w http.ResponseWriter, r *http.Request) (http.ResponseWriter, *http.Request) {
		return panickingResponse{w}, r
	})
	with.Limits.KeepAlive = brief
	sites(t, eras, oneRoute, with, func(t *testing.T, s *site) {
		c := s.client("alice")
		if s.era == session {
			c.Session = c.Initialize("test").With("Accept", "application/json").Send().Header.Get("Mcp-Session-Id")
		}
		f := c.busy("act", "wait")
		require.Equal(t, http.StatusOK, rig.Receive(t, f.Opened))
		s.release()
		assert.Empty(t, f.Wait().Body)
		assert.Contains(t, s.log.String(), password)
	})
}
