package ratelimit_test

import (
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mcpkit/mcpkit/ratelimit"
)

var noContent = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })

// serve starts a limited server and returns a function that requests it with
// one header. The X-User header stands for a verified identity.
func serve(t *testing.T, config ratelimit.MiddlewareConfig) func(header, value string) (status, retryAfter int) {
	config.Caller = func(r *http.Request) string { return r.Header.Get("X-User") }
	handler, err := ratelimit.Middleware(config, noContent)
	require.NoError(t, err)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return func(header, value string) (int, int) {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
		require.NoError(t, err)
		req.Header.Set(header, value)
		res, err := server.Client().Do(req)
		require.NoError(t, err)
		defer res.Body.Close()
		seconds, _ := strconv.Atoi(res.Header.Get("Retry-After"))
		return res.StatusCode, seconds
	}
}

func TestMiddlewareLimitsEachCaller(t *testing.T) {
	type request struct {
		header, value string
		want          int
	}
	hourly := ratelimit.Rate{Burst: 1, PerSecond: 1.0 / 3600}
	for name, c := range map[string]struct {
		config   ratelimit.MiddlewareConfig
		requests []request
	}{
		"a spent address does not limit those who share it": {
			ratelimit.MiddlewareConfig{Rate: hourly},
			[]request{{"X-User", "", 204}, {"X-User", "", 429}, {"X-User", "a", 204}, {"X-User", "b", 204}, {"X-User", "a", 429}},
		},
		"a forwarding header from a stranger": {
			ratelimit.MiddlewareConfig{Rate: hourly},
			[]request{{"X-Forwarded-For", "192.0.2.1", 204}, {"X-Forwarded-For", "192.0.2.2", 429}},
		},
		"a forwarding header from a trusted proxy": {
			ratelimit.MiddlewareConfig{Rate: hourly, TrustedProxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}},
			[]request{{"X-Forwarded-For", "192.0.2.1", 204}, {"X-Forwarded-For", "192.0.2.2", 204}, {"X-Forwarded-For", "192.0.2.1", 429}},
		},
		"a quota": {
			ratelimit.MiddlewareConfig{Quota: ratelimit.PerHour(1)},
			[]request{{"X-User", "a", 204}, {"X-User", "a", 429}, {"X-User", "b", 204}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			get := serve(t, c.config)
			for i, r := range c.requests {
				status, retryAfter := get(r.header, r.value)
				assert.Equal(t, r.want, status, "request %d", i)
				if status == http.StatusTooManyRequests {
					assert.InDelta(t, 3570, retryAfter, 30)
				}
			}
		})
	}
}

func TestMiddlewareRefusesWhatItCannotCount(t *testing.T) {
	var log strings.Builder
	get := serve(t, ratelimit.MiddlewareConfig{
		Quota:  ratelimit.PerHour(1),
		Store:  ratelimit.NewMemory(ratelimit.MemoryConfig{MaxQuotas: 1}),
		Logger: slog.New(slog.NewTextHandler(&log, nil)),
	})
	get("X-User", "a")
	status, _ := get("X-User", "b")
	assert.Equal(t, http.StatusServiceUnavailable, status)
	assert.Contains(t, log.String(), "table of quotas is full")
}

func TestMiddlewareHasAFiniteDefault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler, err := ratelimit.Middleware(ratelimit.MiddlewareConfig{}, noContent)
		require.NoError(t, err)
		admitted := func() (count int) {
			for range 100 {
				w := httptest.NewRecorder()
				handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
				if w.Code == http.StatusNoContent {
					count++
				}
			}
			return count
		}
		assert.Equal(t, 60, admitted())
		time.Sleep(5 * time.Second)
		assert.Equal(t, 5, admitted())
	})
}

func TestMiddlewareReportsAnInvalidLimit(t *testing.T) {
	_, err := ratelimit.Middleware(ratelimit.MiddlewareConfig{Quota: ratelimit.Quota{Limit: 5}}, noContent)
	assert.ErrorContains(t, err, "Quota.Window")
	halves := []netip.Prefix{netip.MustParsePrefix("0.0.0.0/1"), netip.MustParsePrefix("128.0.0.0/1")}
	_, err = ratelimit.Middleware(ratelimit.MiddlewareConfig{TrustedProxies: halves}, noContent)
	assert.ErrorContains(t, err, "every address")
}

func TestRetryAfterRoundsUp(t *testing.T) {
	for wait, want := range map[time.Duration]string{-time.Hour: "1", 0: "1", time.Second: "1", time.Second + 1: "2", math.MaxInt64: "3153600000"} {
		assert.Equal(t, want, ratelimit.RetryAfter(wait))
	}
}
