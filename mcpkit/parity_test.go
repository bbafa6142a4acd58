package mcpkit_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/mcpkit"
)

type object = map[string]any

type entry struct {
	Title string         `json:"title"`
	Count int32          `json:"count,omitempty"`
	Ratio float64        `json:"ratio,omitempty"`
	Done  bool           `json:"done,omitempty"`
	Tags  []string       `json:"tags,omitempty"`
	Sizes map[string]int `json:"sizes,omitempty"`
}

// twins holds the same handlers as a pack and as a bare go-sdk server. The pack
// has no envelope, which is the one difference that is meant.
type twins struct {
	pack []mcpkit.Tool
	bare *mcp.Server
}

func addTwin[Out any](both *twins, name string, handle func(entry) (Out, error)) {
	spec := reading(name)
	spec.Unsafe = mcpkit.TrustOutput
	both.pack = append(both.pack, mcpkit.NewTool(spec, func(_ context.Context, _ *mcpkit.Call, in entry) (Out, error) { return handle(in) }))

	definition := &mcp.Tool{Name: name, Description: spec.Description}
	if handle, blocks := any(handle).(func(entry) (*mcp.CallToolResult, error)); blocks {
		mcp.AddTool(both.bare, definition, func(_ context.Context, _ *mcp.CallToolRequest, in entry) (*mcp.CallToolResult, any, error) {
			result, err := handle(in)
			return result, nil, err
		})
		return
	}
	mcp.AddTool(both.bare, definition, func(_ context.Context, _ *mcp.CallToolRequest, in entry) (*mcp.CallToolResult, Out, error) {
		out, err := handle(in)
		return nil, out, err
	})
}

func serveTwins(t *testing.T, era string) (kit, bare *rawClient) {
	both := &twins{bare: mcp.NewServer(&mcp.Implementation{Name: "test", Version: "0.0.0"}, &mcp.ServerOptions{Instructions: "Instructions."})}
	addTwin(both, "echo", func(in entry) (entry, error) { return in, nil })
	addTwin(both, "blocks", func(in entry) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Meta: mcp.Meta{"example.com/count": in.Count}, IsError: in.Done, Content: []mcp.Content{
			&mcp.TextContent{Text: in.Title},
			&mcp.TextContent{Text: in.Title, Annotations: &mcp.Annotations{Priority: 0.5}},
			&mcp.TextContent{Text: in.Title, Meta: mcp.Meta{"example.com/part": 3}},
			&mcp.ImageContent{MIMEType: "image/png", Data: []byte(in.Title)},
			&mcp.ResourceLink{URI: "notes://1", Name: in.Title},
			&mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "notes://1", Text: in.Title}},
		}}, nil
	})
	addTwin(both, "empty", func(entry) (*mcp.CallToolResult, error) { return &mcp.CallToolResult{}, nil })
	addTwin(both, "worded", func(entry) (entry, error) { return entry{}, errboundary.New(errboundary.NotFound, "No such thing.") })
	addTwin(both, "protocol", func(in entry) (entry, error) {
		return entry{}, &jsonrpc.Error{Code: map[bool]int64{true: jsonrpc.CodeInvalidParams, false: 7}[in.Done], Message: "no", Data: []byte(`{"a":1}`)}
	})

	read := func(_ context.Context, req *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: req.Params.URI}, {URI: "notes://blob", Blob: []byte{1}}}}, nil
	}
	get := func(_ context.Context, req *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: req.Params.Arguments["a"]}}}}, nil
	}
	both.bare.AddResourceTemplate(&mcp.ResourceTemplate{URITemplate: "notes://{id}", Name: "note", MIMEType: "text/plain"}, read)
	both.bare.AddResource(&mcp.Resource{URI: "fixed://one", Name: "one"}, read)
	both.bare.AddPrompt(&mcp.Prompt{Name: "prompt"}, get)
	pack := mcpkit.NewPack("Instructions.", both.pack...).WithResources(
		mcpkit.Resource{URI: "notes://{id}", Name: "note", MIMEType: "text/plain", Scopes: mcpkit.AnyCaller, Read: read, Unsafe: mcpkit.TrustOutput},
		mcpkit.Resource{URI: "fixed://one", Name: "one", Scopes: mcpkit.AnyCaller, Read: read, Unsafe: mcpkit.TrustOutput},
	).WithPrompts(mcpkit.Prompt{Name: "prompt", Scopes: mcpkit.AnyCaller, Get: get})

	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return both.bare }, &mcp.StreamableHTTPOptions{JSONResponse: true, Stateless: era == stateless})
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Accept", "application/json, text/event-stream")
		w.Header().Set("X-Trace-Id", "none of its own")
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		for session := range both.bare.Sessions() {
			require.NoError(t, session.Close())
		}
		web.Close()
	})
	return serve(t, pack).raw(t, era, "user1"), (&site{url: web.URL, http: web.Client()}).raw(t, era, "user1")
}

