// Package outgoing holds what a call shares with the requests that its handler
// makes: its credentials, which no answer or log may repeat, and its trace.
package outgoing

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/internal/ctxvalue"
)

// minCallerSecret keeps a development token that is an ordinary word from being masked in every text.
const minCallerSecret = 12

// A Call is kept by its task after its request has ended. The methods of a nil
// Call do nothing.
type Call struct {
	// Owner is the caller who presented Bearer.
	Owner, Bearer           string
	TraceParent, TraceState string

	presented []string
	room      [1]string
	held      atomic.Pointer[[]string]
	needed    atomic.Pointer[Link]
}

// A Link is the page on which the user connects an account.
type Link struct{ URL, Message string }

// New returns the call of owner, who sent header. Either may be empty.
func New(owner string, header http.Header) *Call {
	c := &Call{Owner: owner}
	if scheme, token, _ := strings.Cut(first(header["Authorization"]), " "); owner != "" && strings.EqualFold(scheme, "Bearer") {
		c.Bearer = strings.TrimSpace(token)
	}
	// Only the credential that was verified counts, or a caller could choose what the log leaves out.
	if c.room[0] = cmp.Or(c.Bearer, strings.TrimSpace(first(header["X-Api-Key"]))); owner != "" && len(c.room[0]) >= minCallerSecret {
		c.presented = c.room[:]
	}
	c.held.Store(&c.presented)
	return c
}

func first(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[0]
}

// NewContext returns a context that carries c.
func NewContext(ctx context.Context, c *Call) context.Context { return ctxvalue.With(ctx, c) }

// From returns the call that ctx belongs to, or nil.
func From(ctx context.Context) *Call { return ctxvalue.Get[*Call](ctx) }

// Presented reports whether secret is, or holds, the client's own credential.
func (c *Call) Presented(secret string) bool {
	return c != nil && (secret == c.Bearer || len(c.presented) > 0 && strings.Contains(secret, c.presented[0]))
}

// Hold adds a credential to those that are masked.
func (c *Call) Hold(secret string) {
	for c != nil {
		old := c.held.Load()
		if slices.Contains(*old, secret) || c.held.CompareAndSwap(old, new(append(slices.Clip(*old), secret))) {
			return
		}
	}
}

// Secrets returns the credentials so far. The slice is shared.
func (c *Call) Secrets() []string {
	if c == nil {
		return nil
	}
	return *c.held.Load()
}

// Need notes that a request failed for want of an account. It travels beside
// the error, which a vendor's SDK or an adopted handler may reduce to text.
func (c *Call) Need(link Link) {
	if c != nil {
		c.needed.Store(&link)
	}
}

// TakeNeed returns what [Call.Need] noted, once, or nil.
func (c *Call) TakeNeed() *Link {
	if c == nil {
		return nil
	}
	return c.needed.Swap(nil)
}

// Err returns the error that gives the model the link.
func (l Link) Err() *errboundary.Error {
	return errboundary.Fields(errboundary.Denied, "This needs an account that the user has not connected. "+
		"Show the user this link, and do not open it yourself. Once they have connected, call again.", errboundary.Field{Problem: l.URL})
}
