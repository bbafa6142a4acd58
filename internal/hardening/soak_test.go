package hardening_test

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/mcpkit/mcpkit/internal/rig"
	"github.com/mcpkit/mcpkit/internal/testtools"
	"github.com/mcpkit/mcpkit/mcpkit"
	"github.com/mcpkit/mcpkit/ratelimit"
)

// These tests measure the whole process, so none of them runs beside another test.

// scaled shrinks a count outside a full run.
func scaled(n int) int {
	if !testtools.FullRun() {
		return n / 20
	}
	return n
}

// underLoad is a setup whose log is written, and kept nowhere.
func underLoad(limits mcpkit.Limits) setup {
	return setup{Config: mcpkit.Config{Limits: limits, Logger: slog.New(slog.NewJSONHandler(io.Discard, nil))}}
}

// abandon opens n sessions and never uses them. Its requests are pipelined,
// which costs the test far less than a client would.
func (s *site) abandon(k *rig.Socket, token string, n int) {
	t := s.t
	r := s.client(token).Initialize("abandoning")
	k.Send(strings.Repeat(r.Head(len(r.Body))+string(r.Body), n))
	for range n {
		response, err := http.ReadResponse(k.Reader, nil)
		require.NoError(t, err)
		if response.Header.Get("Mcp-Session-Id") == "" {
			require.FailNow(t, "no session was opened", response.Status)
		}
		require.NoError(t, response.Body.Close())
	}
}

func TestAbandonedSessionsCostNoMemory(t *testing.T) {
	s := start(t, way{session, direct}, underLoad(mcpkit.Limits{}))
	first, k := s.connect("first"), s.dial("")
	before, sessions := baseline(), scaled(100_000)
	for i := range sessions / 50 { // 50 are within a caller's default burst
		s.abandon(k, fmt.Sprint("caller-", i), 50)
	}
	grown := heap() - before
	t.Logf("%d abandoned sessions added %d KiB of heap", sessions, grown>>10)
	assert.Less(t, grown, int64(16<<20)*int64(sessions)/100_000)
	assert.Zero(t, s.Stats().LiveSessions)
	first.works()
}

// visit is one caller's mix of good calls, failures, disconnects and floods.
func visit(s *site, i int) error {
	name := fmt.Sprint("caller-", i)
	view := *s
	view.way = way{eras[i%2], []route{direct, direct, resource, prompt, direct}[i%5]}
	c := view.client(name)
	c.Capabilities["elicitation"] = object{}
	if c.era == session {
		c.Session = (<-c.Initialize(name).Start().Done).Header.Get("Mcp-Session-Id")
	}
	if i%3 == 0 {
		stream := c.Listening("act://do/" + name).Start()
		defer stream.HangUp()
	}
	dropped := c.call("act", "wait").Start()
	defer dropped.HangUp()

	expect := func(r *rig.Draft, words string) error {
		a := <-r.Start().Done
		if a.Err != nil || string(a.ID) != fmt.Sprint(r.ID) || !strings.Contains(a.Text(), words) {
			return fmt.Errorf("%s wanted %q for request %d, and got %d %s (%w)", name, words, r.ID, a.Status, a.Body, a.Err)
		}
		return nil
	}
	var calls errgroup.Group
	for n := range 3 {
		what := fmt.Sprint(name, "-", n)
		calls.Go(func() error { return expect(c.call("act", what), did(what, name)) })
	}
	calls.Go(func() error { return expect(c.call("act", []string{"panic", "fail", "exit"}[i%3]), "Internal error") })
	calls.Go(func() error { return expect(c.call("guarded", "ok"), "insufficient scope") })
	if err := calls.Wait(); err != nil || i%100 > 1 {
		return err
	}
	for range 1000 {
		if a := <-c.call("act", name).Start().Done; a.Status == http.StatusTooManyRequests {
			return nil
		} else if a.OK() && !strings.Contains(a.Text(), did(name, name)) {
			return fmt.Errorf("%s got %s", name, a.Body)
		}
	}
	return fmt.Errorf("%s flooded, and was never refused", name)
}

