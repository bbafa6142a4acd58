// Package pipeline takes a tool call from its arguments to its answer, step by
// step. It also has what resources and prompts share with tools: the deadline,
// and rounds of questions.
package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/mcpkit/internal/addon"
	"github.com/mcpkit/mcpkit/mcpkit/internal/catalog"
	"github.com/mcpkit/mcpkit/mcpkit/internal/gate"
	"github.com/mcpkit/mcpkit/mcpkit/internal/hub"
	"github.com/mcpkit/mcpkit/mcpkit/internal/jsontree"
	"github.com/mcpkit/mcpkit/mcpkit/internal/refusal"
	"github.com/mcpkit/mcpkit/mcpkit/internal/request"
	"github.com/mcpkit/mcpkit/mcpkit/internal/result"
	"github.com/mcpkit/mcpkit/mcpkit/internal/seal"
	"github.com/mcpkit/mcpkit/mcpkit/internal/validate"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
	"github.com/mcpkit/mcpkit/mcpkit/internal/worker"
	"github.com/mcpkit/mcpkit/mcpkit/store"
)

// A Pipeline runs calls. Its fields are set once, before the first.
type Pipeline struct {
	Hub    *hub.Hub
	Store  store.Store
	States *seal.States
	Format *result.Format
	Log    *slog.Logger
	// Approver, if it is set, decides confirmations in place of the client.
	Approver addon.Approver
	// Accounts are those that users can connect, by the address of their page.
	Accounts map[string]addon.Connected
	Tasks    Tasks

	Timeout, AnswerTimeout time.Duration
	Depth                  int

	IgnoredArguments []string

	workers     worker.Pool
	jobs, calls sync.Pool
}

// A Call is one call of a kit tool or an adopted one, by a caller who has its scopes.
type Call struct {
	*Pipeline
	req  *request.Request
	tool *catalog.Tool
	bind catalog.Binder

	validated bool
	invalid   error
	arguments wire.Value
	functions catalog.Functions
	charged   bool
	task      string // the id of the one that the call has started, or waits for
	run       Run    // if the call is a task's own

	turn     turn
	round    *catalog.Round
	bill     gate.Bill   // what is still to be paid
	confirms bool        // the user has yet to accept this call
	handling atomic.Bool // the handler may have changed something
	output   result.Output
	reply    result.Reply

	askedToConnect bool
}

// steps is the way of a tool call. The first to fail ends it. One that needs
// answers from the client ends this round, and the next starts from the top.
var steps = []step{
	(*Call).validate,
	(*Call).openRound,
	(*Call).authorize,
	(*Call).decideToConfirm,
	(*Call).price,
	(*Call).checkQuota,
	(*Call).admitTask,
	(*Call).confirm,
	(*Call).chargeQuota,
	(*Call).askFirst,
	(*Call).serveOrStart,
}

// innerSteps are those that serve runs inside the team's middleware.
var innerSteps = []step{
	(*Call).handle,
	(*Call).encode,
}

type step func(*Call, context.Context) error

func (c *Call) take(ctx context.Context, steps []step) error {
	for _, step := range steps {
		if err := step(c, ctx); err != nil {
			return err
		}
	}
	return nil
}

// NewCall returns a call that has not started.
func (p *Pipeline) NewCall(req *request.Request, tool *catalog.Tool, bind catalog.Binder) *Call {
	c, ok := p.calls.Get().(*Call)
	if !ok {
		c = new(Call)
	}
	c.Pipeline, c.req, c.tool, c.bind = p, req, tool, bind
	return c
}

// Run takes the call through its steps, and puts its output in an envelope
// within the size cap. Each round has the whole deadline. c is used up.
func (c *Call) Run(ctx context.Context) (result.Reply, error) {
	reply, err := c.rounds(ctx)
	if free := &c.calls; err == nil { // otherwise a step may still be running
		*c = Call{}
		free.Put(c)
	}
	return reply, err
}

