package seal

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/go-json-experiment/json"
)

// A State is what a request needs in order to go on once its questions are
// answered.
type State struct {
	// Question names the pending record in the store, which makes the state
	// single-use.
	Question string `json:"q"`
	// Expires is in Unix milliseconds.
	Expires int64 `json:"e"`
	// Asked holds the questions, by key. Answers to others do not count.
	Asked map[string]Asked `json:"k,omitempty"`
	// Started is set once the call has been confirmed and charged.
	Started bool `json:"s,omitzero"`
	// Handler is the handler's own state.
	Handler []byte `json:"h,omitempty"`
}

// Asked is what checking a question's answer needs.
type Asked struct {
	Method string `json:"m"`
	// Form is the JSON Schema of a form's content.
	Form []byte `json:"f,omitempty"`
}

// A Binding names the one request that a state belongs to.
type Binding struct {
	Owner, Method, Name string
	Arguments           []byte // in canonical form
}

func (b Binding) digest() []byte {
	var parts []byte
	for _, part := range []string{b.Owner, b.Method, b.Name} {
		parts = append(binary.AppendUvarint(parts, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(append(parts, b.Arguments...))
	return sum[:]
}

// States seals and opens request states.
type States struct{ keys keyring }

// NewStates returns states that any holder of one of the secrets can open.
func NewStates(secrets [][]byte) (*States, error) {
	keys, err := newKeyring("request state", secrets)
	return &States{keys}, err
}

// Seal returns the state as a requestState.
func (s *States) Seal(state State, binding Binding) (string, error) {
	plain, err := json.Marshal(state)
	return s.keys.seal(plain, binding.digest()), err
}

// Open fails for a state that was altered, or sealed for another request.
func (s *States) Open(text string, binding Binding) (State, bool) {
	var state State
	plain, ok := s.keys.open(nil, text, binding.digest())
	ok = ok && json.Unmarshal(plain, &state) == nil
	return state, ok
}
