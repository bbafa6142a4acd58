// Package wire reads one JSON-RPC message strictly, checks it against the MCP
// headers that came with it, and writes the messages that mcpkit makes itself.
package wire

import (
	"regexp"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// Kind tells the three forms of a JSON-RPC message apart.
type Kind uint8

// The forms of a message. Invalid is what is left of one that did not parse.
const (
	Invalid Kind = iota
	Request
	Notification
	Response
)

// MaxIDBytes bounds an id, which is kept and echoed.
const MaxIDBytes = 256

// A Message is all that policy needs to know of a client's message. Its byte
// slices point into the buffer that it was parsed from.
type Message struct {
	Kind Kind
	// Mistyped is set when a member that the protocol defines has the wrong type.
	// That is an error in the protocol's methods, but not in custom ones.
	Mistyped bool
	// ID is the id as JSON in one canonical spelling, or "" if there is none.
	ID     string
	Method string
	Raw    []byte
	Params []byte
	Meta   []byte // params._meta

	Name       string // params.name
	URI        string // params.uri
	Cursor     string // params.cursor
	Arguments  Value  // params.arguments
	State      string // params.requestState
	Answers    []byte // params.inputResponses
	CancelID   string // params.requestId, spelled like ID
	AskVersion string // params.protocolVersion, in initialize

	Client        Client // from _meta, or from the params of initialize
	Version       string // from _meta, like all that follow
	ProgressToken string // spelled like ID
	LogLevel      string
	TraceParent   string
	TraceState    string
}

// Client is what a client says of itself.
type Client struct {
	Name, Version string
	Capabilities  Capabilities
	// Extensions is the JSON object of that capability, or "".
	Extensions string
}

// Subject is the tool, prompt or resource that the message is about.
func (m *Message) Subject() (name string, has bool) {
	switch m.Method {
	case CallTool, GetPrompt:
		return m.Name, true
	case ReadResource:
		return m.URI, true
	}
	return "", false
}

// Error returns a protocol error.
func Error(code int64, message string) *jsonrpc.Error {
	return &jsonrpc.Error{Code: code, Message: message}
}

var portableName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// PortableName reports whether every client takes name as a tool's name.
func PortableName(name string) bool { return len(name) <= 64 && portableName.MatchString(name) }
