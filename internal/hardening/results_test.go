package hardening_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mcpkit/mcpkit/envelope"
	"github.com/mcpkit/mcpkit/internal/rig"
	"github.com/mcpkit/mcpkit/mcpkit"
)

const resultBytes = 256 << 10

// withinTheCap requires that a result far over the cap was cut or refused, and
// says so. The bound allows for a result's two halves.
func withinTheCap(a *rig.Answer) {
	t := a.T
	t.Helper()
	assert.Less(t, len(a.Body), 2*resultBytes+16<<10)
	assert.True(t, regexp.MustCompile(`(?i)omitted|too large`).MatchString(a.Body), "nothing says what is missing: %.300s", a.Body)
}

// returningBlocks is a setup in which the handler of the given name returns the blocks.
func returningBlocks(w way, blocks []mcp.Content) (name string, with setup) {
	if w.route == direct {
		return "extra", only(mcpkit.Spec{}, func(context.Context, *mcpkit.Call, input) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: blocks}, nil
		})
	}
	return "act", withMiddleware(func(_ context.Context, result mcp.Result) {
		switch result := result.(type) {
		case *mcp.CallToolResult:
			result.Content = slices.Clone(blocks)
		case *mcp.GetPromptResult:
			for _, block := range blocks {
				result.Messages = append(result.Messages, &mcp.PromptMessage{Role: "user", Content: block})
			}
		}
	})
}

func TestTheCapHoldsForAllOfAResultsBlocks(t *testing.T) {
	t.Parallel()
	many := func(n int, block mcp.Content) []mcp.Content { return slices.Repeat([]mcp.Content{block}, n) }
	for name, blocks := range map[string][]mcp.Content{
		"small texts":        many(20_000, &mcp.TextContent{Text: "one small line"}),
		"empty texts":        many(50_000, &mcp.TextContent{}),
		"links":              many(50_000, &mcp.ResourceLink{URI: "notes://1", Name: "note"}),
		"small images":       many(50_000, &mcp.ImageContent{MIMEType: "image/png", Data: []byte{1}}),
		"embedded resources": many(20_000, &mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "notes://1", Text: "a"}}),
		"a link's name":      many(1, &mcp.ResourceLink{URI: "notes://1", Name: hugeText()[:2<<20]}),
		"a block's _meta":    many(1, &mcp.TextContent{Text: "a", Meta: mcp.Meta{"more": hugeText()[:2<<20]}}),
	} {
		t.Run(name, func(t *testing.T) {
			across(t, eras, []route{direct, adopted, prompt}, func(t *testing.T, w way) {
				name, with := returningBlocks(w, blocks)
				withinTheCap(start(t, w, with).connect("alice").call(name, "ok").Send())
			})
		})
	}
}

func TestTheCapHoldsForAResourceOfManyParts(t *testing.T) {
	with := withMiddleware(func(_ context.Context, result mcp.Result) {
		parts := &result.(*mcp.ReadResourceResult).Contents
		*parts = slices.Repeat(*parts, 20_000)
	})
	sites(t, eras, []route{resource}, with, func(_ *testing.T, s *site) {
		withinTheCap(s.connect("alice").call("act", "ok").Send())
	})
}

func TestTheCapHoldsForAResultsMeta(t *testing.T) {
	with := withMiddleware(func(_ context.Context, result mcp.Result) { result.SetMeta(object{"more": hugeText()[:2<<20]}) })
	sites(t, eras, []route{adopted, resource, prompt}, with, func(_ *testing.T, s *site) {
		withinTheCap(s.connect("alice").call("act", "ok").Send())
	})
}

