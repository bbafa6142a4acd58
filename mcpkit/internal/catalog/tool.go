package catalog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpkit/mcpkit/envelope"
	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/mcpkit/internal/request"
	"github.com/mcpkit/mcpkit/mcpkit/internal/result"
	"github.com/mcpkit/mcpkit/mcpkit/internal/schema"
	"github.com/mcpkit/mcpkit/mcpkit/internal/validate"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
)

// A Tool is a definition and a policy in the form that calls need.
type Tool struct {
	result.Tool
	Policy    Policy
	Scopes    Scopes
	Arguments *validate.Validator
	Mirrors   schema.Mirrors
	// Bind is nil for an adopted tool, which go-sdk runs.
	Bind Binder

	description string
	source      []byte // the definition as it was given
	listing     []byte // and as tools/list shows it

	listingWithTasks []byte  // of a long-running tool, for a client with tasks
	waitsFor         []*Tool // the long-running tools, if this is the wait tool
}

// A Binder readies a tool's functions for one call, whose arguments are valid.
type Binder func(req *request.Request, arguments wire.Value) (Functions, error)

// Functions are a tool's code, with one call's arguments.
type Functions struct {
	Handle func(context.Context, *Round) (result.Output, error)
	// Describe, which may be nil, adds to the question of a confirmation.
	Describe func(context.Context, *Round) (string, error)
}

// AnyObject is the schema that takes any arguments.
var AnyObject = json.RawMessage(`{"type":"object"}`)

var (
	placeholder = regexp.MustCompile(`\{[A-Za-z0-9_-]+\}`)
	// go-sdk infers this for every slice and pointer, and some clients refuse a
	// list of types. Null is still accepted.
	orNull = regexp.MustCompile(`"type":\["null",("[a-z]+")\]`)
)

// An Origin says who wrote a tool's input schema.
type Origin uint8

// The origins of a schema.
const (
	Inferred Origin = iota
	HandWritten
	FromSDK
)

// Compile returns a tool even with an error, so that its name can still be
// checked for clashes.
func Compile(definition *mcp.Tool, origin Origin, policy Policy) (*Tool, error) {
	t := &Tool{
		Tool:   result.Tool{Name: definition.Name, Writes: policy.Effect != ReadOnly, Adopted: origin == FromSDK, Waived: policy.Waived, ResultBytes: policy.ResultBytes},
		Policy: policy, Scopes: needed(policy.Scopes), description: definition.Description,
	}
	mistakes := append(policy.check(), t.checkTask())
	if !wire.PortableName(t.Name) {
		mistakes = append(mistakes, errors.New("clients refuse this name: use 1 to 64 letters, digits, underscores and hyphens"))
	}
	mistakes = append(mistakes, errboundary.Catch(func() error { return t.compileSchemas(definition, origin) }))
	return t, errors.Join(mistakes...)
}

// Redefined returns an adopted tool as a handler has since defined it: t itself
// if nothing has changed.
func (t *Tool) Redefined(definition *mcp.Tool) (*Tool, error) {
	source, err := json.Marshal(definition)
	if err == nil && !bytes.Equal(source, t.source) {
		if t, err = Compile(definition, FromSDK, t.Policy); err == nil {
			err = t.checkHooks()
		}
	}
	return t, About("tool", definition.Name, err)
}

func (t *Tool) compileSchemas(definition *mcp.Tool, origin Origin) (err error) {
	if t.source, err = json.Marshal(definition); err != nil {
		return err
	}
	input, err := json.Marshal(definition.InputSchema)
	if err != nil {
		return err
	}
	if t.Arguments, err = validate.Compile(input, origin == Inferred); err != nil {
		return fmt.Errorf("its input schema: %w", err)
	}
	t.Mirrors, t.Paged = schema.FindMirrors(input), t.Arguments.HasProperty("limit")
	listed := *definition
	if origin == FromSDK {
		input = orNull.ReplaceAll(input, []byte(`"type":$1`))
	}
	listed.InputSchema = json.RawMessage(schema.Listed(input, origin == Inferred))
	if listed.OutputSchema != nil {
		if listed.OutputSchema, err = t.listedOutput(definition.OutputSchema); err != nil {
			return fmt.Errorf("its output schema: %w", err)
		}
	}
	if len(t.Policy.Meta) > 0 {
		listed.Meta = mergeMeta(definition.Meta, t.Policy.Meta)
	}
	listed.Annotations = t.listedHints(definition.Annotations)
	if t.listing, err = json.Marshal(listed); err != nil || t.Policy.Task == nil {
		return err
	}
	// A client without tasks may get a handle in place of the result, and would
	// refuse it for not fitting a schema.
	t.listingWithTasks, listed.OutputSchema = t.listing, nil
	t.listing, err = json.Marshal(listed)
	return err
}

// listedOutput makes an output schema agree with the envelope.
func (t *Tool) listedOutput(given any) (json.RawMessage, error) {
	output, _ := json.Marshal(given) // it has been encoded with its definition
	output = schema.ListedOutput(output)
	if t.Waived.Has(result.TrustOutput | result.KeepOutputShape) {
		return output, nil
	}
	return envelope.Schema(output)
}

// listedHints makes the annotations, which may be nil, agree with the policy.
func (t *Tool) listedHints(given *mcp.ToolAnnotations) *mcp.ToolAnnotations {
	var hints mcp.ToolAnnotations
	if given != nil {
		hints = *given
	}
	hints.ReadOnlyHint = !t.Writes
	hints.IdempotentHint = hints.IdempotentHint || hints.ReadOnlyHint
	hints.DestructiveHint = new(t.Policy.Effect == Destructive)
	return &hints
}

// Question returns the tool's confirmation, with each argument that it names
// replaced by show.
func (t *Tool) Question(show func(argument string) string) string {
	return placeholder.ReplaceAllStringFunc(t.Policy.Confirm, func(match string) string { return show(match[1 : len(match)-1]) })
}

// CheckArgumentNames reports each name in the confirmation or a hook that is not an argument.
func (t *Tool) CheckArgumentNames() error {
	err := t.checkHooks()
	t.Question(func(argument string) string {
		if !t.Arguments.HasProperty(argument) {
			err = errors.Join(err, fmt.Errorf("its question shows {%s}, which is not an argument", argument))
		}
		return ""
	})
	return err
}
