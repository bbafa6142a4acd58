// Package upstream creates HTTP clients that call one API on behalf of the user whom a
// handler is serving. [Client] returns a plain [http.Client], so it works with any
// vendor's SDK. A [Source] supplies each user's credential. The clients have these
// defences:
//
//   - The user is the caller in the request's context. A request without one fails.
//   - The transport adds the credential, so the handler never holds it. If the API
//     repeats the credential, it is masked in results and logs.
//   - The token that the MCP client sent to this server is never sent to the API.
//   - Requests go only to URLs under the base URL, even after a redirect.
//   - A request that may change data is never retried.
package upstream

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"

	"github.com/mcpkit/mcpkit/internal/weburl"
)

// An Option changes a [Client].
type Option func(*transport)

// WithHeader sends the credential in the named header, after prefix, which may be
// empty. The default is the header "Authorization" with the prefix "Bearer ".
func WithHeader(name, prefix string) Option {
	return func(t *transport) { t.header, t.prefix = name, prefix }
}

// WithTransport sends requests through next, for example to trust a private CA or to
// record spans. The requests that next receives contain the credential.
func WithTransport(next http.RoundTripper) Option { return func(t *transport) { t.next = next } }

// UnsafeAllowHTTP allows an http base URL whose host is not loopback. Use it only where
// something else encrypts the traffic, such as a service mesh.
func UnsafeAllowHTTP() Option { return func(t *transport) { t.plain = true } }

// Client returns a client for the API at base, such as "https://api.github.com". It
// adds the caller's credential from source to each request. Create one client at
// startup, share it between handlers, and make each request with the handler's context.
//
// If base or source is invalid, Client logs the reason to [slog.Default], and every
// request fails with it.
func Client(base string, source Source, options ...Option) *http.Client {
	t := &transport{base: weburl.Parse(base), tokens: newTokens(source), header: "Authorization", prefix: "Bearer "}
	for _, option := range options {
		option(t)
	}
	t.next = cmp.Or(t.next, sharedTransport())
	switch {
	case t.base == nil:
		t.mistake = errors.New("upstream: the base must be an http or https URL with no credentials, query or fragment")
	case !t.plain && !weburl.Secure(t.base):
		t.mistake = fmt.Errorf("upstream: %s would get credentials without TLS; use https, or UnsafeAllowHTTP", t.base)
	case source == nil:
		t.mistake = errors.New("upstream: the client has no Source")
	}
	if t.mistake != nil {
		slog.Error("an upstream client is invalid, so all of its requests will fail", "error", t.mistake)
	}
	return &http.Client{Transport: t}
}

var sharedTransport = sync.OnceValue(func() http.RoundTripper {
	standard, ok := http.DefaultTransport.(*http.Transport)
	if !ok {
		return http.DefaultTransport
	}
	pooled := standard.Clone()
	pooled.MaxIdleConnsPerHost = pooled.MaxIdleConns // all callers go to the same few hosts
	return pooled
})
