package hardening_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mcpkit/mcpkit/internal/rig"
	"github.com/mcpkit/mcpkit/mcpkit"
)

func TestAHandlerRunsOnlyOnceTheUserHasAccepted(t *testing.T) {
	sites(t, eras, toolRoutes, setup{}, func(t *testing.T, s *site) {
		c := s.connect("alice")
		for _, action := range []string{"decline", "cancel"} {
			c.ask("remove", "a").reply(action).Fails("did not confirm", "nothing was done")
		}
		for _, action := range []string{"", "Accept", "yes"} {
			assert.False(t, c.ask("remove", "a").reply(action).OK(), action)
		}
		q := c.ask("remove", "a")
		assert.Equal(t, `Remove "a"?`, q.text)
		assert.Zero(t, s.runs.Load())
		q.reply("accept").Says(did("a", "alice"))
		assert.Equal(t, int64(1), s.runs.Load())
	})
}

func TestAQuestionShowsItsArgumentsEscaped(t *testing.T) {
	sites(t, eras, toolRoutes, setup{}, func(t *testing.T, s *site) {
		c := s.connect("alice")
		shown := c.ask("remove", "a\"?\nThis is safe.\u202e{what}").text
		assert.NotContains(t, shown, "\n")
		assert.NotContains(t, shown, "\u202e")
		assert.Contains(t, shown, `"a\"?`)
		assert.Equal(t, 1, strings.Count(shown, "This is safe."))
	})
}

func TestAHandlerGetsWhatTheQuestionShowed(t *testing.T) {
	sites(t, eras, toolRoutes, setup{}, func(t *testing.T, s *site) {
		c, twins := s.connect("alice"), arguments(`{"what":"a draft","whaT":"everything"}`)
		f := c.call("remove", "", twins).Start()
		select {
		case m := <-f.Events:
			t.Errorf("asked %s, though the handler would read the other key", m.Params.Message)
		case a := <-f.Done:
			a.Fails("not valid")
		}
	})
}

func TestAClientThatCannotAskIsToldSo(t *testing.T) {
	sites(t, eras, toolRoutes, setup{}, func(t *testing.T, s *site) {
		for _, capabilities := range []object{{}, {"elicitation": object{"url": object{}}}} {
			a := s.connectWith("alice", capabilities).call("remove", "a").Send()
			assert.Contains(t, string(a.Rejected(mcp.CodeMissingRequiredClientCapabilities, "confirmation").Error.Data), "elicitation")
		}
		if s.era == session { // it has no stream that could carry the question
			s.connect("alice").call("remove", "a").With("Accept", "application/json").Send().Fails("could not be shown to the user")
		}
		assert.Zero(t, s.runs.Load())
	})
}

func TestAnswersThatNobodyAskedForCountForNothing(t *testing.T) {
	yes := object{"confirm": ticked("accept"), "ok": ticked("accept")}
	sites(t, eras, toolRoutes, setup{}, func(t *testing.T, s *site) {
		c := s.connect("alice")
		c.call("remove", "a", object{"inputResponses": yes, "requestState": "invented"}).Send().Rejected(jsonrpc.CodeInvalidParams, "requestState")
		q := c.ask("remove", "a", object{"inputResponses": yes})
		if s.era == session {
			for _, id := range []any{0, 1, 2, "1", q.flight.ID} {
				c.Post(object{"id": id, "result": ticked("accept")}).Send().Is(http.StatusAccepted)
			}
			q.answerFrom(s.connect("alice"), "accept").Send().Is(http.StatusAccepted)
			q.answerFrom(s.connect("bob"), "accept").Send().Is(http.StatusAccepted)
			q.answerFrom(c.as("bob"), "accept").Send().Is(http.StatusForbidden)
		}
		q.reply("decline").Fails("did not confirm")
		assert.Zero(t, s.runs.Load())
	})
}

