package hardening_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mcpkit/mcpkit/internal/rig"
	"github.com/mcpkit/mcpkit/mcpkit"
)

func TestATimeoutIsAnsweredWhileTheHandlerKeepsItsSlot(t *testing.T) {
	bothProtocols(t, eras, allRoutes, limited(mcpkit.Limits{Timeout: moment, CallsPerCaller: 1}), func(t *testing.T, s *site) {
		c := s.connect("alice")
		s.holdsCalls(0)
		assert.NotContains(t, c.call("act", "stuck").Send().Fails("timed out").Text(), "may have happened")
		time.Sleep(brief)
		c.call("act", "ok").Send().TurnedAway()
		assert.Equal(t, int64(1), s.runs.Load())
		s.release()
		s.holdsCalls(0)
		c.works()
	})
}

func TestAWritesTimeoutSaysThatTheChangeMayHaveHappened(t *testing.T) {
	sites(t, eras, toolRoutes, limited(mcpkit.Limits{Timeout: moment}), func(_ *testing.T, s *site) {
		c := s.connect("alice")
		deaf, attentive := c.call("change", "stuck").Start(), c.call("change", "wait").Start()
		deaf.Wait().Fails("timed out", "may have happened")
		attentive.Wait().Fails("timed out", "may have happened")
		s.wasCancelled()
	})
}

func TestALateHandlerSeesOnlyItsOwnArgumentsAndReachesNoOtherCaller(t *testing.T) {
	type late struct {
		What  string          `json:"what"`
		Extra json.RawMessage `json:"extra"`
	}
	across(t, eras, oneRoute, func(t *testing.T, w way) {
		goOn, seen := make(chan struct{}), make(chan string, 1)
		s := start(t, w, only(mcpkit.Spec{Timeout: moment}, func(_ context.Context, call *mcpkit.Call, in late) (string, error) {
			<-goOn
			call.Progress(1, 2, "late")
			seen <- in.What + string(in.Extra)
			panic(password)
		}))
		s.connect("alice").call("extra", "", arguments(`{"what":"mine","extra":{"also":"mine"}}`)).Send().Fails("timed out")
		bob := s.connect("bob")
		for range 20 {
			bob.padded(300).Send().Succeeded()
		}
		close(goOn)
		assert.Equal(t, `mine{"also":"mine"}`, rig.Receive(t, seen))
		s.holdsCalls(0)
		assert.Contains(t, s.log.String(), password, "a late panic is still logged")
		bob.works()
	})
}

// flooding has a tool that reports progress until it is cancelled.
func flooding() setup {
	with := only(mcpkit.Spec{Timeout: time.Hour}, func(ctx context.Context, call *mcpkit.Call, _ input) (string, error) {
		for done := 1.0; ctx.Err() == nil && done < 100_000; done++ {
			call.Progress(done, 0, hugeText()[:4000])
		}
		<-ctx.Done()
		return "", ctx.Err()
	})
	with.Limits.Write = moment
	return with
}

// A deafConn stops reading when it is told to.
type deafConn struct {
	net.Conn
	ctx  context.Context
	deaf *atomic.Bool
}

func (c deafConn) Read(p []byte) (int, error) {
	if c.deaf.Load() {
		<-c.ctx.Done()
		return 0, io.EOF
	}
	return c.Conn.Read(p)
}

// neverRead sends r, and takes nothing from its socket once the answer has begun.
func (s *site) neverRead(r *rig.Draft) {
	deaf := new(atomic.Bool)
	var config *tls.Config
	if s.tls != nil {
		config = s.tls.Clone()
	}
	transport := &http.Transport{
		TLSClientConfig: config, ForceAttemptHTTP2: true,
		HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 1 << 30, MaxReceiveBufferPerConnection: 1 << 30},
		DialContext: func(_ context.Context, network, addr string) (net.Conn, error) {
			conn, err := net.Dial(network, addr)
			if err == nil {
				s.t.Cleanup(func() { _ = conn.Close() })
				err = conn.(*net.TCPConn).SetReadBuffer(64 << 10)
			}
			return deafConn{conn, s.t.Context(), deaf}, err
		},
	}
	response, err := transport.RoundTrip(r.Build(s.t.Context(), bytes.NewReader(r.Body))) //nolint:bodyclose // the connection is closed
	require.NoError(s.t, err)
	require.Equal(s.t, http.StatusOK, response.StatusCode)
	deaf.Store(true)
}

func (c *client) withProgress(name string) *rig.Draft {
	r := c.call(name, "ok")
	if c.era == stateless {
		return r.Edit(`"_meta":{`, `"_meta":{"progressToken":1,`)
	}
	return r.Edit(`"params":{`, `"params":{"_meta":{"progressToken":1},`)
}

func TestAClientThatStopsReadingItsSocketLosesItsStream(t *testing.T) {
	bothProtocols(t, eras, oneRoute, flooding(), func(_ *testing.T, s *site) {
		s.neverRead(s.connect("alice").withProgress("extra"))
		s.holdsCalls(0)
	})
}

