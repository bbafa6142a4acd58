package transport

import (
	"errors"

	"github.com/mcpkit/mcpkit/mcpkit/internal/listener"
	"github.com/mcpkit/mcpkit/mcpkit/internal/refusal"
	"github.com/mcpkit/mcpkit/mcpkit/internal/request"
	"github.com/mcpkit/mcpkit/mcpkit/internal/seal"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
)

// An openedSession is what a server has found in a session id that an owner presented.
type openedSession struct {
	by            *seal.Tickets
	ticket, owner string
	seal.Session
}

// openSession decrypts the session id, unless the connection's last request had
// the same. Whether the session has ended is for the store to say, each time.
func (t *HTTP) openSession(req *request.Request, c *listener.Conn) error {
	tickets := req.HTTP.Header[wire.SessionHeader]
	if len(tickets) != 1 || tickets[0] == "" {
		return errNoSession
	}
	var last *openedSession
	if c != nil {
		last, _ = c.Memo.Load().(*openedSession)
	}
	if last == nil || last.by != t.Tickets || last.ticket != tickets[0] || last.owner != req.Owner || !req.Start.Before(last.Expires) {
		session, err := t.Tickets.Open(tickets[0], req.Owner, req.Start)
		switch {
		case errors.Is(err, seal.ErrNotOwner):
			return errNotOwner
		case err != nil:
			return refusal.ErrUnknownSession
		}
		last = &openedSession{t.Tickets, tickets[0], req.Owner, session}
		if c != nil {
			c.Memo.Store(last)
		}
	}
	req.Session, req.Channel = &last.Session, last.ID
	return nil
}
