package sdkhost

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpkit/mcpkit/envelope"
	"github.com/mcpkit/mcpkit/mcpkit/internal/hub"
	"github.com/mcpkit/mcpkit/mcpkit/internal/outgoing"
	"github.com/mcpkit/mcpkit/mcpkit/internal/pipeline"
	"github.com/mcpkit/mcpkit/mcpkit/internal/result"
	"github.com/mcpkit/mcpkit/mcpkit/internal/sdkserver"
	"github.com/mcpkit/mcpkit/mcpkit/internal/usage"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
)

// A sender is the way out of a server, to the client of one of its sessions.
type sender struct {
	hub      *hub.Hub
	calls    *usage.Registry[*outgoing.Call]
	audience string // whom the server's changes concern; empty for everyone
	// peer is nil for a session that lasts for one request.
	peer *sdkserver.Peer
}

func (s sender) send(ctx context.Context, method string, req mcp.Request) (*jsonrpc.Response, error) {
	var to hub.Client
	session := req.GetSession().(*mcp.ServerSession)
	if s.peer = sdkserver.PeerOf(session); s.peer != nil {
		to.Session = s.peer.Owner
	}
	// A handler may write to a session other than its caller's.
	if ex := exchangeFrom(ctx); ex != nil && ex.session.SDK == session {
		to.Request = ex.req
	}
	held := s.held(ctx)
	params, err := encodeParams(req.GetParams(), held)
	if err != nil {
		return nil, err
	}
	params = held.MaskJSON(params)
	if strings.HasPrefix(method, "notifications/") {
		return nil, s.notify(ctx, to, method, req, params)
	}
	return s.ask(ctx, to, method, params)
}

// held returns the credentials to mask in a message. A handler need not send it
// with its own context: slog's Info, for one, passes none.
func (s sender) held(ctx context.Context) *outgoing.Call {
	if call := outgoing.From(ctx); call != nil || s.peer == nil {
		return call
	}
	all := outgoing.New("", nil)
	for _, call := range s.calls.Get(s.peer.Owner.ID) {
		for _, secret := range call.Secrets() {
			all.Hold(secret)
		}
	}
	return all
}

// encodeParams holds what adopted code sends to the same rules as a kit tool's.
// It changes only copies, and masks a text before it cuts it.
func encodeParams(params mcp.Params, held *outgoing.Call) ([]byte, error) {
	switch given := params.(type) {
	case *mcp.ElicitParams:
		return result.Marshal(wire.ForEra(given, false))
	case *mcp.ProgressNotificationParams:
		progress := *given
		progress.Message = result.Note(held.Mask(given.Message))
		return result.Marshal(&progress)
	case *mcp.LoggingMessageParams:
		data, err := result.Marshal(given.Data)
		if err != nil {
			return nil, err
		}
		record := *given
		if text, ok := given.Data.(string); ok {
			record.Data = result.Note(held.Mask(text))
		} else if revealed := envelope.RevealJSON(data); len(revealed) <= result.MaxNoteBytes {
			record.Data = json.RawMessage(revealed)
		} else {
			record.Data = result.Note(held.Mask(string(data)))
		}
		return result.Marshal(&record)
	}
	return result.Marshal(params)
}

func (s sender) notify(ctx context.Context, to hub.Client, method string, req mcp.Request, params []byte) error {
	h := s.hub
	switch sent := req.GetParams().(type) {
	case *mcp.LoggingMessageParams:
		if !h.WantsLog(ctx, to, string(sent.Level)) {
			return nil
		}
	case *mcp.ProgressNotificationParams:
		if to.Request != nil {
			to.Request.Out.Advance(sent.Progress, func() { h.Notify(ctx, to, method, params) })
			return nil
		}
	case *mcp.ElicitationCompleteParams:
		if to.Session.ID == "" { // only sessions have it
			return nil
		}
	}
	if list := hub.ListOf(method); list != 0 && s.peer != nil && to.Session.ID == "" {
		h.AnnounceListsWithoutSession(list, s.audience)
	} else if !h.Notify(ctx, to, method, params) {
		return errNoStream
	}
	return nil
}

var errNoStream = errors.New("no stream to the client is open")

func (s sender) ask(ctx context.Context, to hub.Client, method string, params []byte) (*jsonrpc.Response, error) {
	switch {
	case to.Session.ID != "":
	case method == wire.Ping && to.Request != nil: // the open request shows that the client is there
		return &jsonrpc.Response{Result: json.RawMessage("{}")}, nil
	default:
		return nil, hub.ErrUnreachable
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.peer.Life, cancel)()
	if s.peer.Present != nil {
		defer context.AfterFunc(s.peer.Present, cancel)()
	}
	defer pipeline.Pause(ctx)()
	return s.hub.Ask(ctx, to, method, params)
}
