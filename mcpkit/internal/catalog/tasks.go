package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpkit/mcpkit/mcpkit/internal/request"
	"github.com/mcpkit/mcpkit/mcpkit/internal/result"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
)

// WaitTool is the name of the tool by which a client without tasks waits for one.
const WaitTool = "wait_for_task"

// maxTaskTime keeps a task's times far from overflow.
const maxTaskTime = 365 * 24 * time.Hour

// A Task holds the terms of a long-running tool. The public type documents them.
type Task struct {
	Limit                time.Duration
	Required, Idempotent bool
	AskFirst             Hook[mcp.InputRequestMap]
	// Engine is set if the handler only starts a job.
	Engine *Engine
}

// An Engine reads and cancels the job that a round names.
type Engine struct {
	Read   func(context.Context, *Round) (JobState, error)
	Cancel func(context.Context, *Round) error
}

// A JobState is how a job stands.
type JobState struct {
	Status string
	Done   bool
	Output result.Output
	Err    error
}

func (t *Tool) checkTask() error {
	switch task := t.Policy.Task; {
	case task == nil:
	case t.Adopted:
		return errors.New("an adopted tool cannot be a Task, since its session ends with its request; write it with NewTool")
	case task.Limit < time.Millisecond || task.Limit > maxTaskTime:
		return errors.New("its Task needs a Limit of a millisecond to a year; write it as mcpkit.UpTo(10 * time.Minute)")
	}
	return nil
}

func (t *Tool) listingFor(req *request.Request) []byte {
	if t.listingWithTasks != nil && req.HasTasks() {
		return t.listingWithTasks
	}
	return t.listing
}

// Waits reports whether t is the [WaitTool].
func (t *Tool) Waits() bool { return t.waitsFor != nil }

// listedFor reports whether req's caller is shown the tool.
func (t *Tool) listedFor(req *request.Request) bool {
	if t.Waits() {
		return slices.ContainsFunc(t.waitsFor, func(long *Tool) bool { return long.listedFor(req) })
	}
	return (t.Policy.ListForStepUp || t.Scopes.HeldBy(&req.Principal)) && t.existsFor(req)
}

var waitDefinition = &mcp.Tool{
	Name: WaitTool, Title: "Wait for a task",
	Description: "Waits for a long-running call that answered with a taskId, and returns that call's result. " +
		"If the task is still working, it says so: call this again with the same taskId.",
	Annotations: &mcp.ToolAnnotations{OpenWorldHint: new(false)},
	InputSchema: json.RawMessage(`{"type":"object","properties":{"taskId":{"type":"string","minLength":1,"maxLength":64,` +
		`"description":"The taskId that the long-running call gave."}},"required":["taskId"],"additionalProperties":false}`),
}

// addTasks announces the extension and adds the wait tool, if any tool is
// long-running. That tool is in no toolset: it comes with those that need it.
func (b *Builder) addTasks() {
	c := b.catalog
	var waitsFor []*Tool
	for _, t := range c.KitTools {
		if task := t.Policy.Task; task != nil {
			if c.hasTasks = true; !task.Required {
				waitsFor = append(waitsFor, t)
			}
		}
	}
	if c.hasTasks {
		b.DeclareExtension(wire.TasksExtension, nil, nil)
	}
	if waitsFor == nil {
		return
	}
	if c.defined(WaitTool) != nil {
		b.Fail(About("tool", WaitTool, errors.New("the server adds a tool of this name for long-running tools; rename yours")))
	}
	t, err := Compile(waitDefinition, HandWritten, Policy{Effect: ReadOnly, Scopes: []string{AnyCaller}})
	b.Fail(err)
	t.waitsFor, t.Bind = waitsFor, func(*request.Request, wire.Value) (Functions, error) { return Functions{}, nil }
	c.tools[WaitTool], c.KitTools = t, append(c.KitTools, t)
}

// HasTasks reports whether any tool is long-running.
func (c *Catalog) HasTasks() bool { return c.hasTasks }

// ServesTask reports whether req is for a method of the Tasks extension that
// this server has. The extension is not defined for sessions.
func (c *Catalog) ServesTask(req *request.Request) bool {
	return c.hasTasks && req.Stateless && req.Message.Kind == wire.Request && wire.IsTaskMethod(req.Message.Method)
}
