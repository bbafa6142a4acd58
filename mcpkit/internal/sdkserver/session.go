package sdkserver

import (
	"context"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpkit/mcpkit/internal/ctxvalue"
	"github.com/mcpkit/mcpkit/mcpkit/store"
)

// A Session is a go-sdk session on a server, and the connection that go-sdk
// requires it to have. The connection only hands back the response that the
// sending middleware already has.
type Session struct {
	*Server
	SDK  *mcp.ServerSession
	Peer *Peer

	id       string
	incoming chan jsonrpc.Message
	answered chan struct{} // go-sdk has responded to a request
	life     context.Context
	// Close ends the session, and leaves its server as it is.
	Close context.CancelFunc
}

// A Peer is the client of a session that outlasts a request.
type Peer struct {
	// Owner has no ID if the session only hears of changes to its server's lists.
	Owner store.Session
	// Present ends when a client on stdio has gone for good. It is nil for HTTP,
	// where a client can answer on another connection.
	Present context.Context
	// Life ends when the session is closed.
	Life context.Context

	Initialized atomic.Bool

	notified atomic.Pointer[chan struct{}] // closes when the latest notification has been handled
}

// Queue keeps go-sdk's order: a message waits for the notifications before it.
// It returns what to wait for, and makes later messages wait for next too.
func (p *Peer) Queue(next chan struct{}) <-chan struct{} {
	earlier := p.notified.Load()
	if next != nil {
		earlier = p.notified.Swap(new(next))
	}
	if earlier == nil {
		return nil
	}
	return *earlier
}

// peers holds each session's peer for as long as anything keeps the session. A
// handler that has kept one can so notify its client after the server has been
// dropped or lent.
var peers sync.Map

// PeerOf returns nil for a session that lasts for one request.
func PeerOf(session *mcp.ServerSession) *Peer {
	found, _ := peers.Load(weak.Make(session))
	peer, _ := found.(*Peer)
	return peer
}

// Connect opens a session. peer is nil if it is for one request.
func (s *Server) Connect(id string, state *mcp.ServerSessionState, peer *Peer) (_ *Session, err error) {
	session := &Session{Server: s, Peer: peer, id: id, incoming: make(chan jsonrpc.Message)}
	session.life, session.Close = context.WithCancel(context.Background())
	if session.SDK, err = s.sdk.Connect(context.Background(), connection{session}, &mcp.ServerSessionOptions{State: state}); err != nil {
		return nil, err
	}
	if peer != nil {
		key := weak.Make(session.SDK)
		peer.Life = session.life
		peers.Store(key, peer)
		runtime.AddCleanup(session.SDK, peers.Delete, any(key))
	}
	return session, nil
}

// put gives go-sdk a message, unless the session closes first.
func (s *Session) put(message jsonrpc.Message) {
	select {
	case s.incoming <- message:
	case <-s.life.Done():
	}
}

// connection keeps go-sdk's method names off Session.
type connection struct{ session *Session }

func (c connection) Connect(context.Context) (mcp.Connection, error) { return c, nil }

func (c connection) SessionID() string { return c.session.id }

func (c connection) Close() error {
	c.session.Close()
	return nil
}

func (c connection) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-c.session.incoming:
		return message, nil
	case <-c.session.life.Done():
		return nil, io.EOF
	}
}

func (c connection) Write(ctx context.Context, message jsonrpc.Message) error {
	switch message := message.(type) {
	case *jsonrpc.Response:
		c.session.answered <- struct{}{}
	case *jsonrpc.Request:
		if response, ok := ctxvalue.Lookup[*jsonrpc.Response](ctx); ok && message.IsCall() {
			c.session.put(&jsonrpc.Response{ID: message.ID, Result: response.Result, Error: response.Error})
		}
	}
	return nil
}