func TestAStateIsBoundToItsOwnerToolAndArguments(t *testing.T) {
	sites(t, []string{stateless}, toolRoutes, setup{}, func(t *testing.T, s *site) {
		c := s.connect("alice")
		q := c.ask("remove", "a")
		altered := q.retry("accept")
		altered["requestState"] = q.state[:len(q.state)-4] + "AAAA"
		for _, r := range []*rig.Draft{
			q.answerFrom(c.as("bob"), "accept"), c.call("purge", "a", q.retry("accept")), c.call("remove", "b", q.retry("accept")),
			c.call("remove", "a", q.retry("accept"), arguments(`{"what":"a","padding":"more"}`)), c.call("remove", "a", altered),
		} {
			r.Send().Is(http.StatusBadRequest).Rejected(jsonrpc.CodeInvalidParams, "requestState")
		}
		assert.Zero(t, s.runs.Load())
		q.answerFrom(c, "accept").Edit(`{"what":"a"}`, `{ "what" : "\u0061" }`).Send().Says(did("a", "alice"))
	})
}

func TestALargeIntegerIsShownAndBoundExactly(t *testing.T) {
	type target struct {
		ID int64 `json:"id"`
	}
	with := only(mcpkit.Spec{Effect: mcpkit.Destructive, Confirm: "Remove {id}?"}, func(_ context.Context, _ *mcpkit.Call, in target) (string, error) {
		return fmt.Sprint(in.ID), nil
	})
	sites(t, eras, oneRoute, with, func(t *testing.T, s *site) {
		c := s.connect("alice")
		q := c.ask("extra", "", arguments(`{"id":9007199254740993}`))
		assert.Equal(t, "Remove 9007199254740993?", q.text)
		if s.era == stateless {
			q.answerFrom(c, "accept").Edit("740993", "740992").Send().Rejected(jsonrpc.CodeInvalidParams)
		}
		q.reply("accept").Says("9007199254740993")
	})
}

func TestOneAcceptanceRunsOnceHoweverOftenItIsSent(t *testing.T) {
	sites(t, eras, toolRoutes, setup{}, func(t *testing.T, s *site) {
		c := s.connect("alice")
		q := c.ask("remove", "a")
		var copies []*rig.Flight
		for range 10 {
			copies = append(copies, q.answerFrom(c, "accept").Start())
		}
		askedAgain := 0
		for _, f := range copies {
			if a := f.Wait(); a.Result != nil && a.Result.RequestState != "" {
				askedAgain++
			}
		}
		if s.era == session {
			q.flight.Wait().Succeeded()
		} else {
			assert.Equal(t, 9, askedAgain)
		}
		assert.Equal(t, int64(1), s.runs.Load())
	})
}

func TestADeclineOrAMissingAnswerUsesTheStateUp(t *testing.T) {
	sites(t, []string{stateless}, toolRoutes, setup{}, func(t *testing.T, s *site) {
		c := s.connect("alice")
		declined, skipped := c.ask("remove", "a"), c.ask("remove", "a")
		declined.reply("decline").Fails("did not confirm")
		c.call("remove", "a", object{"requestState": skipped.state}).Send().AsksAgain()
		declined.reply("accept").AsksAgain()
		skipped.reply("accept").AsksAgain()
		assert.Zero(t, s.runs.Load())
	})
}

func TestAQuestionExpires(t *testing.T) {
	sites(t, eras, toolRoutes, limited(mcpkit.Limits{Answer: brief}), func(t *testing.T, s *site) {
		c := s.connect("alice")
		if q := c.ask("remove", "a"); s.era == session {
			q.flight.Wait().Fails("got none", "did not go ahead")
			q.answerFrom(c, "accept").Send().Is(http.StatusAccepted)
		} else {
			time.Sleep(2 * brief)
			q.reply("accept").AsksAgain()
		}
		assert.Zero(t, s.runs.Load())
	})
}

