// Package result turns values and errors into the bytes of an answer. It keeps
// no state.
package result

import (
	"bytes"
	"context"
	"encoding/json"
	"iter"
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpkit/mcpkit/auth"
	"github.com/mcpkit/mcpkit/mcpkit/internal/request"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
)

// The ways in which a request ends, as logs and metrics show them.
const (
	OK            = "ok"
	ToolError     = "tool_error"
	ProtocolError = "protocol_error"
	InputRequired = "input_required"
	Cancelled     = "cancelled"
)

// An Outcome says how a request ended. Its fields are those of the public one.
type Outcome struct {
	Kind, Reason, Refusal string
	Code                  int64
}

// A Reply is the answer to a request, ready for any transport.
type Reply struct {
	Status int
	// Message is nil when there is nothing to say.
	Message *wire.Buffer
	Outcome Outcome
	// Held says that the message has been counted toward its caller's memory.
	Held bool
	// Fixed says that the result was written when the packs were read, so it holds no credential of the call.
	Fixed bool

	RetryAfter time.Duration
	Challenge  *Challenge
	// Ticket is the id of a session that has just been opened.
	Ticket string
	// Stream, if set, must be called. It runs a long stream, and returns the
	// real reply.
	Stream func(context.Context) Reply
}

// A Challenge names the scopes that a refused caller needs.
type Challenge struct {
	Caller auth.Principal
	Needed []string
}

// Empty returns a reply that has only a status.
func Empty(status int) Reply { return Reply{Status: status, Outcome: Outcome{Kind: OK}} }

// Bytes returns the message, if there is one.
func (r *Reply) Bytes() []byte {
	if r.Message == nil {
		return nil
	}
	return r.Message.B
}

// A Writer is a transport's side of one request.
type Writer interface {
	// SetTraceID is called before anything is sent.
	SetTraceID(id string)
	// Finish sends the answer.
	Finish(reply Reply)
}

// A Format holds what all of a server's answers have in common.
type Format struct {
	resultBytes, mediaBytes int
	identity                *mcp.Implementation
	meta                    []byte // the _meta of a result that has none of its own
}

// NewFormat returns the format of a server with these limits.
func NewFormat(identity *mcp.Implementation, resultBytes, mediaBytes int) (*Format, error) {
	meta, err := json.Marshal(mcp.Meta{mcp.MetaKeyServerInfo: identity})
	return &Format{resultBytes: resultBytes, mediaBytes: mediaBytes, identity: identity, meta: meta}, err
}

// encodedBytes bounds a whole result on the wire, whatever it is made of. It
// leaves room for both halves at their most escaped, and for media in Base64.
func (f *Format) encodedBytes() int { return 16*f.resultBytes + f.mediaBytes/3*4 + 1<<20 }

// An Encoder makes the answer to one request.
type Encoder struct {
	*Format
	req  *request.Request
	tool Tool // zero for anything but a tool's result
}

// For returns the encoder for req.
func (f *Format) For(req *request.Request) Encoder { return Encoder{Format: f, req: req} }

// open starts a response. The caller appends the result's members.
func (e Encoder) open() *wire.Buffer {
	buffer := wire.NewBuffer()
	buffer.B = wire.AppendResultStart(buffer.B, e.req.Message.ID)
	return buffer
}

// close ends a response that has no _meta of its own.
func (e Encoder) close(buffer *wire.Buffer, kind string) Reply {
	if e.req.Stateless {
		return e.closeWith(buffer, kind, e.meta)
	}
	return e.closeWith(buffer, kind, nil)
}

// closeWithMeta ends a response whose result may have _meta.
func (e Encoder) closeWithMeta(buffer *wire.Buffer, kind string, meta mcp.Meta) (Reply, error) {
	if len(meta) == 0 {
		return e.close(buffer, kind), nil
	}
	if e.req.Stateless {
		meta = maps.Clone(meta)
		meta[mcp.MetaKeyServerInfo] = e.identity
	}
	encoded, err := Marshal(meta)
	if err == nil && len(encoded) > e.resultBytes {
		err = e.tooLarge(len(encoded), e.resultBytes)
	}
	return e.closeWith(buffer, kind, encoded), err
}

