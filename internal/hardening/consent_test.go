package hardening_test

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mcpkit/mcpkit/mcpkit"
	"github.com/mcpkit/mcpkit/mcpkit/store"
	"github.com/mcpkit/mcpkit/ratelimit"
)

// These tests hold a confirmation to what a person has seen and agreed to.

// Some clients accept a form by themselves, unless it has a field that only a person can fill.
func TestAConfirmationHasOneRequiredBoxAndNoDefault(t *testing.T) {
	sites(t, eras, toolRoutes, setup{}, func(t *testing.T, s *site) {
		var form struct {
			Properties map[string]object
			Required   []string
		}
		q := s.connect("alice").ask("remove", "a")
		require.NoError(t, json.Unmarshal(q.form, &form))
		assert.Equal(t, []string{"confirm"}, form.Required)
		assert.Len(t, form.Properties, 1)
		assert.Equal(t, "boolean", form.Properties["confirm"]["type"])
		assert.NotContains(t, form.Properties["confirm"], "default")
		q.reply("decline")
	})
}

func TestAnAcceptanceWithoutATickConfirmsNothing(t *testing.T) {
	sites(t, eras, toolRoutes, setup{}, func(t *testing.T, s *site) {
		c := s.connect("alice")
		c.ask("remove", "a").acceptWith(nil).Fails("did not confirm", "nothing was done")
		c.ask("remove", "a").acceptWith(object{"content": object{"confirm": false}}).Fails("did not confirm", "nothing was done")
		for _, content := range []any{nil, object{}, object{"confirm": nil}, object{"confirm": "true"}, object{"confirm": 1}, object{"Confirm": true}, true} {
			assert.False(t, c.ask("remove", "a").acceptWith(object{"content": content}).OK(), "%v", content)
		}
		assert.Zero(t, s.runs.Load())
	})
}

func TestAQuestionShowsAnArgumentWholeOrIsNotAsked(t *testing.T) {
	sites(t, eras, toolRoutes, setup{}, func(t *testing.T, s *site) {
		c := s.connect("alice")
		for _, tooLong := range []string{strings.Repeat("a", 8200), strings.Repeat("a", 100_000), strings.Repeat("\u200b", 2000)} {
			assert.Less(t, len(c.call("purge", tooLong).Unasked().Fails("less at a time").Body), 1000)
		}
		assert.Zero(t, s.runs.Load())

		long := strings.Repeat("a", 8000) + "production"
		q := c.ask("purge", long) // its quota is unspent
		assert.Equal(t, `Purge "`+long+`"?`, q.text)
		q.reply("accept").Succeeded()
	})
}

func TestTheBoundOnAQuestionCoversAllItsArguments(t *testing.T) {
	type batch struct {
		IDs  []string `json:"ids"`
		Note string   `json:"note"`
	}
	with := only(mcpkit.Spec{Effect: mcpkit.Destructive, Confirm: "Remove {ids}, noting {note}?"}, func(context.Context, *mcpkit.Call, batch) (string, error) {
		return "removed", nil
	})
	var ids []string
	for i := range 100 {
		ids = append(ids, fmt.Sprintf("scratch-%032d", i))
	}
	ids = append(ids, "production")
	sites(t, eras, oneRoute, with, func(t *testing.T, s *site) {
		c := s.connect("alice")
		q := c.ask("extra", "", object{"arguments": batch{ids, "old"}})
		for _, id := range ids {
			require.Contains(t, q.text, id)
		}
		q.reply("accept").Says("removed")
		c.call("extra", "", object{"arguments": batch{ids, strings.Repeat("n", 5000)}}).Unasked().Fails("less at a time")
	})
}

// A document is what the tool "extra" describes and removes, once an hour.
type document struct {
	title   atomic.Value // "" once it is gone
	removed atomic.Int64
}

func startWithDocument(t *testing.T, w way, title string) (*client, *document) {
	d := new(document)
	d.title.Store(title)
	tool := mcpkit.NewConfirmedTool(
		mcpkit.Spec{Name: "extra", Description: "Removes.", Effect: mcpkit.Destructive, Scopes: write, Confirm: "Remove {what}?", Quota: ratelimit.PerHour(1)},
		func(context.Context, *mcpkit.Call, input) (string, error) {
			if title := d.title.Load().(string); title != "" {
				return title, nil
			}
			return "", errNoNote
		},
		func(context.Context, *mcpkit.Call, input) (int64, error) { return d.removed.Add(1), nil })
	return start(t, w, setup{packs: []mcpkit.Pack{mcpkit.NewPack("", tool)}}).connect("alice"), d
}

func TestADescriptionIsShownWholeOrIsNotAsked(t *testing.T) {
	across(t, eras, oneRoute, func(t *testing.T, w way) {
		c, d := startWithDocument(t, w, strings.Repeat("t", 8200))
		c.call("extra", "a").Unasked().Fails("less at a time")
		long := strings.Repeat("t", 7000) + " and production"
		d.title.Store(long)
		q := c.ask("extra", "a")
		assert.Contains(t, q.text, long)
		q.reply("accept").Succeeded()
	})
}