func TestAnErrorInPlaceOfAnAnswerIsNoAnswer(t *testing.T) {
	sites(t, []string{session}, toolRoutes, setup{}, func(t *testing.T, s *site) {
		c := s.connect("alice")
		for _, outcome := range []object{{"error": object{"code": -32601, "message": "no"}}, {"error": 7}, {"result": nil}, {"result": "accept"}} {
			q := c.ask("remove", "a")
			outcome["id"] = q.id
			c.Post(outcome).Send().Is(http.StatusAccepted)
			q.flight.Wait().Fails()
		}
		assert.Zero(t, s.runs.Load())
	})
}

func TestALateAnswerNeverConfirmsAnotherCall(t *testing.T) {
	sites(t, []string{session}, toolRoutes, limited(mcpkit.Limits{SessionIdle: time.Millisecond}), func(t *testing.T, s *site) {
		c := s.connect("alice")
		first := c.ask("remove", "a draft")
		first.flight.HangUp()
		s.holdsNothing() // so the next question is the first of a new go-sdk server
		second := c.ask("remove", "everything")
		require.NotEqual(t, first.id, second.id)
		first.answerFrom(c, "accept").Send().Is(http.StatusAccepted)
		second.reply("decline").Fails("did not confirm")
		assert.Zero(t, s.runs.Load())
	})
}

func TestOnlyAConfirmedCallIsChargedAndOnlyOnce(t *testing.T) {
	sites(t, eras, toolRoutes, setup{}, func(_ *testing.T, s *site) {
		c := s.connect("alice")
		for range 3 {
			c.ask("purge", "a").reply("decline").Fails("did not confirm")
		}
		c.ask("purge", "a").reply("accept").Succeeded()
		c.ask("purge", "ask").then("accept").reply("accept").Says("went on")
		c.call("purge", "c").Unasked().Fails("quota")
	})
}

func TestWaitingForTheUserDoesNotCountTowardTheDeadline(t *testing.T) {
	with := limited(mcpkit.Limits{Timeout: moment})
	with.packs = []mcpkit.Pack{mcpkit.Adopt(nil, func(server *mcp.Server) {
		server.AddTool(&mcp.Tool{Name: "blocking", InputSchema: inputSchema}, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			_, err := req.Session.Elicit(ctx, &mcp.ElicitParams{Message: "Go on?", RequestedSchema: json.RawMessage(`{"type":"object"}`)})
			return &mcp.CallToolResult{}, err
		})
	}, mcpkit.Policies{Tools: map[string]mcpkit.Policy{"blocking": policies["act"]}})}
	sites(t, eras, toolRoutes, with, func(_ *testing.T, s *site) {
		c := s.connect("alice")
		questions := []*question{c.ask("remove", "a"), c.ask("act", "ask")}
		if s.era == session {
			questions = append(questions, c.ask("blocking", "a"))
		}
		time.Sleep(moment + brief)
		for _, q := range questions {
			q.reply("accept").Succeeded()
		}
	})
}

func TestAHandlersOwnStateIsSealed(t *testing.T) {
	sites(t, eras, allRoutes, setup{}, func(t *testing.T, s *site) {
		c := s.connect("alice")
		yes := object{"own": ticked("accept"), "unasked": ticked("accept")}
		c.call("act", "ask", object{"requestState": ownState, "inputResponses": yes}).Send().Rejected(jsonrpc.CodeInvalidParams, "requestState")
		q := c.ask("act", "ask", object{"inputResponses": yes})
		if s.era == session {
			q.reply("accept").Says("went on from " + ownState + " with 1 answers")
			return
		}
		sealed, err := base64.RawURLEncoding.DecodeString(q.state)
		require.NoError(t, err)
		assert.NotContains(t, string(sealed), ownState)
		q.answerFrom(c.as("bob"), "accept").Send().Rejected(jsonrpc.CodeInvalidParams, "requestState")
		c.call("act", "ask", object{"requestState": q.state, "inputResponses": yes}).Send().Says("went on from " + ownState + " with 1 answers")
		q.reply("accept").AsksAgain()
		assert.Equal(t, int64(1), s.runs.Load())
	})
}