func TestTheCapHoldsForOmissionsAndAttachments(t *testing.T) {
	t.Parallel()
	for name, waived := range map[string]mcpkit.Waiver{"in an envelope": 0, "trusted": mcpkit.TrustOutput} {
		with := only(mcpkit.Spec{Unsafe: waived}, func(_ context.Context, call *mcpkit.Call, in input) (object, error) {
			for i := range 50_000 {
				if in.What == "omit" {
					call.Omit(envelope.Omission{What: fmt.Sprint("row ", i), Count: 1, Unit: "rows", Fetch: "get_row"})
				} else {
					call.Attach(&mcp.ResourceLink{URI: fmt.Sprint("notes://", i), Name: "note"})
				}
			}
			return object{"rows": 0}, nil
		})
		t.Run(name, func(t *testing.T) {
			sites(t, eras, oneRoute, with, func(_ *testing.T, s *site) {
				c := s.connect("alice")
				withinTheCap(c.call("extra", "omit").Send())
				withinTheCap(c.call("extra", "attach").Send())
			})
		})
	}
}

// figure returns the number that an error gives under one of the names.
func figure(a *rig.Answer, names string) int {
	t := a.T
	t.Helper()
	match := regexp.MustCompile(`\b(?:` + names + `)\W+(\d+)`).FindStringSubmatch(a.Text())
	require.NotNil(t, match, "%s is not in %.500s", names, a.Text())
	n, err := strconv.Atoi(match[1])
	require.NoError(t, err)
	return n
}

func TestTheTooLargeErrorGivesTheSizeTheCapAndAdviceThatFits(t *testing.T) {
	type paged struct {
		input
		Limit int `json:"limit,omitempty"`
	}
	rows := object{"rows": []string{hugeText()[:300_000]}}
	across(t, eras, toolRoutes, func(t *testing.T, w way) {
		spec := func(name string) mcpkit.Spec {
			return mcpkit.Spec{Name: name, Description: "Lists.", Effect: mcpkit.ReadOnly, Scopes: read}
		}
		var pack mcpkit.Pack = mcpkit.NewPack("",
			mcpkit.NewTool(spec("whole"), func(context.Context, *mcpkit.Call, input) (object, error) { return rows, nil }),
			mcpkit.NewTool(spec("paged"), func(context.Context, *mcpkit.Call, paged) (object, error) { return rows, nil }))
		if w.route == adopted {
			pack = mcpkit.Adopt(nil, func(server *mcp.Server) {
				mcp.AddTool(server, &mcp.Tool{Name: "whole"}, func(context.Context, *mcp.CallToolRequest, input) (*mcp.CallToolResult, object, error) {
					return nil, rows, nil
				})
				mcp.AddTool(server, &mcp.Tool{Name: "paged"}, func(context.Context, *mcp.CallToolRequest, paged) (*mcp.CallToolResult, object, error) {
					return nil, rows, nil
				})
			}, mcpkit.Policies{Tools: map[string]mcpkit.Policy{"whole": policies["act"], "paged": policies["act"]}})
		}
		c := start(t, w, setup{packs: []mcpkit.Pack{pack}}).connect("alice")
		whole := c.call("whole", "ok").Send().Fails("too large")
		assert.NotContains(t, whole.Text(), "smaller limit")
		for _, a := range []*rig.Answer{whole, c.call("paged", "ok").Send().Fails("too large", "smaller limit")} {
			assert.Equal(t, resultBytes, figure(a, "limitBytes"))
			assert.GreaterOrEqual(t, figure(a, "bytes|atLeastBytes"), resultBytes)
		}
	})
}

func TestTooMuchMediaGivesItsOwnCap(t *testing.T) {
	across(t, eras, []route{direct, adopted, prompt}, func(t *testing.T, w way) {
		name, with := returningBlocks(w, []mcp.Content{&mcp.ImageContent{MIMEType: "image/png", Data: make([]byte, 3000)}})
		with.Limits.MediaBytes = 1000
		a := start(t, w, with).connect("alice").call(name, "ok").Send().Fails("too large")
		assert.NotContains(t, a.Text(), "smaller limit")
		assert.Equal(t, 1000, figure(a, "limitBytes"))
		assert.Equal(t, 3000, figure(a, "bytes|atLeastBytes"))
	})
}