func TestSoak(t *testing.T) {
	with := underLoad(mcpkit.Limits{Rate: ratelimit.Rate{Burst: 130, PerSecond: 1}, SessionIdle: moment, Timeout: time.Hour})
	with.subscriptions = true
	s := start(t, way{session, direct}, with)
	// Each caller visits, and abandons 100 sessions while the next ones visit.
	run := func(from, callers int) {
		k := s.dial("")
		var visits errgroup.Group
		visits.SetLimit(16)
		for i := from; i < from+callers; i++ {
			s.abandon(k, fmt.Sprint("caller-", i), 100)
			visits.Go(func() error { return visit(s, i) })
		}
		require.NoError(t, visits.Wait())
		require.NoError(t, k.Close())
		s.holdsNothing()
		s.http.CloseIdleConnections()
	}
	idle, goroutines := goleak.IgnoreCurrent(), runtime.NumGoroutine()
	settle := func() {
		for end := time.Now().Add(patience); goleak.Find(idle, serving) != nil && time.Now().Before(end); {
			s.http.CloseIdleConnections()
		}
		require.NoError(t, goleak.Find(idle, serving))
	}
	// This fills what is built on first use. A name is also a token, so a longer one would be masked in results.
	run(4000, 10)
	settle()
	before, callers := baseline(), scaled(1000)

	run(0, callers)
	settle()
	after := heap()
	t.Logf("%d callers, %d abandoned sessions, %d disconnects during a handler: heap %d to %d KiB, goroutines %d to %d",
		callers, 100*callers, s.cancelled.Load(), before>>10, after>>10, goroutines, runtime.NumGoroutine())
	assert.Less(t, after-before, int64(1<<20))
	assert.Greater(t, s.cancelled.Load(), int64(callers/2))
}

// serving is the goroutine that accepts connections, which may start after the test has counted.
var serving = goleak.IgnoreAnyFunction("net/http.(*Server).Serve")

// politeP99 times calls made one at a time. To stay within the default burst,
// it takes a new name for every 50.
func politeP99(s *site, name string) time.Duration {
	k, times := s.dial(""), make([]time.Duration, scaled(2000))
	for i := range times {
		c := s.connect(fmt.Sprint(name, i/50))
		r := c.call("act", "ok")
		text := r.Head(len(r.Body)) + string(r.Body)
		time.Sleep(time.Millisecond)
		began := time.Now()
		k.Send(text)
		a := k.Answer()
		times[i] = time.Since(began)
		a.Says(did("ok", c.Token))
	}
	slices.Sort(times)
	return times[len(times)*99/100]
}

func TestAPoliteCallerSeesNoErrorsDuringAFlood(t *testing.T) {
	const connections, mostPerConnection = 16, 200_000
	s := start(t, way{stateless, direct}, underLoad(mcpkit.Limits{}))
	quiet := politeP99(s, "before-")

	var (
		flood         sync.WaitGroup
		sent, refused atomic.Int64
		over          atomic.Bool
	)
	defer flood.Wait()
	defer over.Store(true)
	r, began := s.connect("flooder").call("act", "ok"), time.Now()
	for range connections {
		flood.Go(func() {
			for n := 0; n < mostPerConnection && !over.Load() && time.Since(began) < 2*time.Minute; n++ {
				response, err := s.http.Do(r.Build(t.Context(), bytes.NewReader(r.Body)))
				if !assert.NoError(t, err) {
					return
				}
				_, _ = io.Copy(io.Discard, response.Body)
				_ = response.Body.Close()
				if sent.Add(1); response.StatusCode == http.StatusTooManyRequests {
					refused.Add(1)
				}
			}
		})
	}
	rig.Eventually(t, "the flooder is refused", func() bool { return refused.Load() > 0 })
	flooded := politeP99(s, "during-")
	t.Logf("polite p99: %v alone, %v beside a flood of %.0f calls a second, of which %d of %d got 429",
		quiet, flooded, float64(sent.Load())/time.Since(began).Seconds(), refused.Load(), sent.Load())
}
