package mcpkit

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpkit/mcpkit/auth"
	"github.com/mcpkit/mcpkit/internal/iprange"
	"github.com/mcpkit/mcpkit/internal/scope"
	"github.com/mcpkit/mcpkit/internal/weburl"
	"github.com/mcpkit/mcpkit/mcpkit/internal/dispatch"
	"github.com/mcpkit/mcpkit/mcpkit/internal/logguard"
	"github.com/mcpkit/mcpkit/mcpkit/internal/seal"
	"github.com/mcpkit/mcpkit/mcpkit/internal/transport"
	"github.com/mcpkit/mcpkit/mcpkit/store"
	"github.com/mcpkit/mcpkit/ratelimit"
)

// Config describes a server. Name and Verifier are required; the zero value of
// every other field is a safe default.
type Config struct {
	// Name and Version identify the server to clients.
	Name, Version string
	// Title, WebsiteURL and Icons are what clients show to people.
	Title, WebsiteURL string
	Icons             []mcp.Icon

	// Verifier checks a request's bearer token and returns the caller.
	Verifier auth.Verifier
	// PublicURL is the address that clients use, such as "https://mcp.example.com/mcp". The path
	// defaults to "/mcp". It is the default audience of tokens, and its host is accepted in the Host
	// header. Set it to use OAuth, or to be reached by any name other than localhost.
	PublicURL string
	// BaseScopes are the scopes that a client is told to request when it first signs in. The default
	// is those of every resource, prompt and enabled tool, except tools marked [Spec.ListForStepUp].
	BaseScopes []string
	// HandlerScopes are scopes that appear only in handlers' calls to [auth.Require]. List them so
	// that a client keeps them when it signs in again to get another scope.
	HandlerScopes []string
	// ImpliedScopes maps a scope to those that it includes, such as {"write": {"read"}}. The relation
	// is transitive.
	ImpliedScopes map[string][]string
	// Attributes looks up facts such as a plan for a caller whom Verifier has accepted. The result is
	// cached for five seconds. See [auth.GuardConfig].
	Attributes func(ctx context.Context, caller auth.Principal) (map[string][]string, error)
	// StdioPrincipal is the caller under [Server.ServeStdio]. A server that uses only stdio needs no
	// Verifier.
	StdioPrincipal *auth.Principal

	// AllowWrites enables the tools that are not [ReadOnly]. Otherwise they are hidden and cannot be
	// called.
	AllowWrites bool
	// Middleware wraps every tool's handler. The first is the outermost.
	Middleware []Middleware
	// ToolsetInstructions holds instructions for each [Spec.Toolset]. A client that can see a tool of
	// the set receives them after the packs' instructions.
	ToolsetInstructions map[string]string
	// IgnoredArguments are keys that a client adds to every call's arguments, such as n8n's
	// "toolCallId". They are dropped unless the tool declares them. Keys that start with an
	// underscore need not be listed.
	IgnoredArguments []string

	// AllowedOrigins are further web origins whose pages may call the server, such as
	// "https://app.example.com" or "tauri://localhost". Its own origin is always allowed.
	AllowedOrigins []string
	// AllowedHosts are further names to accept in the Host header. The host of PublicURL, localhost
	// and IP addresses are always accepted.
	AllowedHosts []string
	// TrustedProxies are the addresses of proxies whose X-Forwarded-For header is trusted. Ranges
	// that together include every IPv4 or every IPv6 address are an error.
	TrustedProxies []netip.Prefix

	// Secret protects session ids, pending confirmations and Records. Use at least 32 random bytes,
	// and the same value on every replica. Without it the server generates a secret at start, so a
	// restart ends every session.
	Secret []byte
	// OtherSecrets are accepted for existing sessions and records, but never used for new ones. Keep
	// the old secret here while you rotate it.
	OtherSecrets [][]byte
	// Store holds rate limits, quotas, pending confirmations and session state. The default is this
	// process's memory. Use package rediskit to share them between replicas.
	Store store.Store
	// Records holds data that must survive a restart, such as sign-ins, encrypted with Secret. The
	// default is Store if it can hold records, as Redis can, and otherwise memory. Package sqlkit
	// keeps them in PostgreSQL or SQLite.
	Records store.Records

	// Limits bounds what callers and handlers can use.
	Limits Limits
	// RateFor returns the rate limit for one caller, or the zero value to use [Limits.Rate]. It runs
	// on every request, so it must decide from the caller alone, without I/O.
	RateFor func(auth.Principal) ratelimit.Rate
	// CacheListsFor is how long a client may cache a list of tools, resources or prompts. By default
	// lists are not cached.
	CacheListsFor time.Duration

	// Logger receives errors and rejected requests. The default is [slog.Default].
	Logger *slog.Logger
	// Audit receives one record for each tool call. The default is Logger.
	Audit *slog.Logger
	// Observer receives events for metrics and traces. Package otelkit provides one.
	Observer Observer

	// Unsafe turns guards off for the whole server.
	Unsafe Unsafe
}

// Unsafe turns guards off for the whole server. Each field that is set is logged at start. To turn
// one off for a single tool or resource, use a [Waiver].
type Unsafe struct {
	// NoAuthentication gives every scope to anyone who can reach the port. Limits then apply to each
	// IP address.
	NoAuthentication bool
	// AnyHost turns off the Host check, which defends against DNS rebinding.
	AnyHost bool
	// AnyOrigin lets every web page call the server.
	AnyOrigin bool
}

