package pipeline

import (
	"context"
	"sync"
	"time"

	"github.com/mcpkit/mcpkit/internal/ctxvalue"
	"github.com/mcpkit/mcpkit/mcpkit/internal/lazyctx"
)

// A countdown is a deadline that stands still while any question is open.
type countdown struct {
	ctx    *lazyctx.Context
	mu     sync.Mutex
	timer  *time.Timer // nil while the work is quick
	left   time.Duration
	since  time.Time
	paused int
}

func (c *countdown) start() {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer == nil {
		c.timer = time.AfterFunc(c.left-time.Since(c.since), func() { c.ctx.Cancel(errTimeout) })
	}
}

// stop comes after the end of the context, so that no question resumes the clock.
func (c *countdown) stop() {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer != nil {
		c.timer.Stop()
	}
}

// Pause stops the clock of a pausable deadline in ctx, until resume is called.
func Pause(ctx context.Context) (resume func()) {
	c, ok := ctxvalue.Lookup[*countdown](ctx)
	if !ok {
		return func() {}
	}
	c.start()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.paused++; c.paused == 1 {
		c.timer.Stop()
		c.left -= time.Since(c.since)
	}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.paused--; c.paused == 0 && ctx.Err() == nil {
			c.since = time.Now()
			c.timer.Reset(c.left)
		}
	}
}
