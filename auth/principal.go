package auth

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/mcpkit/mcpkit/internal/ctxvalue"
)

// A Principal describes the caller that a credential identifies. It never contains
// the credential.
type Principal struct {
	// Issuer identifies who authenticated the caller. It is an OAuth issuer's URL, or
	// "api-key:" followed by the key's prefix.
	Issuer string
	// Tenant is the organisation or project that the credential is bound to, if any.
	Tenant string
	// Subject is the user or service, unique within Issuer and Tenant.
	Subject string
	// ClientID is the program that acts for the subject, if known.
	ClientID string
	// Scopes are the granted permissions under this server's names for them, including
	// implied scopes.
	Scopes []string
	// ExpiresAt is when the credential expires. If it is zero, the credential is valid
	// until it is revoked.
	ExpiresAt time.Time
	// Attributes are further facts, such as a plan: see [Principal.Attribute] and [Principal.WithAttribute].
	Attributes Attributes `json:",omitzero"`
}

// The subject comes last in an owner, so only the two parts before it need escaping.
var ownerEscaper = strings.NewReplacer("%", "%25", "|", "%7C")

// Owner returns the key under which to store the caller's data, in the form
// "issuer|tenant|subject". Two principals have the same owner only if all three
// parts are equal. The format is stable, so it is safe to keep in a database.
//
// For a caller with neither a subject nor a tenant, Owner returns
// "issuer|client:id". If there is no ClientID either, it returns "".
func (p Principal) Owner() string {
	switch {
	case p.anonymous():
		return ""
	case p.Subject == "" && p.Tenant == "":
		// This has one bar, and any other owner at least two.
		return ownerEscaper.Replace(p.Issuer) + "|client:" + ownerEscaper.Replace(p.ClientID)
	}
	return ownerEscaper.Replace(p.Issuer) + "|" + ownerEscaper.Replace(p.Tenant) + "|" + p.Subject
}

// HasScope reports whether the caller holds exactly this scope.
func (p Principal) HasScope(scope string) bool { return slices.Contains(p.Scopes, scope) }

func (p Principal) anonymous() bool { return p.Subject == "" && p.Tenant == "" && p.ClientID == "" }

func (p Principal) expired(now time.Time) bool {
	return !p.ExpiresAt.IsZero() && !now.Before(p.ExpiresAt)
}

// fit refuses a principal that no verifier should have returned.
func (p Principal) fit(now time.Time) error {
	switch {
	case p.expired(now):
		return expiredAt(p.ExpiresAt, now)
	case p.anonymous():
		return errNoIdentity
	}
	return nil
}

// clone keeps a handler that edits its scopes from editing a cached principal's.
func (p Principal) clone() Principal {
	p.Scopes = slices.Clone(p.Scopes)
	return p
}

// NewContext returns a context that carries p.
func NewContext(ctx context.Context, p Principal) context.Context {
	return ctxvalue.With(ctx, p)
}

// FromContext returns the principal that ctx carries, and whether it carries one.
func FromContext(ctx context.Context) (Principal, bool) {
	return ctxvalue.Lookup[Principal](ctx)
}

// A ScopeError reports that the caller lacks a scope. mcpkit responds with HTTP 403
// and a challenge that tells the client which scopes to request.
type ScopeError struct {
	// Needed lists every scope that the operation needs, including any that the caller
	// already has.
	Needed []string
}

// Error names the scopes needed.
func (e *ScopeError) Error() string {
	return "insufficient scope: this needs " + strings.Join(e.Needed, " ")
}

// Require returns a [*ScopeError] unless ctx carries a principal that has all the
// scopes. Use it when the scope that a call needs depends on its arguments, and
// call it before the handler changes anything.
func Require(ctx context.Context, scopes ...string) error {
	p, ok := FromContext(ctx)
	if ok && !slices.ContainsFunc(scopes, func(scope string) bool { return !p.HasScope(scope) }) {
		return nil
	}
	return &ScopeError{Needed: slices.Clone(scopes)}
}
