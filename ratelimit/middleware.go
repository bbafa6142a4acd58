package ratelimit

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"github.com/mcpkit/mcpkit/internal/iprange"
)

// RetryAfter formats d for a Retry-After header, as a whole number of seconds that
// is at least 1. It rounds up, so that a client that waits that long is admitted.
func RetryAfter(d time.Duration) string {
	seconds := (min(d, MaxWait) + time.Second - 1) / time.Second
	return strconv.FormatInt(max(1, int64(seconds)), 10)
}

// MiddlewareConfig configures [Middleware]. The zero value is usable.
type MiddlewareConfig struct {
	// Rate is each caller's request rate. A zero Burst means 60, and a zero
	// PerSecond means 1.
	Rate Rate
	// Quota, if set, also limits the number of each caller's requests in a window.
	Quota Quota
	// Caller returns the verified identity behind a request. If it is nil or
	// returns "", the request is limited by its [Address].
	Caller func(*http.Request) string
	// TrustedProxies are the proxies whose X-Forwarded-For is believed.
	TrustedProxies []netip.Prefix
	// Store keeps the counts. The default is a new [Memory].
	Store Store
	// Name is the name of the bucket and the quota in Store. The default is "http".
	// Middlewares that have the same store and name share their limits.
	Name string
	// Logger receives the store's errors. The default is [slog.Default].
	Logger *slog.Logger
}

// Middleware limits the requests that reach next. A request over the limit gets
// HTTP 429 with a Retry-After header. If the store fails, the request gets 503
// rather than passing uncounted. Middleware returns an error if the rate or the
// quota is invalid, or if every address is a trusted proxy.
func Middleware(config MiddlewareConfig, next http.Handler) (http.Handler, error) {
	template := Charge{
		Bucket: cmp.Or(config.Name, "http"),
		Rate:   Rate{Burst: cmp.Or(config.Rate.Burst, 60), PerSecond: cmp.Or(config.Rate.PerSecond, 1)},
		Quota:  config.Quota,
	}
	if config.Quota != (Quota{}) {
		template.Meter = template.Bucket
	}
	if err := template.Validate(); err != nil {
		return nil, err
	}
	if err := iprange.CheckProxies(config.TrustedProxies); err != nil {
		return nil, fmt.Errorf("ratelimit: TrustedProxies %w", err)
	}
	if config.Store == nil {
		config.Store = NewMemory(MemoryConfig{})
	}
	log := cmp.Or(config.Logger, slog.Default())

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		charge := template
		charge.Caller = config.key(r)
		decision, err := config.Store.Take(r.Context(), charge)
		switch {
		case err != nil:
			if r.Context().Err() == nil {
				log.ErrorContext(r.Context(), "rate limit could not be checked", "error", err)
			}
			http.Error(w, "The rate limit could not be checked. Try again shortly.", http.StatusServiceUnavailable)
		case decision.Refused != None:
			wait := RetryAfter(decision.RetryAfter)
			w.Header().Set("Retry-After", wait)
			http.Error(w, "Too many requests. Try again in "+wait+" s.", http.StatusTooManyRequests)
		default:
			next.ServeHTTP(w, r)
		}
	}), nil
}

func (c *MiddlewareConfig) key(r *http.Request) string {
	if c.Caller != nil {
		if owner := c.Caller(r); owner != "" {
			return Key(owner, "", netip.Addr{})
		}
	}
	return Key("", "", Address(r, c.TrustedProxies))
}
