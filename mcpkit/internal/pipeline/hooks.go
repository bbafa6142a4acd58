package pipeline

import (
	"cmp"
	"context"
	"errors"

	"github.com/mcpkit/mcpkit/auth"
	"github.com/mcpkit/mcpkit/mcpkit/internal/catalog"
	"github.com/mcpkit/mcpkit/mcpkit/internal/result"
)

var errHookAsked = errors.New("a hook or middleware asked a question; only the handler may")

func asks(err error) bool {
	_, found := errors.AsType[*result.Questions](err)
	return found
}

func (c *Call) openRound(context.Context) error {
	c.round = &catalog.Round{Request: c.req, Arguments: c.arguments, Turn: c.turn.forHandler()}
	return nil
}

// recheckCaller applies the rules again once a user has answered in a session,
// where the answer is no request of its own and can take minutes.
func (c *Call) recheckCaller(ctx context.Context) (context.Context, error) {
	if c.req.Stateless || c.turn.Answers == nil && !c.askedToConnect {
		return ctx, nil
	}
	recheck := c.req.Recheck()
	if recheck == nil {
		return ctx, nil
	}
	caller, valid := recheck(ctx)
	if !valid { // the answer came from the same owner, with a newer token
		return ctx, nil
	}
	current := *c.req
	current.Principal, c.req = caller, &current
	return auth.NewContext(ctx, caller), c.tool.StillCallable(c.req)
}

// authorize runs the tool's own check, in every round: an answer can take minutes.
func (c *Call) authorize(ctx context.Context) error {
	check := c.tool.Policy.Check
	if check == nil {
		return nil
	}
	refused, err := check(ctx, c.round)
	if asks(refused) { // its answer would mark the call as confirmed and charged
		return errHookAsked
	}
	return c.tool.Waived.HandlerError(cmp.Or(err, refused))
}

// decideToConfirm settles whether this call needs the user's yes. Once they
// have been asked, their answer counts whatever the hook would say now.
func (c *Call) decideToConfirm(ctx context.Context) (err error) {
	policy := &c.tool.Policy
	c.confirms = policy.Confirm != "" && !c.turn.started
	if c.confirms && policy.ConfirmIf != nil && c.turn.Answers == nil {
		c.confirms, err = policy.ConfirmIf(ctx, c.round)
	}
	return err
}
