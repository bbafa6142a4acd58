// Bench measures mcpkit, with every guard on, beside unguarded Go peers. It
// runs on Linux with at least two cores, and needs taskset.
//
//	go run -C internal/bench .
//
// Each server is this same program, started again in a process of its own.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/mcpkit/mcpkit/internal/issuer"
)

type settings struct {
	rounds, connections, callers int
	duration                     time.Duration
	only, servers                *regexp.Regexp
	profile, self, earlier       string
}

func main() {
	run := measureAll
	if os.Getenv(serverEnv) != "" {
		run = serve
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func measureAll() (err error) {
	var s settings
	flag.IntVar(&s.rounds, "rounds", 5, "interleaved rounds, of which the median counts")
	flag.DurationVar(&s.duration, "duration", 500*time.Millisecond, "length of one measurement")
	flag.IntVar(&s.connections, "connections", 8, "connections, each with one request at a time")
	flag.IntVar(&s.callers, "callers", 10_000, "distinct callers in the many-callers runs")
	flag.StringVar(&s.profile, "cpuprofile", "", "write the last mcpkit server's CPU profile to this file")
	flag.StringVar(&s.earlier, "earlier", "", "compare mcpkit with this `program`, which is the benchmark as an earlier commit builds it")
	only := flag.String("work", "", "measure only the work whose `pattern` of \"name, era\" matches")
	servers := flag.String("servers", "", "measure only the servers whose name matches this `pattern`")
	flag.Parse()
	if s.only, err = regexp.Compile(*only); err != nil {
		return err
	}
	if s.servers, err = regexp.Compile(*servers); err != nil {
		return err
	}

	if s.self, err = os.Executable(); err != nil {
		return err
	}
	tokens, err := issuer.Start()
	if err != nil {
		return err
	}
	defer tokens.Close()
	b := &bench{settings: s, issuer: tokens}
	results := results{}
	groups := b.plan()
	for round := range s.rounds {
		fmt.Fprintf(os.Stderr, "round %d of %d\n", round+1, s.rounds)
		for _, group := range groups {
			samples, err := b.measure(group)
			if err != nil {
				return fmt.Errorf("%s, %s: %w", group[0].work.name, group[0].era, err)
			}
			for i, t := range group {
				results[t] = append(results[t], samples[i])
			}
		}
	}
	return results.print(os.Stdout, slices.Concat(groups...))
}

// A trial is one kind of work on one server.
type trial struct {
	work   *work
	era    era
	server string
	// callers is set for the runs on two cores.
	callers int
}

func (t trial) label() string {
	if t.callers > 0 {
		return fmt.Sprintf("%s, two cores, %d calling", t.server, t.callers)
	}
	return t.server
}

// plan groups the trials that are compared with each other.
func (b *bench) plan() (groups [][]trial) {
	add := func(group []trial) {
		if group = slices.DeleteFunc(group, func(t trial) bool { return !b.servers.MatchString(t.label()) }); len(group) > 0 {
			groups = append(groups, group)
		}
	}
	for _, w := range allWork() {
		for _, e := range []era{stateless, session} {
			if w.abandoned > 0 && e == stateless || !b.only.MatchString(w.name+", "+string(e)) {
				continue
			}
			if b.earlier != "" {
				add([]trial{{w, e, kit, 0}, {w, e, earlier, 0}})
				continue
			}
			var group []trial
			for _, server := range w.servers {
				group = append(group, trial{w, e, server, 0})
			}
			if add(group); w.manyCallers {
				add([]trial{{w, e, kit, 1}, {w, e, kit, b.callers}})
			}
		}
	}
	return groups
}
