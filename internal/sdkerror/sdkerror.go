// Package sdkerror tells go-sdk's own refusals from the errors of handlers, for
// both errboundary and mcpkit. go-sdk marks them by nothing but their form, so
// mcpkit checks at start that it still has that form.
package sdkerror

import (
	"errors"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// Refusal returns the protocol error that err wraps in the way of go-sdk's
// refusals of params, or nil. A client's error from another server starts with other words.
func Refusal(err error) *jsonrpc.Error {
	cause, ok := errors.Unwrap(err).(*jsonrpc.Error) //nolint:errorlint // go-sdk wraps it once
	if ok && cause != nil && cause.Code == jsonrpc.CodeInvalidParams && strings.HasPrefix(err.Error(), cause.Message) {
		return cause
	}
	return nil
}

// InvalidArguments returns the problem, if text is go-sdk's report that a typed
// tool's arguments do not fit its schema.
func InvalidArguments(text string) (problem string, ok bool) {
	return strings.CutPrefix(text, `validating "arguments": `)
}

// InvalidOutput reports whether text has its report of the same for a result.
func InvalidOutput(text string) bool { return strings.Contains(text, "validating tool output") }