// An answer is a response, with what may differ between the servers taken out.
type answer struct {
	Status  int
	JSONRPC string
	ID      any
	Result  object
	Error   *jsonrpc.Error
}

func (c *rawClient) answer(t require.TestingT, method string, params object) (a answer) {
	status, body := c.post(t, method, params)
	require.NoError(t, json.Unmarshal([]byte(body), &a), body)
	a.Status = status
	if _, cacheable := a.Result["cacheScope"]; cacheable {
		a.Result["cacheScope"] = "" // mcpkit's lists depend on the caller, so they are private
	}
	if a.Result["structuredContent"] != nil { // its text is JSON, in any order and with any escapes
		block := a.Result["content"].([]any)[0].(object)
		var value any
		require.NoError(t, json.Unmarshal([]byte(block["text"].(string)), &value))
		block["text"] = value
	}
	return a
}

// inOtherWords drops the words of a failure, which each server chooses for itself.
func (a answer) inOtherWords() answer {
	if a.Error != nil {
		a.Error = &jsonrpc.Error{Code: a.Error.Code}
	} else if a.Result["isError"] == true {
		a.Result["content"] = len(a.Result["content"].([]any))
	}
	return a
}

func TestAKitToolAnswersAsGoSDKDoesForTheSameHandler(t *testing.T) {
	entries := rapid.Custom(func(t *rapid.T) entry {
		return entry{
			Title: rapid.String().Draw(t, "title"), Count: rapid.Int32().Draw(t, "count"), Ratio: rapid.Float64Range(-1e30, 1e30).Draw(t, "ratio"),
			Done: rapid.Bool().Draw(t, "done"), Tags: rapid.SliceOfN(rapid.String(), 0, 3).Draw(t, "tags"),
			Sizes: rapid.MapOfN(rapid.String(), rapid.IntRange(-9, 9), 0, 3).Draw(t, "sizes"),
		}
	})
	inEachEra(t, func(t *testing.T, era string) {
		kit, bare := serveTwins(t, era)
		rapid.Check(t, func(t *rapid.T) {
			params := object{"name": rapid.SampledFrom([]string{"echo", "echo", "blocks", "empty", "worded", "protocol"}).Draw(t, "name"), "arguments": entries.Draw(t, "arguments")}
			if rapid.Bool().Draw(t, "with a member that neither knows") {
				params["unknown"] = object{"a": 1}
			}
			require.Equal(t, bare.answer(t, "tools/call", params), kit.answer(t, "tools/call", params))
		})
	})
}

func TestOtherRequestsAreAnsweredAsGoSDKAnswersThem(t *testing.T) {
	type request struct {
		method string
		params object
	}
	inEachEra(t, func(t *testing.T, era string) {
		kit, bare := serveTwins(t, era)
		for _, r := range []request{
			{"resources/list", object{}}, {"resources/templates/list", object{}}, {"prompts/list", object{}},
			{"resources/read", object{"uri": "notes://1"}}, {"resources/read", object{"uri": "fixed://one"}},
			{"prompts/get", object{"name": "prompt", "arguments": object{"a": "b"}}},
		} {
			t.Run(fmt.Sprint(r), func(t *testing.T) {
				want := bare.answer(t, r.method, r.params)
				require.Nil(t, want.Error)
				require.Equal(t, want, kit.answer(t, r.method, r.params))
			})
		}
		mistakes := []request{
			{"tools/call", object{"name": "unknown"}}, {"tools/call", object{"name": "echo"}},
			{"tools/call", object{"name": "echo", "arguments": object{"title": []int{1}}}},
			{"tools/call", object{"name": "echo", "arguments": object{"title": "a", "other": 1}}},
			{"tools/list", object{"cursor": "invented"}},
			{"resources/read", object{"uri": "unknown://1"}},
			{"prompts/get", object{"name": "unknown"}},
		}
		if era == withSessions { // without one, go-sdk blames a header for params that it cannot decode
			mistakes = append(mistakes,
				request{"tools/call", object{"name": "echo", "arguments": object{"title": "a"}, "requestState": 7}},
				request{"prompts/get", object{"name": "prompt", "arguments": object{"a": 1}}})
		}
		for _, r := range mistakes {
			t.Run(fmt.Sprint(r), func(t *testing.T) {
				want := bare.answer(t, r.method, r.params)
				require.True(t, want.Error != nil || want.Result["isError"] == true)
				require.Equal(t, want.inOtherWords(), kit.answer(t, r.method, r.params).inOtherWords())
			})
		}

		// Each server infers schemas in its own way, and mcpkit adds annotations.
		named := func(c *rawClient) answer {
			a := c.answer(t, "tools/list", object{})
			tools := object{}
			for _, tool := range a.Result["tools"].([]any) {
				tool := tool.(object)
				tools[tool["name"].(string)] = []any{tool["description"], tool["inputSchema"].(object)["required"], tool["outputSchema"] != nil}
			}
			a.Result["tools"] = tools
			return a
		}
		require.Equal(t, named(bare), named(kit))
	})
}
