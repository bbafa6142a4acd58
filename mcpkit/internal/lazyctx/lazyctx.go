// Package lazyctx has a context that costs next to nothing until something waits
// for it. Only then does it make the standard context that it stands for, whose
// channels, map and timer take a kilobyte for each call.
package lazyctx

import (
	"cmp"
	"context"
	"sync"
	"time"
)

// A Context acts as that of [context.WithCancelCause] or, if Until is set, as
// that of [context.WithDeadlineCause]. It must not be copied.
type Context struct {
	Parent context.Context
	// Until takes effect once Done has been called, which its setter must do in time.
	Until time.Time
	Late  error // the cause once Until has passed

	mu       sync.Mutex // held by the callers of idle and made
	early    error      // the cause of a Cancel that came first
	standard context.Context
	cancel   context.CancelCauseFunc
}

// Cancel ends c. One that has a deadline takes no cause but nil.
func (c *Context) Cancel(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.standard == nil && c.early != nil:
	case c.idle():
		c.early = cmp.Or(cause, context.Canceled)
	default: // an earlier end keeps its own cause
		c.made()
		c.cancel(cause)
	}
}

// idle reports that c has not ended, and that nothing waits for it.
func (c *Context) idle() bool {
	return c.standard == nil && c.early == nil && c.Parent.Err() == nil
}

// made returns the standard context.
func (c *Context) made() context.Context {
	switch {
	case c.standard != nil:
	case c.early != nil:
		c.standard, c.cancel = context.WithCancelCause(context.WithoutCancel(c.Parent))
		c.cancel(c.early)
	case c.Until.IsZero():
		c.standard, c.cancel = context.WithCancelCause(c.Parent)
	default:
		standard, cancel := context.WithDeadlineCause(c.Parent, c.Until, c.Late)
		c.standard, c.cancel = standard, func(error) { cancel() }
	}
	return c.standard
}

// Done implements [context.Context].
func (c *Context) Done() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.made().Done()
}

// Err implements [context.Context].
func (c *Context) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.idle() {
		return nil
	}
	return c.made().Err()
}

// Deadline implements [context.Context].
func (c *Context) Deadline() (time.Time, bool) {
	if deadline, ok := c.Parent.Deadline(); c.Until.IsZero() || ok && deadline.Before(c.Until) {
		return deadline, ok
	}
	return c.Until, true
}

// Value implements [context.Context]. Package context finds a cause, and links a
// child, through it, but only after Err or Done has made the standard context.
func (c *Context) Value(key any) any {
	c.mu.Lock()
	ctx := c.standard
	c.mu.Unlock()
	if ctx == nil {
		ctx = c.Parent
	}
	return ctx.Value(key)
}

// String keeps package fmt from reading the fields, which would be a data race.
func (c *Context) String() string { return "mcpkit.Context" }
