package hardening_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"

	"github.com/mcpkit/mcpkit/internal/rig"
	"github.com/mcpkit/mcpkit/mcpkit"
)

func base64Header(text string) string {
	return "=?base64?" + base64.StdEncoding.EncodeToString([]byte(text)) + "?="
}

func TestWhatCouldBeReadInTwoWaysIsRefused(t *testing.T) {
	sites(t, eras, allRoutes, setup{}, func(t *testing.T, s *site) {
		c, key, other := s.connect("alice"), "name", "guarded"
		if s.route == resource {
			key, other = "uri", "guarded://do/ok"
		}
		inParams := func(member string) *rig.Draft { return c.call("act", "ok").Edit(`"params":{`, `"params":{`+member+`,`) }
		for r, reason := range map[*rig.Draft]string{
			inParams(`"` + key + `":"` + other + `"`):                           "duplicate",
			inParams(`"` + strings.ToUpper(key) + `":"` + other + `"`):          "only in case",
			inParams(`"other":{"a":[{"k":1,"\u006b":2}]}`):                      "duplicate",
			inParams("\"other\":\"\xff\""):                                      "UTF-8",
			inParams(`"\ud800":1,"\ud801":2`):                                   "duplicate",
			inParams(`"other":1e999999999`):                                     "exponent",
			c.call("act", "ok").Edit(`"method":`, `"Method":"ping","method":`):  "only in case",
			c.call("act", "ok").Edit(`"method":`, `"method":"ping","method":`):  "duplicate",
			c.call("act", "ok").WithID("1.5"):                                   `"id" must be`,
			c.call("act", "ok").WithID("null"):                                  `"id" must be`,
			c.call("act", "ok").WithID("18446744073709551617"):                  `"id" must be`,
			c.Raw(http.MethodPost, string(c.call("act", "ok").Body)+`{"id":2}`): "more text",
		} {
			a := r.Send().Is(http.StatusBadRequest, reason)
			assert.NotEqual(t, "1", string(a.ID))
		}
		assert.Zero(t, s.runs.Load())
	})
}

func TestIDsComeBackExactly(t *testing.T) {
	sites(t, eras, allRoutes, setup{}, func(t *testing.T, s *site) {
		c := s.connect("alice")
		for _, id := range []string{"9007199254740993", "-9223372036854775808", "0", `"1"`, `""`} {
			assert.Equal(t, id, string(c.call("act", "ok").WithID(id).Send().Succeeded().ID))
			assert.Equal(t, id, string(c.call("act", "fail").WithID(id).Send().Fails().ID))
		}
	})
}

func TestLargeIntegersStayExact(t *testing.T) {
	type numbers struct {
		Signed   int64  `json:"signed"`
		Unsigned uint64 `json:"unsigned"`
	}
	const sent = `{"signed":9007199254740993,"unsigned":18446744073709551615}`
	with := only(mcpkit.Spec{}, func(_ context.Context, _ *mcpkit.Call, in numbers) (numbers, error) { return in, nil })
	sites(t, eras, oneRoute, with, func(t *testing.T, s *site) {
		a := s.connect("alice").call("extra", "", arguments(sent)).Send().Says(sent)
		assert.Contains(t, string(a.Result.StructuredContent), sent)
	})
}

func TestBatchesAreRefused(t *testing.T) {
	sites(t, eras, allRoutes, setup{}, func(t *testing.T, s *site) {
		c := s.connect("alice")
		one := string(c.call("act", "ok").Body)
		for _, version := range []string{"", "2025-03-26", s.era} {
			for _, size := range []int{1, 2000} {
				c.Raw(http.MethodPost, "["+strings.Repeat(one+",", size-1)+one+"]").With("Mcp-Protocol-Version", version).
					Send().Is(http.StatusBadRequest).Rejected(jsonrpc.CodeInvalidRequest, "batches", "send each message by itself")
			}
		}
		assert.Zero(t, s.runs.Load())
	})
}

func TestHeadersMustMatchTheBody(t *testing.T) {
	sites(t, []string{stateless}, allRoutes, setup{}, func(t *testing.T, s *site) {
		c := s.connect("alice:read+admin")
		allowed, twice := c.call("act", "ok").Header.Get("Mcp-Name"), c.call("guarded", "ok")
		twice.Header.Add("Mcp-Name", allowed)
		for _, r := range []*rig.Draft{
			c.call("guarded", "ok").With("Mcp-Name", allowed), c.call("guarded", "ok").With("Mcp-Name", base64Header(allowed)), twice,
			c.call("act", "ok").With("Mcp-Name", ""), c.call("act", "ok").With("Mcp-Method", "tools/list"), c.call("act", "ok").With("Mcp-Method", ""),
			c.call("act", "ok").With("Mcp-Protocol-Version", session), c.call("act", "ok").With("Mcp-Protocol-Version", ""),
		} {
			r.Send().Is(http.StatusBadRequest).Rejected(mcp.CodeHeaderMismatch)
		}
		assert.Zero(t, s.runs.Load())
		c.call("act", "ok").With("Mcp-Name", base64Header(allowed)).Send().Succeeded()
	})
}

