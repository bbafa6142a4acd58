package hardening_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mcpkit/mcpkit/internal/rig"
	"github.com/mcpkit/mcpkit/mcpkit"
)

func TestEachToolCallHasOneAuditRecord(t *testing.T) {
	const token, argument = "alice:read+write+token-text", "argument-text"
	sites(t, eras, toolRoutes, setup{}, func(t *testing.T, s *site) {
		c, calls := s.connect(token), 0
		audited := func(a *rig.Answer, tool string, outcome mcpkit.OutcomeKind) {
			calls++
			records := s.log.records("tool call")
			require.Len(t, records, calls, "the record is written before the answer leaves")
			record := records[calls-1]
			assert.Subset(t, record, object{"tool": tool, "caller": "test||alice", "trace_id": a.TraceID(), "outcome": string(outcome)})
			assert.Contains(t, record, "duration")
		}
		audited(c.call("act", argument).Send(), "act", mcpkit.OutcomeOK)
		audited(c.call("act", "panic").Send(), "act", mcpkit.OutcomeToolError)
		audited(c.call("act", "", object{"arguments": object{"what": []string{argument}}}).Send(), "act", mcpkit.OutcomeToolError)
		audited(c.call("guarded", argument).Send(), "guarded", mcpkit.OutcomeProtocolError)
		audited(c.call("unknown", argument).Send(), "unknown", mcpkit.OutcomeProtocolError)
		audited(c.call(token, argument).Send(), "[REDACTED]", mcpkit.OutcomeProtocolError)
		c.Request("tools/list", object{}).Send().Succeeded()
		q := c.ask("remove", argument)
		if s.era == stateless { // the question ended a call of its own
			assert.Equal(t, "input_required", s.log.records("tool call")[calls]["outcome"])
			calls++
		}
		audited(q.reply("accept"), "remove", mcpkit.OutcomeOK)

		c.busy("act", "wait").HangUp()
		rig.Eventually(t, "a cancelled call is audited", func() bool { return len(s.log.records("tool call")) > calls })
		assert.Equal(t, "cancelled", s.log.records("tool call")[calls]["outcome"])
		for _, private := range []string{"token-text", argument, c.Session, q.state} {
			if private != "" {
				assert.NotContains(t, s.log.String(), private)
			}
		}
	})
}

func TestAFloodDoesNotFillTheLog(t *testing.T) {
	sites(t, eras, oneRoute, sparse(2), func(t *testing.T, s *site) {
		c := s.connect("alice")
		began := time.Now()
		c.exhaust()
		for range 200 {
			c.call("act", "ok").Send()
		}
		assert.LessOrEqual(t, strings.Count(s.log.String(), "\n"), 40+int(11*time.Since(began).Seconds()), "refusals are sampled at ten a second")
	})
}

func TestOneIDRunsFromTheRequestToTheHandlerAndBack(t *testing.T) {
	const given = "4bf92f3577b34da6a3ce929d0e0e4736"
	sites(t, eras, allRoutes, setup{}, func(t *testing.T, s *site) {
		c, seen := s.connect("alice"), map[string]bool{}
		for _, parent := range []string{"", "", "00-" + given + "-00f067aa0ba902b7-01", "00-" + given[:30] + `"}-00f067aa0ba902b7-01`} {
			a := c.call("act", "context").With("Traceparent", parent).With("X-Trace-Id", "chosen").Send()
			a.Says("trace " + a.TraceID())
			seen[a.TraceID()] = true
		}
		assert.Len(t, seen, 4)
		assert.True(t, seen[given])
		c.as("").call("act", "ok").Send().Is(http.StatusUnauthorized).TraceID()
		c.call("act", "ok").With("Origin", "null").Send().Is(http.StatusForbidden).TraceID()
	})
}
