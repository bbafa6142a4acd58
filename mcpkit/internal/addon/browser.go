package addon

import (
	"context"
	"errors"
	"net/http"

	"github.com/mcpkit/mcpkit/auth"
)

// ErrSignedOut is login's, here so that upstream can know it without linking login.
var ErrSignedOut = errors.New("login: the user is not signed in with the provider")

// A Visitor is the user of a browser.
type Visitor struct {
	Issuer, Tenant, Subject string
	// Label names the account to its user.
	Label string
}

// Connected reports whether a caller has connected an account.
type Connected func(ctx context.Context, caller auth.Principal) bool

// A Browser knows who is at a browser.
type Browser interface {
	// Visitor returns the user. If there is none it has answered the request, as
	// a rule with a sign-in that leads back to page.
	Visitor(w http.ResponseWriter, r *http.Request, page string) (Visitor, bool)
}