// settle fills in the defaults, and reports every mistake.
func (c *Config) settle() (public *url.URL, err error) {
	c.Version = cmp.Or(c.Version, "0.0.0")
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.Audit = cmp.Or(c.Audit, c.Logger)

	mistakes := []error{c.Limits.settle()}
	wrong := func(format string, args ...any) { mistakes = append(mistakes, fmt.Errorf("Config."+format, args...)) }
	if c.Name == "" {
		wrong("Name is required")
	}
	switch {
	case c.Verifier != nil && c.Unsafe.NoAuthentication:
		wrong("Verifier and Unsafe.NoAuthentication contradict each other; set only one of them")
	case c.Verifier == nil && !c.Unsafe.NoAuthentication && c.StdioPrincipal == nil:
		wrong("Verifier is required; to serve anyone at all, set Unsafe.NoAuthentication")
	}
	if c.Attributes != nil && c.Verifier == nil {
		wrong("Attributes needs a Verifier; give StdioPrincipal its attributes with WithAttribute")
	}
	if c.StdioPrincipal != nil {
		local := *c.StdioPrincipal
		local.Scopes = scope.Hierarchy(c.ImpliedScopes).Expand(local.Scopes)
		c.StdioPrincipal = &local
	}
	if c.PublicURL != "" {
		if public = weburl.Parse(c.PublicURL); public == nil {
			wrong("PublicURL %q must be an http or https URL with no credentials, query or fragment", c.PublicURL)
		} else if strings.ContainsAny(public.Path, "{}*") {
			wrong("PublicURL %q has a character in its path that routers read as a pattern", c.PublicURL)
		} else {
			public.Path = cmp.Or(strings.TrimRight(public.Path, "/"), transport.DefaultPath)
			c.PublicURL = public.String()
		}
	}
	for _, origin := range c.AllowedOrigins {
		if transport.ParseOrigin(origin) == nil {
			wrong(`AllowedOrigins: %q must be a scheme and a host, such as "https://app.example.com"`, origin)
		}
	}
	for _, host := range c.AllowedHosts {
		if host == "" || strings.ContainsAny(host, "/*") {
			wrong(`AllowedHosts: %q must be a host name, such as "mcp.example.com"`, host)
		}
	}
	if err := iprange.CheckProxies(c.TrustedProxies); err != nil {
		wrong("TrustedProxies %v", err)
	}
	// An empty but not nil Secret is most likely an environment variable that is not set.
	if c.Secret != nil && len(c.Secret) < seal.MinSecretBytes ||
		slices.ContainsFunc(c.OtherSecrets, func(secret []byte) bool { return len(secret) < seal.MinSecretBytes }) {
		wrong("Secret, and each of OtherSecrets, needs at least %d bytes", seal.MinSecretBytes)
	}
	if len(c.Secret) == 0 && len(c.OtherSecrets) > 0 {
		wrong("OtherSecrets is set without Secret")
	}
	if _, memory := c.Records.(*store.MemoryRecords); c.Records != nil && !memory && c.Secret == nil {
		wrong("Records needs Secret, because without it no record can be decrypted after a restart")
	}
	if slices.ContainsFunc(c.Middleware, func(m Middleware) bool { return m == nil }) {
		wrong("Middleware holds nil in place of a function")
	}
	if c.CacheListsFor < 0 {
		wrong("CacheListsFor is negative")
	}
	return public, errors.Join(mistakes...)
}

// secrets returns the secret that seals, and then those that only open.
func (c *Config) secrets() [][]byte {
	secret := c.Secret
	if len(secret) == 0 {
		secret = make([]byte, seal.MinSecretBytes)
		rand.Read(secret)
	}
	return append([][]byte{secret}, c.OtherSecrets...)
}

// storeIsLocal reports whether the store's contents end with this process.
func (c *Config) storeIsLocal() bool {
	_, memory := c.Store.(*store.Memory)
	return memory || c.Store == nil
}

func (c *Config) warn() {
	for name, set := range map[string]bool{
		"NoAuthentication": c.Unsafe.NoAuthentication, "AnyHost": c.Unsafe.AnyHost, "AnyOrigin": c.Unsafe.AnyOrigin,
	} {
		if set {
			c.Logger.Warn("a guard is lowered", "unsafe", name)
		}
	}
	if len(c.Secret) == 0 && !c.storeIsLocal() {
		c.Logger.Warn("Config.Store is shared but Config.Secret is not set, so other replicas will refuse this one's sessions and confirmations")
	}
}

// guardLogs keeps a log that blocks from holding requests up, and returns what
// writes the audit records.
func (c *Config) guardLogs(life context.Context) *dispatch.Recorder {
	general, audit := new(logguard.Guard), new(logguard.Guard)
	context.AfterFunc(life, general.Close)
	context.AfterFunc(life, audit.Close)
	if c.Audit == c.Logger {
		audit = general
	}
	c.Logger, c.Audit = general.Lossy(c.Logger), audit.Lossless(c.Audit)
	return &dispatch.Recorder{Log: c.Logger, Audit: c.Audit, Stalled: audit.Stalled, TrustedProxies: c.TrustedProxies}
}
