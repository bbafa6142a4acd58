package listener

import (
	"bytes"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
)

// A Conn is a connection that a [Listener] has accepted.
type Conn struct {
	net.Conn
	// Memo is what one request leaves for the next.
	Memo atomic.Value

	all           *Listener
	reads, writes deadline
	held          *wire.Buffer // see Gather

	expendable atomic.Int64 // since when it has served no known caller, or zero
	used       atomic.Bool
	serving    atomic.Bool // its headers have been read
	read       int         // the memory of those read so far; only its reader uses this
	headers    int         // the part of that which counts; guarded by the mutex of all
}

// Alone reports whether net/http ends an answer on c, which may be nil, as soon
// as mcpkit's handler returns.
func (c *Conn) Alone() bool { return c != nil && c.all.Alone }

// SetExpendable says whether c, which may be nil, can be closed to make room. It
// can until its caller is known, whatever route it asks for.
func (c *Conn) SetExpendable(expendable bool) {
	switch {
	case c == nil:
	case expendable:
		c.expendable.Store(c.all.now())
	default:
		c.expendable.Store(0)
	}
}

// Read counts headers as they arrive. Thousands of short lines take many times
// their size once net/http has put them in a map.
func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.reads.use(c.Conn.SetReadDeadline, c.Conn.Read, p)
	if !c.serving.Load() {
		if c.read += headerByteMemory*n + headerLineMemory*bytes.Count(p[:n], []byte("\n")); c.read > freeHeaderMemory {
			c.all.charge(c, c.read-freeHeaderMemory)
		}
	}
	return n, err
}

func (c *Conn) Write(p []byte) (int, error) {
	if c.held != nil && len(c.held.B) == 0 && len(p) <= HTTPBuffer {
		c.held.B = append(c.held.B, p...)
		return len(p), nil
	}
	return c.writes.use(c.Conn.SetWriteDeadline, c.send, p)
}

func (c *Conn) send(p []byte) (int, error) {
	held := c.held
	if held == nil {
		return c.Conn.Write(p)
	}
	c.held = nil
	defer held.Free()
	n, err := (&net.Buffers{held.B, p}).WriteTo(c.Conn)
	return max(int(n)-len(held.B), 0), err
}

// HTTPBuffer is how much of an answer net/http writes before the rest.
const HTTPBuffer = 4 << 10

// Gather sends the first two writes that write causes in one system call.
func (c *Conn) Gather(write func()) {
	if _, socket := c.Conn.(*net.TCPConn); socket { // writev would go around the Write of a type that embeds one
		c.held = wire.NewBuffer()
	}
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
func (c *Conn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

// SetReadDeadline implements [net.Conn].
func (c *Conn) SetReadDeadline(t time.Time) error {
	return c.reads.set(t, c.Conn.SetReadDeadline)
}

// SetWriteDeadline implements [net.Conn].
func (c *Conn) SetWriteDeadline(t time.Time) error {
	return c.writes.set(t, c.Conn.SetWriteDeadline)
}

// SetDeadline implements [net.Conn].
func (c *Conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}