func TestPolicyReadsTheBodyAndNotTheHeaders(t *testing.T) {
	sites(t, []string{session}, allRoutes, setup{}, func(t *testing.T, s *site) {
		s.connect("alice").call("guarded", "ok").With("Mcp-Method", "tools/list").With("Mcp-Name", "act").Send().Is(http.StatusForbidden)
		assert.Zero(t, s.runs.Load())
	})
}

func TestParamHeadersMustMatchTheArguments(t *testing.T) {
	schema := json.RawMessage(`{"type":"object","properties":{"what":{"type":"string","x-mcp-header":"What"}}}`)
	across(t, []string{stateless}, toolRoutes, func(t *testing.T, w way) {
		with := only(mcpkit.Spec{InputSchema: schema}, func(context.Context, *mcpkit.Call, input) (string, error) { return "ran", nil })
		if w.route == adopted {
			with.packs[0] = mcpkit.Adopt(nil, func(server *mcp.Server) {
				server.AddTool(&mcp.Tool{Name: "extra", InputSchema: schema}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
					return &mcp.CallToolResult{}, nil
				})
			}, mcpkit.Policies{Tools: map[string]mcpkit.Policy{"extra": policies["act"]}})
		}
		c := start(t, w, with).connect("alice")
		for _, header := range []string{"", "west", base64Header("west"), "=?base64?!?="} {
			c.call("extra", "east").With("Mcp-Param-What", header).Send().Is(http.StatusBadRequest).Rejected(mcp.CodeHeaderMismatch)
		}
		c.call("extra", "", arguments(`{}`)).With("Mcp-Param-What", "east").Send().Rejected(mcp.CodeHeaderMismatch)
		assert.False(t, c.call("extra", "", arguments(`{"What":"east"}`)).Send().OK(), "a key in another case must not get a value past the header")
		c.call("extra", "east").With("Mcp-Param-What", "east").Send().Succeeded()
		c.call("extra", "öst").With("Mcp-Param-What", base64Header("öst")).Send().Succeeded()
	})
}

func TestAnUnknownVersionIsRefusedWithTheKnownOnes(t *testing.T) {
	sites(t, []string{session}, oneRoute, setup{}, func(t *testing.T, s *site) {
		for _, version := range []string{"1999-01-01", "2099-01-01"} {
			a := s.connect("alice").call("act", "ok").With("Mcp-Protocol-Version", version).Send()
			assert.Contains(t, string(a.Is(http.StatusBadRequest).Rejected(mcp.CodeUnsupportedProtocolVersion).Error.Data), stateless)
		}
	})
}

func TestBodiesAreBoundedInSizeAndDepth(t *testing.T) {
	sites(t, eras, oneRoute, setup{}, func(_ *testing.T, s *site) {
		c := s.connect("alice")
		full := c.padded(1<<20 - 1000)
		full.Body = append(full.Body, strings.Repeat(" ", 1<<20-len(full.Body))...)
		full.Send().Succeeded()
		s.dial(full.Head(1<<20 + 1)).Answer().Is(http.StatusRequestEntityTooLarge)

		nested := func(depth int) *rig.Draft { // the message and its params are two levels
			return c.call("act", "ok").Edit(`"params":{`, `"params":{"x":`+strings.Repeat("[", depth-2)+strings.Repeat("]", depth-2)+`,`)
		}
		nested(128).Send().Succeeded()
		nested(129).Send().Is(http.StatusBadRequest, "nested more than 128")
		nested(400_000).Send().Is(http.StatusBadRequest, "nested more than 128")
	})
}

func TestABodyOfUnknownLengthIsCutOffAtTheLimit(t *testing.T) {
	bothProtocols(t, []string{stateless}, oneRoute, limited(mcpkit.Limits{BodyBytes: 1000}), func(t *testing.T, s *site) {
		rest, never := io.Pipe()
		context.AfterFunc(t.Context(), func() { _ = never.Close() })
		body := io.MultiReader(strings.NewReader(strings.Repeat(" ", 5000)), rest)
		s.connect("alice").call("act", "ok").Stream(struct {
			io.Reader
			io.Closer
		}{body, rest}).Wait().Is(http.StatusRequestEntityTooLarge)
	})
}

func TestOversizeHeadersAreRefused(t *testing.T) {
	sites(t, []string{stateless}, oneRoute, setup{}, func(_ *testing.T, s *site) {
		s.dial(s.get("/mcp").With("X-Padding", strings.Repeat("p", 40<<10)).Head(0)).Answer().Is(http.StatusRequestHeaderFieldsTooLarge)
		s.connect("alice").call("act", "ok").With("X-Padding", strings.Repeat("p", 24<<10)).Send().Succeeded()
	})
}