func TestTheUserIsAskedAgainIfTheDescriptionHasChanged(t *testing.T) {
	across(t, eras, oneRoute, func(t *testing.T, w way) {
		folder := strings.Repeat("folder/", 300)
		c, d := startWithDocument(t, w, folder+"scratch notes")
		q := c.ask("extra", "a")
		for _, title := range []string{"signed contract", "last backup"} {
			d.title.Store(folder + title)
			q = q.then("accept")
			assert.Contains(t, q.text, title)
			assert.Zero(t, d.removed.Load())
		}
		q.reply("accept").Succeeded() // the earlier rounds were not charged
		assert.Equal(t, int64(1), d.removed.Load())
	})
}

func TestAYesCountsForNothingIfItsTargetCanNoLongerBeDescribed(t *testing.T) {
	across(t, eras, oneRoute, func(t *testing.T, w way) {
		c, d := startWithDocument(t, w, "scratch notes")
		gone, grown := c.ask("extra", "a"), c.ask("extra", "a")
		d.title.Store("")
		gone.reply("accept").Fails("no such note")
		d.title.Store("scratch notes" + strings.Repeat(" and more", 1000))
		grown.reply("accept").Fails("less at a time")
		assert.Zero(t, d.removed.Load())
	})
}

func TestASpentQuotaIsRefusedBeforeTheUserIsAsked(t *testing.T) {
	sites(t, eras, toolRoutes, setup{}, func(t *testing.T, s *site) {
		c := s.connect("alice")
		first, second, third := c.ask("purge", "a"), c.ask("purge", "b"), c.ask("purge", "c")
		first.reply("accept").Succeeded()
		second.reply("accept").Succeeded()
		third.reply("accept").Fails("quota") // it was spent while the user thought
		c.call("purge", "d").Unasked().Fails("quota", "retryAfterSeconds")
		assert.Equal(t, int64(2), s.runs.Load())
		s.connect("bob").ask("purge", "a").reply("accept").Succeeded()
	})
}

// A gzipWriter holds back what is written until it is closed.
type gzipWriter struct {
	http.ResponseWriter
	compressor *gzip.Writer
}

func (w gzipWriter) Write(p []byte) (int, error) { return w.compressor.Write(p) }

type flushingGzipWriter struct{ gzipWriter }

func (w flushingGzipWriter) Flush() {
	_ = w.compressor.Flush()
	_ = http.NewResponseController(w.ResponseWriter).Flush()
}

func behindGzip(wrap func(gzipWriter) http.ResponseWriter) setup {
	return setup{own: func(server *mcpkit.Server) *http.Server {
		return &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			compressor := gzip.NewWriter(w)
			defer compressor.Close()
			server.ServeHTTP(wrap(gzipWriter{w, compressor}), r)
		})}
	}}
}

// cannotAsk requires that neither a confirmation nor a handler's own question
// leaves its call waiting. accept is the request's Accept header.
func (c *client) cannotAsk(accept string) {
	c.t.Helper()
	c.call("act", "ask").With("Accept", accept).Unasked().Fails("could not be shown to the user")
	if c.isTool() {
		c.call("remove", "a").With("Accept", accept).Unasked().Fails("could not be shown to the user")
	}
	assert.Zero(c.t, c.runs.Load())
	c.works()
}

func TestBehindAWriterThatCannotFlushAQuestionFailsAtOnce(t *testing.T) {
	with := behindGzip(func(w gzipWriter) http.ResponseWriter { return w })
	sites(t, eras, allRoutes, with, func(_ *testing.T, s *site) {
		if c := s.connect("alice"); s.era == session {
			c.cannotAsk("application/json, text/event-stream")
		} else { // it needs no stream
			c.ask("act", "ask").reply("accept").Says("went on")
		}
	})
}

func TestBehindAWriterThatFlushesAQuestionArrives(t *testing.T) {
	with := behindGzip(func(w gzipWriter) http.ResponseWriter { return flushingGzipWriter{w} })
	sites(t, eras, toolRoutes, with, func(_ *testing.T, s *site) {
		s.connect("alice").ask("remove", "a").reply("accept").Says(did("a", "alice"))
	})
}

// sharing is a setup for replicas. Wrapped, a store in memory is taken for one
// that other processes use too.
func sharing() setup {
	return setup{Config: mcpkit.Config{Secret: secret, Store: struct{ store.Store }{store.NewMemory()}}}
}

func TestWithASharedStoreAndNoStreamAQuestionFailsAtOnce(t *testing.T) {
	across(t, inSession, allRoutes, func(t *testing.T, w way) {
		start(t, w, sharing()).connect("alice").cannotAsk("application/json")
	})
}

func TestAnAdoptedHandlerLearnsAtOnceThatItsQuestionCannotArrive(t *testing.T) {
	across(t, inSession, []route{adopted}, func(t *testing.T, w way) {
		with := sharing()
		with.packs = []mcpkit.Pack{mcpkit.Adopt(nil, func(server *mcp.Server) {
			server.AddTool(&mcp.Tool{Name: "blocking", InputSchema: inputSchema}, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				_, err := req.Session.Elicit(ctx, &mcp.ElicitParams{Message: "Go on?"})
				return &mcp.CallToolResult{}, err
			})
		}, mcpkit.Policies{Tools: map[string]mcpkit.Policy{"blocking": policies["act"]}})}
		start(t, w, with).connect("alice").call("blocking", "a").With("Accept", "application/json").Unasked().Fails()
	})
}
