package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"

	"github.com/mcpkit/mcpkit/internal/testbed/tools"
)

type era string

const (
	stateless era = "2026-07-28"
	session   era = "2025-11-25"
)

// The servers.
const (
	kit     = "mcpkit"
	earlier = "mcpkit, earlier"
	sdk     = "go-sdk"
	sdkJWT  = "go-sdk + JWT"
	mcpGo   = "mcp-go"
	mcpJWT  = "mcp-go + JWT"
	floor   = "net/http"
)

// A catalog says what a server offers.
type catalog string

const (
	testbed   catalog = "testbed"
	list7     catalog = "7 tools"
	list200   catalog = "200 tools"
	existing  catalog = "go-sdk code"
	rewritten catalog = "go-sdk code as a kit pack"
	limited   catalog = "testbed at a low rate"
	ruled     catalog = "a rule, a tenant's quota and middleware"
	ruled200  catalog = "200 tools with a rule"
)

func (c catalog) listed() int { return map[catalog]int{list7: 7, list200: 200, ruled200: 200}[c] }

// work is a request, and how to tell that its answer is right.
type work struct {
	name    string
	catalog catalog
	servers []string
	method  string
	subject string // the tool, prompt or resource
	params  map[string]any
	status  int
	check   func(result json.RawMessage) error

	manyCallers     bool
	handshake       bool // each call opens and ends its own session
	noToken         bool
	confirms, stdio bool
	// abandoned is how many callers share the sessions that are opened for one
	// call each, on a new server, and never ended.
	abandoned int
}

func allWork() []*work {
	everyone, rows := []string{kit, sdk, mcpGo, sdkJWT, mcpJWT, floor}, tools.Rows()
	call := func(name, tool string, arguments, want any) *work {
		return &work{
			name: name, catalog: testbed, servers: everyone, manyCallers: true, status: http.StatusOK,
			method: "tools/call", subject: tool, params: map[string]any{"name": tool, "arguments": arguments}, check: wantValue(want),
		}
	}
	rowsCall := func(name, query string, limit int) *work {
		return call(name, "rows", map[string]any{"query": query, "limit": limit, "tags": []string{"web", "checkout"}},
			tools.RowsOutput{N: len(query), Rows: rows[:limit]})
	}
	list := func(c catalog) *work {
		return &work{
			name: "tools/list, " + string(c), catalog: c, servers: everyone, manyCallers: true, status: http.StatusOK,
			method: "tools/list", params: map[string]any{}, check: wantTools(c.listed()),
		}
	}
	beside := func(c catalog, w *work) *work {
		w.catalog, w.servers, w.manyCallers, w.status = c, []string{kit, sdk}, false, http.StatusOK
		return w
	}
	searching := func(c catalog, name, tool, want string) *work {
		w := beside(c, call(name, tool, searchArguments, nil))
		w.check, w.confirms = wantText(want), tool == "delete"
		return w
	}
	found := search(searchInput{State: "open", Page: 2})
	abandoned := func(name string, callers int) *work {
		w := searching(existing, name, "search", found)
		w.abandoned = callers
		return w
	}
	resource := func(c catalog, name string) *work {
		return beside(c, &work{name: name, method: "resources/read", subject: noteURI, params: map[string]any{"uri": noteURI}, check: wantText(noteText)})
	}
	prompt := func(c catalog, name string) *work {
		return beside(c, &work{
			name: name, method: "prompts/get", subject: "review", check: wantText("Review cart.js"),
			params: map[string]any{"name": "review", "arguments": map[string]string{"file": "cart.js"}},
		})
	}
	onStdio := func(name string, limit int) *work {
		w := beside(testbed, rowsCall(name, "total", limit))
		w.stdio = true
		return w
	}
	refused := func(name string, status int, c catalog) *work {
		w := rowsCall(name, "total", 1)
		w.catalog, w.servers, w.manyCallers, w.status, w.noToken = c, []string{kit}, false, status, status == http.StatusUnauthorized
		return w
	}
	withRules, listWithRule := rowsCall("1 row, "+string(ruled), "total", 1), list(ruled200)
	withRules.catalog, withRules.servers, withRules.manyCallers = ruled, []string{kit}, false
	listWithRule.servers, listWithRule.manyCallers = []string{kit, sdk}, false
	handshake := rowsCall("open, call, close", "total", 1)
	handshake.handshake = true
	markup := tools.Text{Text: words(16<<10, markupWords)}
	return []*work{
		rowsCall(oneRow, "total", 1),
		rowsCall("100 rows", "total", 100),
		rowsCall("1,000 rows", "total", 1000),
		rowsCall("64 KB argument", words(64<<10, proseWords), 1),
		call("16 KB of markup", "echo", markup, markup),
		list(list7), list(list200), handshake, withRules, listWithRule,
		resource(rewritten, "kit resource, 16 KB"), prompt(rewritten, "kit prompt"),
		searching(rewritten, "kit tool, hand-written schema", "search", found),
		searching(rewritten, "kit tool, confirmed", "delete", found),
		onStdio("stdio, 1 row", 1), onStdio("stdio, 100 rows", 100),
		resource(existing, "adopted resource, 16 KB"), prompt(existing, "adopted prompt"),
		searching(existing, "adopted tool, hand-written schema", "search", found),
		searching(existing, "adopted tool, 16 KB", "note", noteText),
		beside(existing, rowsCall("adopted typed tool, 1 row", "total", 1)),
		beside(existing, rowsCall("adopted typed tool, 100 rows", "total", 100)),
		beside(existing, &work{name: "adopted tools/list", method: "tools/list", params: map[string]any{}, check: wantTools(existingTools)}),
		abandoned("adopted, 600 sessions of one caller", 1), abandoned("adopted, 600 sessions of 600 callers", abandonedSessions),
		refused("429", http.StatusTooManyRequests, limited),
		refused("401", http.StatusUnauthorized, testbed),
	}
}

const (
	oneRow            = "1 row"
	abandonedSessions = 600
	noteURI           = "notes://readme"
)

var (
	proseWords  = []string{"the", "checkout", "fails", "when", "a", "coupon", "is", "applied,", "and", "total", "stays", "empty.\n"}
	markupWords = []string{
		`<div class="row">`, "</div>", `"quoted"`, "it's", "a && b", `C:\temp`, "<br/>\n", "naïve", "привет", "世界", "مرحبا", "👍", "error",
	}
	noteText = words(16<<10, proseWords)
)

// words draws from vocabulary, the same way each time, up to size bytes.
func words(size int, vocabulary []string) string {
	random := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	for text.Len() < size {
		fmt.Fprint(&text, vocabulary[random.IntN(len(vocabulary))], " ")
	}
	return text.String()
}
