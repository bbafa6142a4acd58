// Package transport reads requests from HTTP and from stdio, and hands each to
// the same one function.
package transport

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"time"

	"github.com/mcpkit/mcpkit/auth"
	"github.com/mcpkit/mcpkit/mcpkit/internal/gate"
	"github.com/mcpkit/mcpkit/mcpkit/internal/listener"
	"github.com/mcpkit/mcpkit/mcpkit/internal/outgoing"
	"github.com/mcpkit/mcpkit/mcpkit/internal/refusal"
	"github.com/mcpkit/mcpkit/mcpkit/internal/request"
	"github.com/mcpkit/mcpkit/mcpkit/internal/result"
	"github.com/mcpkit/mcpkit/mcpkit/internal/seal"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
	"github.com/mcpkit/mcpkit/ratelimit"
)

// A Handler answers one request on w, and ends its lease.
type Handler func(ctx context.Context, req *request.Request, w result.Writer)

// Config is what both transports need.
type Config struct {
	Handler Handler
	Gate    *gate.Gate
	Tickets *seal.Tickets
	// Versions returns the revisions that the server speaks now.
	Versions func() wire.Versions
	Log      *slog.Logger
	// Stopped closes when the server has drained.
	Stopped <-chan struct{}

	BodyBytes, Depth                     int
	ReadTimeout, WriteTimeout, KeepAlive time.Duration
}

// identify names the caller, and gives the request its lease. The address
// counts only for an anonymous caller.
func (c *Config) identify(req *request.Request, principal auth.Principal, address func() netip.Addr) {
	req.Principal, req.Owner = principal, principal.Owner()
	var from netip.Addr
	if req.Owner == "" {
		from = address()
	}
	req.Caller = ratelimit.Key(req.Owner, "", from)
	var header http.Header
	var memory int
	if req.HTTP != nil {
		header, memory = req.HTTP.Header, listener.HeaderMemory(req.HTTP)
	}
	req.Lease, req.Outgoing = c.Gate.Enter(req.Caller, memory), outgoing.New(req.Owner, header)
}

// parse reads the message, and decodes its arguments if there is memory for them.
func (c *Config) parse(req *request.Request, body []byte) error {
	parse := wire.Parse
	if !req.Lease.Reserve(wire.Cost(body)) {
		parse = wire.Skim
	}
	body = bytes.TrimPrefix(body, byteOrderMark)
	err := parse(&req.Message, body, c.Depth)
	if err != nil && wire.RepairSurrogates(body) {
		err = parse(&req.Message, body, c.Depth)
	}
	req.TraceID = request.TraceIDOf(req.Message.TraceParent, req.TraceID)
	req.Outgoing.TraceParent, req.Outgoing.TraceState = req.TraceContext()
	return refusal.BadMessage(err)
}

// byteOrderMark may be ignored, by RFC 8259.
var byteOrderMark = []byte("\ufeff")

func (c *Config) tooLarge() error {
	return refusal.New(refusal.Malformed, http.StatusRequestEntityTooLarge, fmt.Sprintf("the message is larger than the limit of %d bytes", c.BodyBytes))
}
