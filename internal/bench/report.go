package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"
)

type results map[trial][]sample

func median[S any, T cmp.Ordered](samples []S, of func(S) T) T {
	var values []T
	for _, s := range samples {
		values = append(values, of(s))
	}
	slices.Sort(values)
	return values[len(values)/2]
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// cpu is in microseconds.
func (r results) cpu(t trial) float64 {
	return micros(median(r[t], func(s sample) time.Duration { return s.cpu }))
}

// baseline is what an mcpkit trial is compared with: an earlier build, the faster
// bare peer, the same work from one caller, or for what only mcpkit does a plain call.
func (r results) baseline(t trial, trials []trial) (found trial, ok bool) {
	for _, other := range trials {
		var comparable bool
		switch {
		case other.server == earlier && other.work == t.work && other.era == t.era:
			return other, true
		case t.callers > 0:
			comparable = other.work == t.work && other.callers == 1 && t.callers > 1
		case len(t.work.servers) == 1:
			comparable = other.work.name == oneRow && other.server == kit && other.callers == 0
		default:
			comparable = other.work == t.work && (other.server == sdk || other.server == mcpGo)
		}
		if comparable && other.era == t.era && (!ok || r.cpu(other) < r.cpu(found)) {
			found, ok = other, true
		}
	}
	return found, ok
}

// ratio is the median of each round's own ratio, since a machine's speed drifts between rounds.
func (r results) ratio(of, to trial) float64 {
	var ratios []float64
	for round, s := range r[of] {
		ratios = append(ratios, float64(s.cpu)/float64(r[to][round].cpu))
	}
	return median(ratios, func(ratio float64) float64 { return ratio })
}

// print writes the medians as a Markdown table.
func (r results) print(w io.Writer, trials []trial) error {
	out := bufio.NewWriter(w)
	fmt.Fprintln(out, "| Work | Era | Server | CPU µs/call | Calls/s | p50 µs | p99 µs | Peak MiB | Less CPU than |")
	fmt.Fprintln(out, "|---|---|---|--:|--:|--:|--:|--:|---|")
	for _, t := range trials {
		var ratio string
		if other, ok := r.baseline(t, trials); t.server == kit && ok {
			ratio = fmt.Sprintf("%.2fx %s", r.ratio(other, t), other.label())
		}
		memory := fmt.Sprint(median(r[t], func(s sample) int64 { return s.peakBytes >> 20 }))
		if t.work.abandoned > 0 {
			memory += fmt.Sprintf(" (%.1f held)", median(r[t], func(s sample) float64 { return float64(s.heldBytes) / (1 << 20) }))
		}
		fmt.Fprintf(out, "| %s | %s | %s | %.1f | %.0f | %.0f | %.0f | %s | %s |\n", t.work.name, t.era, t.label(), r.cpu(t),
			median(r[t], func(s sample) float64 { return s.perSecond }),
			median(r[t], func(s sample) float64 { return micros(s.p50) }),
			median(r[t], func(s sample) float64 { return micros(s.p99) }),
			memory, ratio)
	}
	return out.Flush()
}