func (e Encoder) closeWith(buffer *wire.Buffer, kind string, meta []byte) Reply {
	b := buffer.B
	member := func(text string) {
		if b[len(b)-1] != '{' {
			b = append(b, ',')
		}
		b = append(b, text...)
	}
	if kind == InputRequired {
		member(`"resultType":"input_required"`)
	} else if e.req.Stateless {
		member(`"resultType":"complete"`)
	}
	if meta != nil {
		member(`"_meta":`)
		b = append(b, meta...)
	}
	buffer.B = append(b, "}}"...)
	return Reply{Status: http.StatusOK, Message: buffer, Outcome: Outcome{Kind: kind}}
}

// Members answers with a result whose members are already encoded.
func (e Encoder) Members(parts ...[]byte) Reply {
	buffer := e.open()
	for _, part := range parts {
		buffer.B = append(buffer.B, part...)
	}
	return e.close(buffer, OK)
}

// List answers with a result whose member name is a list of encoded items. rest
// holds its other members.
func (e Encoder) List(name string, items iter.Seq[[]byte], rest []byte) Reply {
	buffer := e.open()
	b := append(wire.AppendString(buffer.B, name), ":["...)
	for item := range items {
		b = append(append(b, item...), ',')
	}
	buffer.B = append(append(bytes.TrimSuffix(b, []byte(",")), "],"...), rest...)
	return e.close(buffer, OK)
}

// CacheMembers encodes a list's cache hint. Every answer depends on its caller,
// so no shared cache may keep it.
func CacheMembers(ttlMs int) []byte {
	return []byte(`"ttlMs":` + strconv.Itoa(ttlMs) + `,"cacheScope":"private"`)
}

// SDK answers with one of go-sdk's results. It is encoded here, and not by
// go-sdk, so that a marshaler which panics does so inside the error boundary.
func (e Encoder) SDK(result mcp.Result) (Reply, error) { return e.sdk(result, OK) }

func (e Encoder) sdk(result mcp.Result, kind string) (Reply, error) {
	object, err := Marshal(result)
	if err != nil {
		return Reply{}, err
	}
	if len(object) > e.encodedBytes() {
		return Reply{}, e.tooLarge(len(object), e.encodedBytes())
	}
	if object[0] != '{' {
		return e.Members(), nil
	}
	var meta mcp.Meta
	if bytes.Contains(object, []byte(`"_meta":`)) || bytes.Contains(object, []byte(`"resultType":`)) {
		var members map[string]json.RawMessage
		if err := json.Unmarshal(object, &members); err != nil {
			return Reply{}, err
		}
		delete(members, "_meta")
		delete(members, "resultType")
		if object, err = json.Marshal(members); err != nil {
			return Reply{}, err
		}
		meta = result.GetMeta()
	}
	buffer := e.open()
	buffer.B = append(buffer.B, object[1:len(object)-1]...)
	return e.closeWithMeta(buffer, kind, meta)
}

// Questions is the error by which a step says that it needs answers.
type Questions struct {
	Requests mcp.InputRequestMap
	State    string
	// Confirmation marks mcpkit's own question, which comes before the handler.
	Confirmation bool
}

func (*Questions) Error() string { return "the request needs answers from the client" }

// questionsIn returns the questions in a go-sdk result, or nil.
func questionsIn(requests mcp.InputRequestMap, state string) error {
	if requests == nil && state == "" {
		return nil
	}
	return &Questions{Requests: requests, State: state}
}

// Ask ends a request that has no session with questions, and a sealed state.
func (e Encoder) Ask(requests mcp.InputRequestMap, state string) (Reply, error) {
	return e.sdk(&struct {
		mcp.ResultBase
		Requests mcp.InputRequestMap `json:"inputRequests,omitempty"`
		State    string              `json:"requestState"`
	}{Requests: requests, State: state}, InputRequired)
}
