// Package listener holds the connections of a server that runs its own
// http.Server. It bounds them before anyone is authenticated, and spares each
// request some work on its socket.
package listener

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpkit/mcpkit/internal/ctxvalue"
)

const (
	// Quiet is the silence after which no request is taken to be on its way.
	Quiet = 250 * time.Millisecond
	// MaxLinger bounds [Listener.Linger].
	MaxLinger = 2 * time.Second
)

// A Listener bounds its connections, and the memory of their headers. At a bound
// it closes the connection that is least likely to be a polite client's, so a
// flood cannot lock those out. An ordinary request does not take its mutex.
type Listener struct {
	net.Listener
	// Alone says that no handler stands around mcpkit's. It is set before the first Accept.
	Alone bool

	limit, headerLimit int
	start              time.Time    // the other times count from this, so zero is long enough ago
	arrived            atomic.Int64 // when the last one opened or sent a request

	mu      sync.Mutex
	open    map[net.Conn]*Conn
	victims []victim // oldest first
	headers int      // the memory of all headers that are being read or served
}

// A victim is a connection that can be closed, unless it has been used since.
type victim struct {
	*Conn
	since int64
}

// New returns a listener whose Track and Context must be given to its server.
func New(listener net.Listener, limit, headerLimit int) *Listener {
	return &Listener{Listener: listener, limit: limit, headerLimit: headerLimit, start: time.Now().Add(-Quiet), open: map[net.Conn]*Conn{}}
}

func (l *Listener) now() int64 { return int64(time.Since(l.start)) }

// Accept implements [net.Listener].
func (l *Listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		c := &Conn{Conn: conn, all: l}
		if _, socket := conn.(*net.TCPConn); !socket { // another kind may write while it reads, so it gets each deadline at once
			c.reads.users.Add(1)
			c.writes.users.Add(1)
		}
		if _, encrypted := conn.(*tls.Conn); !encrypted { // net/http must see that type
			conn = c
		}
		if l.add(conn, c) {
			return conn, nil
		}
		_ = conn.Close()
	}
}

func (l *Listener) add(key net.Conn, c *Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.open) >= l.limit && !l.evictOldest() {
		for _, other := range l.open {
			if since := other.expendable.Load(); since != 0 {
				l.victims = append(l.victims, victim{other, since})
			}
		}
		slices.SortFunc(l.victims, func(a, b victim) int { return cmp.Compare(a.since, b.since) })
		if !l.evictOldest() {
			return false
		}
	}
	l.open[key] = c
	c.expendable.Store(l.now())
	l.arrived.Store(l.now())
	return true
}

func (l *Listener) evictOldest() bool {
	for i, v := range l.victims {
		if v.expendable.CompareAndSwap(v.since, 0) {
			l.victims = l.victims[i+1:]
			l.evict(v.Conn)
			return true
		}
	}
	l.victims = nil
	return false
}

func (l *Listener) setHeaders(c *Conn, memory int) {
	l.headers, c.headers = l.headers-c.headers+memory, memory
}

func (l *Listener) forget(c *Conn) {
	c.expendable.Store(0)
	l.setHeaders(c, 0)
	delete(l.open, c)
	delete(l.open, c.Conn)
}

func (l *Listener) evict(c *Conn) {
	l.forget(c)
	go c.Close() // closing TLS may have to wait
}

// find returns nil for a TLS connection that has been evicted.
func (l *Listener) find(conn net.Conn) *Conn {
	if c, plain := conn.(*Conn); plain {
		return c
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.open[conn]
}

// Track follows net/http's view of a connection.
func (l *Listener) Track(conn net.Conn, state http.ConnState) {
	switch c := l.find(conn); {
	case c == nil, state == http.StateNew:
	case state == http.StateActive:
		now := l.now()
		l.arrived.Store(now)
		c.expendable.Store(now) // until its caller is known
		c.used.Store(true)
		c.serving.Store(true)
	case state == http.StateIdle:
		if c.read > freeHeaderMemory {
			l.charge(c, 0)
		}
		c.read = 0
		c.serving.Store(false)
		c.expendable.Store(l.now())
	default:
		l.mu.Lock()
		defer l.mu.Unlock()
		l.forget(c)
	}
}

func (l *Listener) charge(c *Conn, memory int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open[c] == nil {
		return
	}
	for l.setHeaders(c, memory); l.headers > l.headerLimit; {
		heaviest := c
		for _, other := range l.open {
			if other.headers > heaviest.headers {
				heaviest = other
			}
		}
		l.evict(heaviest)
	}
}

// Context lets [Of] find the connection of a request.
func (l *Listener) Context(ctx context.Context, conn net.Conn) context.Context {
	return ctxvalue.With(ctx, l.find(conn))
}

// Of returns nil for a request that no Listener has accepted.
func Of(r *http.Request) *Conn { return ctxvalue.Get[*Conn](r.Context()) }

// Linger keeps answering 503 while requests still arrive. A proxy can retry
// that elsewhere, but cannot tell a reset connection from a crash in mid-call.
func (l *Listener) Linger(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, MaxLinger)
	defer cancel()
	for ctx.Err() == nil {
		left := Quiet - time.Duration(l.now()-l.arrived.Load())
		if left <= 0 {
			return
		}
		select {
		case <-time.After(left):
		case <-ctx.Done():
		}
	}
}

// CloseSilent closes the spare connections that clients keep, which net/http
// would wait five seconds for.
func (l *Listener) CloseSilent() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.open {
		if !c.used.Load() {
			l.evict(c)
		}
	}
}
