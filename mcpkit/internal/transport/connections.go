package transport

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

// connections is a listener that bounds its connections, and the memory of their
// headers. At a bound it closes the connection that is least likely to be a
// polite client's, so a flood cannot lock those out. An ordinary request does
// not take its mutex.
type connections struct {
	net.Listener
	limit, headerLimit int
	start              time.Time    // the other times count from this
	arrived            atomic.Int64 // when the last one opened or sent a request

	mu      sync.Mutex
	open    map[net.Conn]*connection
	victims []victim // oldest first
	headers int      // the memory of all headers that are being read or served
}

// A victim is a connection that can be closed, unless it has been used since.
type victim struct {
	*connection
	since int64
}

func newConnections(listener net.Listener, limit, headerLimit int) *connections {
	return &connections{Listener: listener, limit: limit, headerLimit: headerLimit, start: time.Now(), open: map[net.Conn]*connection{}}
}

func (cs *connections) now() int64 { return int64(time.Since(cs.start)) + 1 }

func (cs *connections) Accept() (net.Conn, error) {
	for {
		conn, err := cs.Listener.Accept()
		if err != nil {
			return nil, err
		}
		c := &connection{Conn: conn, all: cs}
		if _, encrypted := conn.(*tls.Conn); !encrypted { // net/http must see that type
			conn = c
		}
		if cs.add(conn, c) {
			return conn, nil
		}
		_ = conn.Close()
	}
}

func (cs *connections) add(key net.Conn, c *connection) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if len(cs.open) >= cs.limit && !cs.evictOldest() {
		for _, other := range cs.open {
			if since := other.expendable.Load(); since != 0 {
				cs.victims = append(cs.victims, victim{other, since})
			}
		}
		slices.SortFunc(cs.victims, func(a, b victim) int { return cmp.Compare(a.since, b.since) })
		if !cs.evictOldest() {
			return false
		}
	}
	cs.open[key] = c
	c.expendable.Store(cs.now())
	cs.arrived.Store(cs.now())
	return true
}

func (cs *connections) evictOldest() bool {
	for i, v := range cs.victims {
		if v.expendable.CompareAndSwap(v.since, 0) {
			cs.victims = cs.victims[i+1:]
			cs.evict(v.connection)
			return true
		}
	}
	cs.victims = nil
	return false
}

func (cs *connections) setHeaders(c *connection, memory int) {
	cs.headers, c.headers = cs.headers-c.headers+memory, memory
}

func (cs *connections) forget(c *connection) {
	c.expendable.Store(0)
	cs.setHeaders(c, 0)
	delete(cs.open, c)
	delete(cs.open, c.Conn)
}

func (cs *connections) evict(c *connection) {
	cs.forget(c)
	go c.Close() // closing TLS may have to wait
}

// find returns nil for a TLS connection that has been evicted.
func (cs *connections) find(conn net.Conn) *connection {
	if c, plain := conn.(*connection); plain {
		return c
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.open[conn]
}

// track follows net/http's view of a connection.
func (cs *connections) track(conn net.Conn, state http.ConnState) {
	switch c := cs.find(conn); {
	case c == nil, state == http.StateNew:
	case state == http.StateActive:
		now := cs.now()
		cs.arrived.Store(now)
		c.expendable.Store(now) // until its caller is known
		c.used.Store(true)
		c.serving.Store(true)
	case state == http.StateIdle:
		if c.read > freeHeaderMemory {
			cs.charge(c, 0)
		}
		c.read = 0
		c.serving.Store(false)
		c.expendable.Store(cs.now())
	default:
		cs.mu.Lock()
		defer cs.mu.Unlock()
		cs.forget(c)
	}
}

func (cs *connections) charge(c *connection, memory int) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.open[c] == nil {
		return
	}
	for cs.setHeaders(c, memory); cs.headers > cs.headerLimit; {
		heaviest := c
		for _, other := range cs.open {
			if other.headers > heaviest.headers {
				heaviest = other
			}
		}
		cs.evict(heaviest)
	}
}

func (cs *connections) context(ctx context.Context, conn net.Conn) context.Context {
	return ctxvalue.With(ctx, cs.find(conn))
}

// setExpendable says whether r's connection may be closed to make room. Each is
// until its caller is known, whatever route it asks for.
func setExpendable(r *http.Request, expendable bool) {
	switch c := ctxvalue.Get[*connection](r.Context()); {
	case c == nil:
	case expendable:
		c.expendable.Store(c.all.now())
	default:
		c.expendable.Store(0)
	}
}

// linger keeps answering 503 while requests still arrive. A proxy can retry
// that elsewhere, but cannot tell a reset connection from a crash in mid-call.
func (cs *connections) linger(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, maxLinger)
	defer cancel()
	for ctx.Err() == nil {
		left := quiet - time.Duration(cs.now()-cs.arrived.Load())
		if left <= 0 {
			return
		}
		select {
		case <-time.After(left):
		case <-ctx.Done():
		}
	}
}

// closeSilent closes the spare connections that clients keep, which net/http
// would wait five seconds for.
func (cs *connections) closeSilent() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.open {
		if !c.used.Load() {
			cs.evict(c)
		}
	}
}
