package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mcpkit/mcpkit/internal/issuer"
)

const audience = "bench"

type bench struct {
	settings
	issuer *issuer.Issuer
	tokens []string
}

// A sample is one measurement.
type sample struct {
	cpu, p50, p99 time.Duration // the server's CPU time is for each call
	perSecond     float64
	peakBytes     int64
	heldBytes     int64 // what abandoned sessions have added
}

func (b *bench) token(i int) string {
	for len(b.tokens) <= i {
		b.tokens = append(b.tokens, b.issuer.Mint(issuer.Claims{
			"aud": audience, "sub": "user-" + strconv.Itoa(len(b.tokens)), "scope": "read", "org": "acme", "plan": "pro",
		}))
	}
	return b.tokens[i]
}

// A lane is a connection. do does the work once on it.
type lane struct {
	do        func() error
	close     func() error
	latencies []time.Duration
}

// turn is how long one server works before the next. A machine's speed drifts by
// a third within seconds, and short turns give each server the same share of that.
const turn = 20 * time.Millisecond

// A contender is a running server, with its load.
type contender struct {
	*process
	lanes   []*lane
	before  usage
	elapsed time.Duration
}

// measure runs one group's servers side by side.
func (b *bench) measure(group []trial) ([]sample, error) {
	var contenders []*contender
	defer func() {
		for _, c := range contenders {
			c.close()
		}
	}()
	for _, t := range group {
		c, err := b.start(t)
		if c != nil {
			contenders = append(contenders, c)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t.label(), err)
		}
	}
	turns, each, times, how := max(int(b.duration/turn), 1), turn, 1, ""
	if group[0].work.abandoned > 0 {
		turns, each, times, how = 5, 0, abandonedSessions/5/b.connections, collect
	}
	for _, c := range contenders {
		if err := c.begin(how); err != nil {
			return nil, err
		}
	}
	for range turns {
		for _, i := range rand.Perm(len(group)) {
			if err := contenders[i].run(each, times); err != nil {
				return nil, fmt.Errorf("%s: %w", group[i].label(), err)
			}
		}
	}
	samples := make([]sample, len(group))
	for i, c := range contenders {
		after, err := c.usage(how)
		if err != nil {
			return nil, err
		}
		samples[i] = c.sample(after)
	}
	return samples, nil
}

// start returns a warm contender. One that is not nil must be closed, even after an error.
func (b *bench) start(t trial) (*contender, error) {
	serverCores, loadCores := "0", "1"
	if t.callers > 0 {
		serverCores, loadCores = "0,1", "0,1"
	}
	if out, err := exec.Command("taskset", "-a", "-c", "-p", loadCores, strconv.Itoa(os.Getpid())).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("taskset: %w: %s", err, out)
	}
	program, spec := b.self, serverSpec{Server: t.server, Catalog: t.work.catalog, Issuer: b.issuer.URL(), Stdio: t.work.stdio}
	switch t.server {
	case kit:
		spec.Profile = b.profile
	case earlier:
		program, spec.Server = b.earlier, kit
	}
	server, err := startServer(program, spec, serverCores)
	if err != nil {
		return nil, err
	}
	c := &contender{process: server}
	for i := 0; i == 0 || i < b.connections && !t.work.stdio; i++ {
		l, err := b.open(server.addr, t, i)
		if err != nil {
			return c, err
		}
		c.lanes = append(c.lanes, l)
	}
	if t.work.catalog == limited {
		for range 2 * limitedBurst {
			_ = c.lanes[0].do() // these use up the burst, and are not refused yet
		}
	}
	if t.work.abandoned > 0 {
		return c, nil
	}
	return c, c.run(b.duration/4, 1)
}

// open returns the lane of that index. Its callers take turns on it. Each has
// greeted the server, which has so seen each token once.
func (b *bench) open(addr string, t trial, index int) (*lane, error) {
	w := t.work
	if w.confirms || w.stdio {
		o, err := connectOfficial(addr, b.token(0), t)
		return &lane{do: o.do, close: func() error { return o.session.Close() }}, err
	}
	c, err := dial(addr, t)
	if err != nil {
		return nil, err
	}
	var callers []caller
	count := max(t.callers, w.abandoned, 1)
	for i := index; i < max(count, b.connections) && err == nil; i += b.connections {
		from := caller{token: b.token(i % count)}
		if err = c.greet(&from); w.noToken {
			from.token = "not-a-token"
		}
		callers = append(callers, from)
	}
	next := 0
	return &lane{close: c.conn.Close, do: func() error {
		next++
		return c.do(w, &callers[next%len(callers)])
	}}, err
}

// begin forgets the warm-up.
func (c *contender) begin(how string) error {
	for _, l := range c.lanes {
		l.latencies = nil
	}
	held, heldErr := c.usage(how)
	before, err := c.usage("")
	before.HeldBytes = held.HeldBytes
	c.before, c.elapsed = before, 0
	return errors.Join(heldErr, err)
}

func (c *contender) run(duration time.Duration, times int) error {
	var group errgroup.Group
	start := time.Now()
	for _, l := range c.lanes {
		group.Go(func() error { return l.run(duration, times) })
	}
	err := group.Wait()
	c.elapsed += time.Since(start)
	return err
}

func (c *contender) sample(after usage) sample {
	var latencies []time.Duration
	for _, l := range c.lanes {
		latencies = append(latencies, l.latencies...)
	}
	slices.Sort(latencies)
	calls := len(latencies)
	return sample{
		cpu: (after.CPU - c.before.CPU) / time.Duration(calls), perSecond: float64(calls) / c.elapsed.Seconds(),
		p50: latencies[calls/2], p99: latencies[calls*99/100], peakBytes: after.PeakBytes, heldBytes: after.HeldBytes - c.before.HeldBytes,
	}
}

func (c *contender) close() {
	for _, l := range c.lanes {
		_ = l.close()
	}
	c.stop()
}

// run works for at least that long, and at least that many times.
func (l *lane) run(duration time.Duration, times int) error {
	times += len(l.latencies)
	for end := time.Now().Add(duration); ; {
		start := time.Now()
		if err := l.do(); err != nil {
			return err
		}
		if l.latencies = append(l.latencies, time.Since(start)); start.After(end) && len(l.latencies) >= times {
			return nil
		}
	}
}
