package transport

import (
	"bytes"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
)

// freeHeaderMemory is what each connection's headers may take uncounted.
const freeHeaderMemory = 8 << 10

// A connection is one of those that [connections] has accepted.
type connection struct {
	net.Conn
	all           *connections
	reads, writes deadline
	held          *wire.Buffer                  // see gather
	session       atomic.Pointer[openedSession] // of its last request that had one

	expendable atomic.Int64 // since when it has served no known caller, or zero
	used       atomic.Bool
	serving    atomic.Bool // its headers have been read
	read       int         // the memory of those read so far; only its reader uses this
	headers    int         // the part of that which counts; guarded by the mutex of all
}

// Read counts headers as they arrive. Thousands of short lines take many times
// their size once net/http has put them in a map.
func (c *connection) Read(p []byte) (int, error) {
	n, err := c.reads.use(c.Conn.SetReadDeadline, c.Conn.Read, p)
	if !c.serving.Load() {
		if c.read += headerByteMemory*n + headerLineMemory*bytes.Count(p[:n], []byte("\n")); c.read > freeHeaderMemory {
			c.all.charge(c, c.read-freeHeaderMemory)
		}
	}
	return n, err
}

func (c *connection) Write(p []byte) (int, error) {
	if c.held != nil && len(c.held.B) == 0 && len(p) <= httpBuffer {
		c.held.B = append(c.held.B, p...)
		return len(p), nil
	}
	return c.writes.use(c.Conn.SetWriteDeadline, c.send, p)
}

func (c *connection) send(p []byte) (int, error) {
	held := c.held
	if held == nil {
		return c.Conn.Write(p)
	}
	c.held = nil
	defer held.Free()
	n, err := (&net.Buffers{held.B, p}).WriteTo(c.Conn)
	return max(int(n)-len(held.B), 0), err
}

// httpBuffer is how much of an answer net/http writes before the rest.
const httpBuffer = 4 << 10

// gather sends the first two writes that write causes in one system call.
func (c *connection) gather(write func()) {
	c.held = wire.NewBuffer()
	defer func() {
		if c.held != nil && len(c.held.B) > 0 {
			if _, err := c.Write(nil); err != nil { // net/http takes those bytes as sent
				_ = c.Close()
			}
		}
		c.held = nil
	}()
	write()
}

// CloseWrite lets net/http deliver a refusal to a client that is still sending.
func (c *connection) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

func (c *connection) SetReadDeadline(t time.Time) error {
	return c.reads.set(t, c.Conn.SetReadDeadline)
}

func (c *connection) SetWriteDeadline(t time.Time) error {
	return c.writes.set(t, c.Conn.SetWriteDeadline)
}

func (c *connection) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// A deadline reaches the socket only for a read or a write. Each request sets
// about ten, of which two are used, and each would move a timer.
type deadline struct {
	mu    sync.Mutex
	at    time.Time
	users atomic.Int32
}

func (d *deadline) set(at time.Time, apply func(time.Time) error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.at = at; d.users.Load() == 0 {
		return nil
	}
	return apply(at)
}

// longAgo is later than the deadline with which net/http, after each request,
// ends a read of its own.
var longAgo = time.Unix(2, 0)

func (d *deadline) use(apply func(time.Time) error, transfer func([]byte) (int, error), p []byte) (int, error) {
	d.mu.Lock()
	if !d.at.IsZero() && d.at.Before(longAgo) {
		d.mu.Unlock()
		return 0, os.ErrDeadlineExceeded
	}
	d.users.Add(1)
	defer d.users.Add(-1)
	_ = apply(d.at) // the transfer fails too
	d.mu.Unlock()
	return transfer(p)
}