func (c *Call) rounds(ctx context.Context) (result.Reply, error) {
	if c.req.Message.State != "" { // a state is bound to the accepted arguments
		c.invalid = c.validateFirst(ctx)
	}
	if c.invalid != nil {
		return result.Reply{}, c.invalid
	}
	subject := func() (string, []byte) { return c.tool.Name, jsontree.Canonical(c.arguments.Tree) }
	c.resumeTask(subject)
	return c.converse(ctx, c.req, subject, func(now turn) (result.Reply, error) {
		if c.task != "" {
			return c.Tasks.Follow(ctx, c.req, c.task, now.Answers)
		}
		c.turn = now
		c.handling.Store(false)
		c.awaitApproval(ctx)
		if err := c.awaitAccount(ctx); err != nil {
			return result.Reply{}, err
		}
		ctx, err := c.recheckCaller(ctx)
		if err != nil {
			return result.Reply{}, err
		}
		reply, err := c.Within(ctx, c.req, c.deadline(), func(ctx context.Context) (result.Reply, error) {
			if err := c.take(ctx, steps); err != nil {
				return result.Reply{}, err
			}
			return c.reply, nil
		})
		if err == nil && c.task != "" {
			return c.Tasks.Follow(ctx, c.req, c.task, nil)
		}
		return reply, c.warnOfChange(err)
	})
}

// validateFirst runs the first step by itself.
func (c *Call) validateFirst(ctx context.Context) error {
	_, err := c.Within(ctx, c.req, c.deadline(), func(ctx context.Context) (result.Reply, error) { return result.Reply{}, c.validate(ctx) })
	return err
}

func (c *Call) deadline() Deadline {
	return Deadline{Limit: c.tool.Policy.Timeout, Pausable: c.tool.Adopted}
}

func (c *Call) validate(context.Context) (err error) {
	if c.validated {
		return nil
	}
	sent := c.req.Message.Arguments
	rules := validate.Rules{MaxDepth: c.Depth, DropBlanks: !c.tool.Writes, Ignored: c.IgnoredArguments}
	var problems []errboundary.Field
	if c.arguments, problems = c.tool.Arguments.AcceptArguments(sent, rules); problems != nil {
		return result.InvalidArguments(problems...)
	}
	if c.req.Stateless && c.req.HTTP != nil {
		if err := refusal.BadMessage(c.tool.Mirrors.Check(c.req.HTTP.Header, sent.Raw, c.arguments.Tree)); err != nil {
			return err
		}
	}
	c.functions, err = c.bind(c.req, c.arguments)
	c.validated = err == nil
	return err
}

func (c *Call) handle(ctx context.Context) (err error) {
	// In this order, a call that is told that nothing has changed never starts.
	if c.handling.Store(true); ctx.Err() != nil {
		return ctx.Err()
	}
	c.output, err = c.functions.Handle(ctx, c.round)
	return c.tool.Waived.HandlerError(c.askToConnect(ctx, err))
}

// encode puts the output in its envelope, within the size cap.
func (c *Call) encode(context.Context) (err error) {
	if c.round.Job != "" { // its result comes later, from the engine
		c.reply = result.Empty(http.StatusOK)
		return nil
	}
	tool := c.tool.Tool
	tool.Undoable = c.tool.Policy.Middleware != nil
	c.reply, err = c.Format.For(c.req).Tool(tool, c.round.Complete(c.output))
	return err
}

var (
	errWriteTimeout = errboundary.New(errboundary.Timeout,
		"The call timed out, and the change may have happened. Check the current state before you call again.")
	errWriteShutdown = errboundary.New(errboundary.Unavailable,
		"The server shut down before this finished, and the change may have happened. Check the current state before you call again.")
)

// warnOfChange rewords the end of a write that was cut short.
func (c *Call) warnOfChange(err error) error {
	if err == nil || !c.tool.Writes || !c.handling.Load() {
		return err
	}
	return WarnOfChange(err)
}

// WarnOfChange rewords the end of work that was cut short, and may have changed something.
func WarnOfChange(err error) error {
	switch {
	case errors.Is(err, errTimeout):
		return errWriteTimeout
	case errors.Is(err, result.ErrShutdown):
		return errWriteShutdown
	}
	return err
}
