package pipeline

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	strict "github.com/go-json-experiment/json"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpkit/mcpkit/envelope"
	"github.com/mcpkit/mcpkit/mcpkit/internal/request"
	"github.com/mcpkit/mcpkit/mcpkit/internal/result"
	"github.com/mcpkit/mcpkit/mcpkit/internal/seal"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
)

// encodeQuestions gives each question the form that it has on the wire.
func encodeQuestions(asked *result.Questions) (pending, error) {
	round := pending{
		State:  seal.State{Asked: map[string]seal.Asked{}, Started: !asked.Confirmation, Handler: []byte(asked.State)},
		params: map[string][]byte{},
	}
	for key, question := range asked.Requests {
		var one seal.Asked
		switch typed := question.(type) {
		case *mcp.ElicitParams:
			elicit := *typed
			one.Method, elicit.Mode, question = wire.Elicit, cmp.Or(elicit.Mode, "form"), &elicit // a link has been given its mode
			// A confirmation checks its own answer, and takes a wrong one as a no.
			if elicit.RequestedSchema != nil && !asked.Confirmation {
				one.Form, _ = result.Marshal(elicit.RequestedSchema) // it is encoded again below
			}
		case *mcp.CreateMessageParams, *mcp.CreateMessageWithToolsParams:
			one.Method = wire.CreateMessage
		case *mcp.ListRootsParams:
			one.Method = wire.ListRoots
		default:
			return pending{}, fmt.Errorf("the question %s has the unknown type %T", envelope.Quote(key), question)
		}
		params, err := result.Marshal(question)
		if err != nil {
			return pending{}, err
		}
		round.Asked[key], round.params[key] = one, params
	}
	return round, nil
}

// decodeAnswers keeps the answers to what was asked, each in its question's type.
func decodeAnswers(state seal.State, sent map[string]json.RawMessage) (turn, error) {
	now := turn{Turn: request.Turn{State: string(state.Handler)}, started: state.Started}
	for key, asked := range state.Asked {
		if sent[key] == nil {
			continue
		}
		answer, err := decodeAnswer(asked, sent[key])
		if err != nil {
			return turn{}, fmt.Errorf("the answer %s does not fit its question: %w", envelope.Quote(key), err)
		}
		if now.Answers == nil {
			now.Answers = mcp.InputResponseMap{}
		}
		now.Answers[key] = answer
	}
	return now, nil
}

var errAnswerShape = errors.New("it is not a result of that method")

func decodeAnswer(asked seal.Asked, data []byte) (mcp.InputResponse, error) {
	var answer mcp.InputResponse
	switch asked.Method {
	case wire.Elicit:
		return decodeForm(asked.Form, data)
	case wire.CreateMessage:
		answer = new(mcp.CreateMessageWithToolsResult)
	default:
		answer = new(mcp.ListRootsResult)
	}
	if wire.Decode(data, answer) != nil {
		return nil, errAnswerShape // the decoder's words name Go types
	}
	return answer, nil
}

func decodeForm(document, data []byte) (*mcp.ElicitResult, error) {
	answer := new(mcp.ElicitResult)
	if strict.Unmarshal(data, answer) != nil { // wire.Decode would take 5 KB for the content's map
		return nil, errAnswerShape
	}
	if document == nil || answer.Action != "accept" || answer.Content == nil {
		return answer, nil
	}
	return answer, checkForm(document, answer)
}

// checkForm validates a form's content, and fills in its defaults.
func checkForm(document []byte, answer *mcp.ElicitResult) error {
	var form jsonschema.Schema
	if err := json.Unmarshal(document, &form); err != nil {
		return err
	}
	resolved, err := form.Resolve(nil)
	if err == nil {
		err = resolved.Validate(answer.Content)
	}
	if err == nil {
		err = resolved.ApplyDefaults(&answer.Content)
	}
	return err
}
