package errboundary_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mcpkit/mcpkit/errboundary"
)

var traceID = regexp.MustCompile(`[0-9a-f]{32}`)

func fail(how string) error {
	switch how {
	case "panic":
		panic("hunter2")
	case "public":
		return errNoTask.Because(errSecret)
	case "joined":
		return errors.Join(errNoTask, errSecret)
	case "protocol":
		return &jsonrpc.Error{Code: 42, Message: "on purpose"}
	}
	return errSecret
}

func connect(t *testing.T, book *logbook, stateless bool) *mcp.ClientSession {
	type input struct {
		How string `json:"how"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "server"}, nil)
	server.AddReceivingMiddleware(errboundary.Middleware(book.logger()))
	mcp.AddTool(server, &mcp.Tool{Name: "fail"}, func(_ context.Context, _ *mcp.CallToolRequest, in input) (*mcp.CallToolResult, any, error) {
		return nil, nil, fail(in.How)
	})
	server.AddPrompt(&mcp.Prompt{Name: "fail", Arguments: []*mcp.PromptArgument{{Name: "how", Required: true}}}, func(_ context.Context, req *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return nil, fail(req.Params.Arguments["how"])
	})
	server.AddResourceTemplate(&mcp.ResourceTemplate{Name: "fail", URITemplate: "fail:{how}"}, func(_ context.Context, req *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return nil, fail(req.Params.URI[len("fail:"):])
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: stateless}))
	t.Cleanup(web.Close)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "client"}, nil).Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: web.URL}, nil)
	require.NoError(t, err)
	t.Cleanup(func() { session.Close() })
	return session
}

func TestMiddlewareMasksToolsResourcesAndPrompts(t *testing.T) {
	for _, stateless := range []bool{false, true} {
		var book logbook
		session := connect(t, &book, stateless)
		ids := map[string]bool{}
		for _, how := range []string{"panic", "plain", "public", "joined"} {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "fail", Arguments: map[string]string{"how": how}})
			require.NoError(t, err)
			require.True(t, result.IsError)
			_, promptErr := session.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "fail", Arguments: map[string]string{"how": how}})
			_, resourceErr := session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "fail:" + how})
			require.Error(t, promptErr)
			require.Error(t, resourceErr)

			for _, text := range []string{result.Content[0].(*mcp.TextContent).Text, promptErr.Error(), resourceErr.Error()} {
				assert.NotContains(t, text, "hunter2")
				if how == "public" || how == "joined" {
					assert.Contains(t, text, "no such task")
					continue
				}
				id := traceID.FindString(text)
				assert.Regexp(t, "trace_id="+id+" .*hunter2", book.String())
				ids[id] = true
			}
		}
		assert.Len(t, regexp.MustCompile(`method=tools/call tool=fail .*hunter2`).FindAllString(book.String(), -1), 4)
		assert.Len(t, regexp.MustCompile(`(?m)^.*hunter2.*$`).FindAllString(book.String(), -1), 12, "every failure is logged")
		assert.Len(t, ids, 6, "each message has its own trace id")
	}
}

func TestMiddlewareLeavesProtocolAndValidationErrorsReadable(t *testing.T) {
	var book logbook
	session := connect(t, &book, false)
	code := func(err error) int64 {
		var protocol *jsonrpc.Error
		require.ErrorAs(t, err, &protocol)
		return protocol.Code
	}
	_, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "fail", Arguments: map[string]string{"how": "protocol"}})
	assert.EqualValues(t, 42, code(err))
	_, err = session.CallTool(t.Context(), &mcp.CallToolParams{Name: "absent"})
	assert.EqualValues(t, jsonrpc.CodeInvalidParams, code(err))
	assert.EqualValues(t, jsonrpc.CodeMethodNotFound, code(session.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "fail:x"})))

	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "fail", Arguments: map[string]int{"how": 1}})
	require.NoError(t, err)
	assert.True(t, result.IsError)
	assert.Regexp(t, `(?s)arguments are not valid.*how.*string`, result.Content[0].(*mcp.TextContent).Text)
	assert.Equal(t, 1, strings.Count(book.String(), "\n"))
	assert.Contains(t, book.String(), "method=resources/subscribe", "the client got other words")

	_, err = session.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "fail"})
	assert.EqualValues(t, jsonrpc.CodeInvalidParams, code(err), "a required argument is missing")
}
