package mcpkittest

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/mcpkit/mcpkit/auth"
	"github.com/mcpkit/mcpkit/internal/sdkerror"
	"github.com/mcpkit/mcpkit/mcpkit"
	"github.com/mcpkit/mcpkit/mcpkit/internal/validate"
)

// A trial makes the sample calls, and variations of them.
type trial struct {
	t testing.TB
	findings
	check            Check
	packs            []mcpkit.Pack
	caller, stranger auth.Principal

	server  *Server
	log     *recorder
	clients map[string]*Client // by owner

	canary     *canary // made when it is first needed
	sawHostile bool
	turnedPage map[string]bool // by tool, for those that had a sample to page through
}

// An outcome is how one call went.
type outcome struct {
	Result[any]
	args Args
	err  error
}

func (tr *trial) run(tools []definition, given []Sample) {
	tr.t.Helper()
	tr.turnedPage = map[string]bool{}
	tr.restart()
	byName := map[string]definition{}
	var implied []Sample
	for _, tool := range tools {
		byName[tool.Name] = tool
		switch {
		case slices.ContainsFunc(given, func(s Sample) bool { return s.Tool == tool.Name }):
		case tool.reads && len(tool.input.list("required")) == 0:
			implied = append(implied, Sample{Tool: tool.Name})
		default:
			tr.add(ruleSample, tool.Name, "it was never called, so its results are unchecked. Add a call that succeeds to Check.Samples.")
		}
	}
	for _, sample := range append(implied, given...) {
		args := Args{}
		if tool, ok := byName[sample.Tool]; !ok {
			tr.add(ruleSample, sample.Tool, "there is no such tool. Correct the sample.")
		} else if err := convertExactly(sample.Args, &args); err != nil {
			tr.add(ruleSample, sample.Tool, "its arguments are not JSON: %v", err)
		} else {
			tr.sample(tool, args)
		}
	}
	for tool, turned := range tr.turnedPage {
		if !turned {
			tr.add(ruleSample, tool, "no sample had a second page, so its paging is unchecked. Give it sample data with at least two items.")
		}
	}
	if !tr.sawHostile && len(tools) > 0 {
		tr.add(ruleSample, "hostile-text", "no result contained mcpkittest.Hostile, so the envelope is unchecked. Put it in the sample data, wherever there could be untrusted text.")
	}
}

func (tr *trial) sample(tool definition, args Args) {
	tr.t.Helper()
	// The stranger goes first, since the caller's write may remove what it aims at.
	// It adds nothing of its own, which could later pass for the caller's.
	var strangers outcome
	if tool.reads || tool.destroys || tool.takesID(args) {
		strangers = tr.call(tr.stranger, tool, args)
	}
	own := tr.call(tr.caller, tool, args)
	if strangers.Raw != nil {
		tr.checkIsolation(tool, own, strangers)
	} else if own.err == nil && strangers.err != nil && strings.Contains(strangers.err.Error(), "unknown tool") {
		tr.add(ruleSample, tool.Name, "it is hidden from the stranger, so its isolation is unchecked. Give Check.Stranger what the tool's Visible asks for.")
	}
	if own.err != nil {
		if !tr.breaksSchema(own) {
			tr.add(ruleSample, tool.Name, "the sample %s failed, so its results are unchecked. Fix the tool, the sample or the scopes and attributes of Check.Caller: %v", compact(args), own.err)
		}
		return
	}
	tr.checkLength(tool, own.Value)
	if tool.reads {
		tr.checkPaging(tool, args)
		tr.sendHostileText(tool, args)
		tr.sendCanaries(tool, args)
	}
}

// restart begins with a new server, whose quotas are unspent.
func (tr *trial) restart() {
	tr.t.Helper()
	config := tr.check.config()
	tr.log = new(recorder)
	config.Logger, config.Audit = slog.New(tr.log), slog.New(slog.DiscardHandler)
	tr.server, tr.clients = tr.check.start(tr.t, config, tr.packs), map[string]*Client{}
}

// call applies the rules that hold for every result.
func (tr *trial) call(as auth.Principal, tool definition, args Args) outcome {
	tr.t.Helper()
	o, record := tr.callOnce(as, tool, args)
	if record.Refusal == mcpkit.RefusedQuota {
		tr.restart()
		o, record = tr.callOnce(as, tool, args)
	}
	for _, logged := range tr.log.all() {
		if o.err != nil && logged.text("trace_id") == record.TraceID && logged.text("error") != "" {
			o.err = fmt.Errorf("%w (logged: %s)", o.err, logged.text("error"))
		}
	}
	tr.checkOutputSchema(tool, o)
	if o.Raw != nil {
		tr.checkEnvelope(tool, o)
	}
	return o
}

func (tr *trial) callOnce(as auth.Principal, tool definition, args Args) (outcome, AuditRecord) {
	tr.t.Helper()
	client := tr.clients[as.Owner()]
	if client == nil {
		client = tr.server.Connect(tr.t, as, Stateless)
		collect(tr.t, client.Tools(tr.t.Context(), nil)) // go-sdk learns from the list which arguments go in headers too
		tr.clients[as.Owner()] = client
	}
	client.WillAccept(nil)
	result, err := Await[any](tr.t, client, tool.Name, args)
	if result.Raw == nil {
		delete(tr.clients, as.Owner()) // an HTTP error can end go-sdk's session
	} else if value := result.Raw.StructuredContent; value != nil { // as it came, with its numbers exact
		if wrapper, ok := envelopeOf(value); ok {
			value = wrapper["untrusted"]
		}
		result.Value = value
	}
	var record AuditRecord
	if records := tr.server.Audit(); len(records) > 0 {
		record = records[len(records)-1]
	}
	return outcome{result, args, err}, record
}

// breaksSchema reports whether the server withheld a result for its shape.
func (tr *trial) breaksSchema(o outcome) bool {
	return o.err != nil && (strings.Contains(o.err.Error(), "OutputSchema") || sdkerror.InvalidOutput(o.err.Error()))
}

func (tr *trial) checkOutputSchema(tool definition, o outcome) {
	err := o.err
	if err == nil && tool.OutputSchema != nil {
		var validator *validate.Validator
		if validator, err = validate.Compile([]byte(compact(tool.OutputSchema)), false); err == nil {
			err = validator.Check([]byte(compact(o.Raw.StructuredContent)))
		}
	} else if !tr.breaksSchema(o) {
		return
	}
	if err != nil {
		tr.add(ruleOutputSchema, tool.Name, "the result of %s does not match its schema, and clients discard such a result. "+
			"Fix the result or the schema, or let the schema be inferred: %v", compact(o.args), err)
	}
}

// compact returns the JSON of a value that was decoded from JSON.
func compact(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSpace(text.String())
}

// convertExactly gives arguments the types that results have.
func convertExactly(from Args, to *Args) error {
	encoded, err := json.Marshal(with(from, nil))
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(strings.NewReader(string(encoded)))
	decoder.UseNumber()
	return decoder.Decode(to)
}

func with(args, changes Args) Args {
	merged := Args{}
	maps.Copy(merged, args)
	maps.Copy(merged, changes)
	return merged
}

// walk visits a JSON value and everything in it. An item has its list's key.
func walk(key string, value any, visit func(key string, value any)) {
	visit(key, value)
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			walk(key, value[key], visit)
		}
	case []any:
		for _, item := range value {
			walk(key, item, visit)
		}
	}
}
