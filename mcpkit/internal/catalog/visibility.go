package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcpkit/mcpkit/auth"
	"github.com/mcpkit/mcpkit/envelope"
	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/mcpkit/internal/request"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
)

// A Visibility says for whom something exists. Nil means for everyone.
type Visibility func(auth.Principal) bool

// To reports whether it exists for the caller.
func (v Visibility) To(caller *auth.Principal) bool { return v == nil || v(*caller) }

func (v Visibility) and(other Visibility) Visibility {
	if v == nil {
		return other
	}
	return func(caller auth.Principal) bool { return v(caller) && other.To(&caller) }
}

// guard makes a rule that panics say no, for lists and calls alike.
func (b *Builder) guard(kind, name string, visible Visibility) Visibility {
	if visible == nil || b.config.Inventory {
		return nil
	}
	log := b.config.Log
	return func(caller auth.Principal) (yes bool) {
		if err := errboundary.Catch(func() error { yes = visible(caller); return nil }); err != nil {
			errboundary.Resolve(context.Background(), log.With(kind, name, "caller", caller.Owner()), err)
		}
		return yes
	}
}

// An Inventory that is embedded in a pack has the catalog leave out every rule of
// visibility. It is how mcpkittest reads all the definitions.
type Inventory struct{}

func (Inventory) inventory() {}

// IsInventory reports whether a pack embeds [Inventory].
func IsInventory[Pack any](pack Pack) bool {
	_, ok := any(pack).(interface{ inventory() })
	return ok
}

// wantedBy reports whether the request's own narrowing keeps the tool.
func (t *Tool) wantedBy(n *request.Narrowing) bool {
	return (!n.ReadOnly || !t.Writes) && n.Keeps(t.Policy.toolset())
}

// existsFor is the one test that lists, calls and instructions share.
func (t *Tool) existsFor(req *request.Request) bool {
	if t.Waits() {
		return slices.ContainsFunc(t.waitsFor, func(long *Tool) bool { return long.existsFor(req) })
	}
	return t.wantedBy(&req.Narrowing) && t.Policy.Visible.To(&req.Principal)
}

// absent says why a tool does not exist for req. To a caller from whom it is
// hidden, it is like one that was never written.
func (c *Catalog) absent(req *request.Request) error {
	name, why := req.Message.Name, ""
	switch t := c.defined(name); {
	case t == nil || t.Waits() || !t.Policy.Visible.To(&req.Principal):
	case c.withheld[name] != nil:
		why = ": this server is read-only"
	case t.Writes && req.Narrowing.ReadOnly:
		why = ": this connection is read-only"
	default:
		why = ": this connection leaves out its toolset, " + t.Policy.toolset()
	}
	return unknownTool(name, why)
}

func unknownTool(name, why string) error {
	return wire.Error(jsonrpc.CodeInvalidParams, "unknown tool "+envelope.Quote(name)+why)
}

func (c *Catalog) defined(name string) *Tool { return cmp.Or(c.tools[name], c.withheld[name]) }

// allows returns the tool's own refusal of a caller. It is never a step-up.
func (t *Tool) allows(caller *auth.Principal) error {
	if t.Policy.Allow == nil {
		return nil
	}
	err := errboundary.Catch(func() error { return t.Policy.Allow(*caller) })
	if _, stepUp := errors.AsType[*auth.ScopeError](err); stepUp {
		return fmt.Errorf("Allow cannot start a step-up; use Scopes or Check: %s", err.Error()) //nolint:staticcheck // Allow is a name
	}
	return err
}

// Admits reports whether the rule, which may be nil, lets the caller see and use its subject.
func (r *Rule) Admits(caller *auth.Principal) bool {
	return r != nil && r.Scopes.HeldBy(caller) && r.Visible.To(caller)
}

// For returns the rule, or nil if its subject does not exist for the caller.
func (r *Rule) For(caller *auth.Principal) *Rule {
	if r == nil || !r.Visible.To(caller) {
		return nil
	}
	return r
}
