package sdkserver

import (
	"context"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/internal/sdkerror"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
)

// invalidParams is the unexported error that go-sdk wraps to refuse params. It
// is got by provoking one.
var invalidParams = sync.OnceValue(func() (cause *jsonrpc.Error) {
	trial(func(*mcp.Server) {}, func(s *Session) bool {
		_, err := Query[*mcp.CompleteResult](s, wire.Complete, &mcp.CompleteParams{})
		cause = sdkerror.Refusal(err)
		return true
	})
	return cause
})

// UnwrapRefusal makes go-sdk's own refusals protocol errors again. Any other
// wrapped one may be an upstream server's, and stays masked.
func UnwrapRefusal(err error) error {
	if cause := sdkerror.Refusal(err); cause != nil && cause == invalidParams() {
		return wire.Error(jsonrpc.CodeInvalidParams, err.Error())
	}
	return err
}

func refusalsAreRecognised() bool {
	return trial(func(s *mcp.Server) {
		s.AddPrompt(&mcp.Prompt{Name: "p", Arguments: []*mcp.PromptArgument{{Name: "a", Required: true}}}, nil)
	}, func(s *Session) bool {
		_, err := Query[*mcp.GetPromptResult](s, wire.GetPrompt, &mcp.GetPromptParams{Name: "p"})
		_, protocol := UnwrapRefusal(err).(*jsonrpc.Error) //nolint:errorlint // it must not be wrapped
		return protocol
	})
}

// UndecodedArgument tells the error of a typed tool whose arguments fitted its
// schema but not its Go type from an error of its handler. go-sdk reports both
// in the same way, so this goes by the words of its decoder and of the types
// that it lists as strings.
func UndecodedArgument(err error, arguments any) (errboundary.Field, bool) {
	problem := "is out of range, or not in the expected form"
	if misfit, ok := err.(*json.UnmarshalTypeError); ok { //nolint:errorlint // go-sdk does not wrap it
		if misfit.Type == reflect.TypeFor[time.Time]() {
			problem = "must be a date and time, such as 2026-01-31T09:30:00Z"
		}
		// encoding/json, which a handler may use, describes the value instead of quoting it.
		quoted := strings.HasPrefix(misfit.Value, `"`) || strings.HasSuffix(misfit.Value, " overflows")
		return errboundary.Field{Path: misfit.Field, Problem: problem}, quoted && has(arguments, strings.Split(misfit.Field, "."))
	}
	text := err.Error()
	switch _, invalid := sdkerror.InvalidArguments(text); {
	case invalid:
		return errboundary.Field{Problem: text}, true
	case strings.HasPrefix(text, "slog: level string "), strings.HasPrefix(text, "math/big: cannot unmarshal "):
		path, found := quotedIn(text, arguments, "")
		return errboundary.Field{Path: path, Problem: problem}, found
	}
	return errboundary.Field{}, false
}

// has reports whether a tree has a value at the path.
func has(tree any, path []string) bool {
	if len(path) == 0 {
		return true
	}
	switch tree := tree.(type) {
	case map[string]any:
		value, found := tree[path[0]]
		return found && has(value, path[1:])
	case []any:
		i, err := strconv.Atoi(path[0])
		return err == nil && i >= 0 && i < len(tree) && has(tree[i], path[1:])
	}
	return false
}

// quotedIn returns the path of a string in tree that text quotes.
func quotedIn(text string, tree any, at string) (path string, found bool) {
	switch tree := tree.(type) {
	case string:
		return strings.TrimPrefix(at, "."), strings.Contains(text, `"`+tree+`"`) || strings.Contains(text, `\"`+tree+`\"`)
	case map[string]any:
		for key, value := range tree {
			if path, found = quotedIn(text, value, at+"."+key); found {
				break
			}
		}
	case []any:
		for i := 0; i < len(tree) && !found; i++ {
			path, found = quotedIn(text, tree[i], at+"."+strconv.Itoa(i))
		}
	}
	return path, found
}

func misfitsAreRecognised() bool {
	type input struct {
		At time.Time `json:"at"`
	}
	return trial(func(s *mcp.Server) {
		tool := &mcp.Tool{Name: "t", OutputSchema: json.RawMessage(`{"type":"object","required":["a"]}`)}
		mcp.AddTool(s, tool, func(context.Context, *mcp.CallToolRequest, input) (*mcp.CallToolResult, struct{}, error) {
			return nil, struct{}{}, nil
		})
	}, func(s *Session) bool {
		call := func(arguments string) (*mcp.CallToolResult, error) {
			return Query[*mcp.CallToolResult](s, wire.CallTool, &mcp.CallToolParamsRaw{Name: "t", Arguments: json.RawMessage(arguments)})
		}
		recognised := func(arguments string) bool {
			answer, _ := call(arguments)
			_, ok := UndecodedArgument(answer.GetError(), map[string]any{"at": ""})
			return ok
		}
		_, err := call(`{"at":"2026-01-31T09:30:00Z"}`)
		return recognised(`{"at":"2026-01-31"}`) && recognised(`{"at":1}`) && sdkerror.InvalidOutput(err.Error())
	})
}