func TestAClientThatNeverReadsAResultLosesItsSlot(t *testing.T) {
	// The result must be more than the socket's buffers, or HTTP/2's window, can take.
	with := limited(mcpkit.Limits{Write: moment, ResultBytes: 6 << 20, KeepAlive: time.Hour})
	bothProtocols(t, []string{stateless}, []route{direct, prompt}, with, func(t *testing.T, s *site) {
		r := s.connect("alice").call("act", "huge")
		if s.tls == nil {
			s.neverRead(r)
		} else {
			response, err := s.http.Do(r.Build(t.Context(), bytes.NewReader(r.Body)))
			require.NoError(t, err)
			defer response.Body.Close()
		}
		s.holdsCalls(0)
	})
}

// impatient is an operator's server whose own timeouts are shorter than a stream.
func impatient(server *mcpkit.Server) *http.Server {
	return &http.Server{Handler: server, ReadTimeout: moment, WriteTimeout: moment, IdleTimeout: time.Hour}
}

func TestDeadlinesSpareQuietStreamsAndSlowCalls(t *testing.T) {
	t.Parallel()
	for name, own := range map[string]func(*mcpkit.Server) *http.Server{"Serve": nil, "own server": impatient} {
		with := limited(mcpkit.Limits{Read: moment, Write: moment, KeepAlive: time.Hour})
		with.own, with.subscriptions = own, true
		t.Run(name, func(t *testing.T) {
			bothProtocols(t, eras, oneRoute, with, func(t *testing.T, s *site) {
				c := s.connect("alice")
				stream, slow := c.Listen("act://do/a"), c.busy("act", "wait")
				time.Sleep(moment + moment/2)
				s.ResourceUpdated(t.Context(), "act://do/a")
				assert.Equal(t, "act://do/a", stream.Next().Params.URI)
				s.release()
				slow.Wait().Says(did("wait", "alice"))
			})
		})
	}
}

func TestSlowHeadersLoseTheConnection(t *testing.T) {
	sites(t, []string{stateless}, oneRoute, limited(mcpkit.Limits{Read: brief}), func(t *testing.T, s *site) {
		_, err := io.ReadAll(s.dial("POST /mcp HTTP/1.1\r\nHost: localhost\r\n"))
		assert.NoError(t, err, "the server closes it")
	})
}

// A drip is a body that never ends, and never pauses for long.
type drip struct{ ctx context.Context }

func (d drip) Read(p []byte) (int, error) {
	time.Sleep(brief)
	return copy(p, " "), d.ctx.Err()
}

func TestASlowBodyIsRefused(t *testing.T) {
	with := limited(mcpkit.Limits{Read: moment})
	with.own = mounted
	bothProtocols(t, eras, oneRoute, with, func(t *testing.T, s *site) {
		c := s.connect("alice")
		c.call("act", "ok").Stream(drip{t.Context()}).Wait().Is(http.StatusRequestTimeout)
		s.holdsCalls(0)
		c.works()
	})
}

func TestAStalledBodyDoesNotHoldAConnectionThatWasRefused(t *testing.T) {
	with := limited(mcpkit.Limits{Read: brief})
	with.own = mounted
	sites(t, []string{stateless}, oneRoute, with, func(t *testing.T, s *site) {
		r := s.connect("alice").call("act", "ok").With("Authorization", "")
		said, err := io.ReadAll(s.dial(r.Head(1000) + "{"))
		assert.NoError(t, err, "the server closes it")
		assert.True(t, strings.HasPrefix(string(said), "HTTP/1.1 401"), "%s", said)
	})
}

func TestSlowCallsAndQuietStreamsGetKeepAlives(t *testing.T) {
	bothProtocols(t, eras, allRoutes, limited(mcpkit.Limits{KeepAlive: brief / 10}), func(t *testing.T, s *site) {
		c := s.connect("alice")
		slow, stream := c.busy("act", "wait"), c.Listen()
		rig.Eventually(t, "comments arrive", func() bool { return min(slow.Answer.Comments.Load(), stream.Answer.Comments.Load()) >= 3 })
		s.release()
		stream.HangUp()
		for _, a := range []*rig.Answer{slow.Wait().Says(did("wait", "alice")), rig.Receive(t, stream.Done)} {
			assert.Equal(t, "no", a.Header.Get("X-Accel-Buffering"))
			a.TraceID()
		}
	})
}

// Once a body has been read, net/http takes a read deadline that passes for a
// client that has gone.
func TestASlowCallIsAnsweredBehindMiddlewareThatHasReadTheBody(t *testing.T) {
	with := behind(func(w http.ResponseWriter, r *http.Request) (http.ResponseWriter, *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short body fails the call
		r.Body = io.NopCloser(bytes.NewReader(body))
		return w, r
	})
	with.Limits.Read = brief
	bothProtocols(t, eras, allRoutes, with, func(_ *testing.T, s *site) {
		c := s.connect("alice")
		f := c.busy("act", "wait")
		time.Sleep(3 * brief)
		s.release()
		f.Wait().Says(did("wait", "alice"))
		c.works()
	})
}
