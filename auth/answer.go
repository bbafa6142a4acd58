package auth

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/ratelimit"
)

// Refusals have fixed words, so that they teach a guesser nothing.
const (
	bodyNoCredential = `{"error":"unauthorized","error_description":"Send a bearer token in the Authorization header."}`
	bodyInvalid      = `{"error":"invalid_token","error_description":"The token is not valid for this server."}`
	bodyThrottled    = `{"error":"too_many_requests","error_description":"Too many failed attempts. Try again later."}`
	bodyUnavailable  = `{"error":"temporarily_unavailable","error_description":"Tokens cannot be checked now. Try again later."}`

	retryUnavailable = 5 * time.Second
)

func (g *Guard) refuse(ctx context.Context, w http.ResponseWriter, r *http.Request, token string, err error) {
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	event := refusalEvent{request: r, token: token, err: err, level: slog.LevelWarn, traceID: errboundary.TraceID(ctx)}
	var body string
	limit, limited := errors.AsType[*throttled](err)
	switch {
	case errors.Is(err, errNoCredential):
		// The first step of every login, so no cause for alarm.
		event.status, event.level, body = http.StatusUnauthorized, slog.LevelInfo, bodyNoCredential
		header.Set("WWW-Authenticate", g.discovery.loginChallenge)
	case errors.Is(err, ErrInvalidToken):
		event.status, body = http.StatusUnauthorized, bodyInvalid
		header.Set("WWW-Authenticate", g.discovery.invalidChallenge)
	case limited:
		event.status, body = http.StatusTooManyRequests, bodyThrottled
		header.Set("Retry-After", ratelimit.RetryAfter(limit.wait))
	case errors.Is(err, ErrUnavailable), errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		event.status, body = http.StatusServiceUnavailable, bodyUnavailable
		header.Set("Retry-After", ratelimit.RetryAfter(retryUnavailable))
	default:
		if event.traceID == "" {
			event.traceID = errboundary.NewTraceID()
		}
		event.status, event.level, body = http.StatusInternalServerError, slog.LevelError, maskedBody(event.traceID)
	}
	g.log.record(ctx, g.router, event)
	header.Set("Content-Type", "application/json")
	w.WriteHeader(event.status)
	_, _ = io.WriteString(w, body)
}

func maskedBody(traceID string) string {
	id, _ := json.Marshal(traceID, lenientText) // a string always encodes
	return `{"error":"server_error","error_description":"The token could not be checked.","trace_id":` + string(id) + `}`
}
