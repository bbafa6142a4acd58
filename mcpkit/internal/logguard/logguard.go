// Package logguard keeps a log that blocks, such as a pipe that nobody reads,
// from holding requests up.
package logguard

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/mcpkit/internal/worker"
)

const (
	// A record's writer waits until the log has taken nothing for some ticks in a
	// row, or for maxTicks. One long wait could mean only that the process was busy.
	tick                  = 250 * time.Millisecond
	silentTicks, maxTicks = 8, 60
	// maxLate bounds the records that wait for a stalled log.
	maxLate = 1024
)

// A Guard watches one log. Its zero value is ready for use.
type Guard struct {
	late    atomic.Int64 // records that are still being written, and that nobody waits for
	dropped atomic.Int64
	written atomic.Int64
	workers worker.Pool
	entries sync.Pool
}

// Close ends the idle goroutines. The loggers still work.
func (g *Guard) Close() { g.workers.Close() }

// Stalled reports whether the log has stopped taking records.
func (g *Guard) Stalled() bool { return g.late.Load() > 0 }

// Lossy returns a logger that drops records once a stalled log has many
// waiting, and says how many when the log is back.
func (g *Guard) Lossy(log *slog.Logger) *slog.Logger {
	return slog.New(handler{log.Handler(), g, true})
}

// Lossless returns a logger that drops nothing. Its user must stop making
// records while the log is [Guard.Stalled].
func (g *Guard) Lossless(log *slog.Logger) *slog.Logger {
	return slog.New(handler{log.Handler(), g, false})
}

type handler struct {
	slog.Handler
	guard *Guard
	lossy bool
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs), h.guard, h.lossy}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.guard, h.lossy}
}

// An entry is a record on its way. Entries are recycled, since every call has one.
type entry struct {
	handler handler
	ctx     context.Context
	record  slog.Record
	settled atomic.Bool // by whichever side is first
	err     error
	written *worker.Latch
	run     func()
}

func (g *Guard) newEntry() *entry {
	e, ok := g.entries.Get().(*entry)
	if !ok {
		e = &entry{written: worker.NewLatch()}
		e.run = func() {
			e.err = e.handler.write(e.ctx, e.record)
			if g.written.Add(1); e.settled.CompareAndSwap(false, true) {
				e.written.Open()
			} else if g.late.Add(-1) == 0 {
				e.handler.reportDropped(e.ctx)
			}
		}
	}
	return e
}

// Handle returns once the record is written, unless the log stalls.
func (h handler) Handle(ctx context.Context, record slog.Record) error {
	g := h.guard
	if h.lossy && g.late.Load() >= maxLate {
		g.dropped.Add(1)
		return nil
	}
	e := g.newEntry()
	e.handler, e.ctx, e.record = h, ctx, record.Clone()
	e.settled.Store(false)
	g.workers.Go(e.run)
	seen := g.written.Load()
	for ticks, silent := 0, 0; !g.Stalled() && ticks < maxTicks && silent < silentTicks; ticks++ {
		if e.written.Wait(tick) {
			err := e.err
			e.ctx, e.record = nil, slog.Record{}
			g.entries.Put(e)
			return err
		}
		if written := g.written.Load(); written == seen {
			silent++
		} else {
			seen, silent = written, 0
		}
	}
	if g.late.Add(1); !e.settled.CompareAndSwap(false, true) {
		g.late.Add(-1)
	}
	return nil
}

func (h handler) write(ctx context.Context, record slog.Record) error {
	return errboundary.Catch(func() error { return h.Handler.Handle(ctx, record) })
}

func (h handler) reportDropped(ctx context.Context) {
	if dropped := h.guard.dropped.Swap(0); dropped > 0 {
		record := slog.NewRecord(time.Now(), slog.LevelError, "the log was blocked, so records other than audit records were dropped", 0)
		record.AddAttrs(slog.Int64("dropped", dropped))
		_ = h.write(ctx, record) // there is nowhere else to say so
	}
}
