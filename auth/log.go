package auth

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/mcpkit/mcpkit/envelope"
	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/internal/errtree"
	"github.com/mcpkit/mcpkit/internal/logsample"
	"github.com/mcpkit/mcpkit/ratelimit"
)

const maxReasonBytes = 2048

type refusalEvent struct {
	request *http.Request
	token   string
	err     error
	status  int
	level   slog.Level
	traceID string
}

// refusalLog samples each kind of refusal apart, so that a flood of junk cannot hide why a real caller fails.
type refusalLog struct {
	sampler logsample.Sampler[refusalKind]
}

type refusalKind struct {
	status int
	level  slog.Level
	reason string
}

func (l *refusalLog) record(ctx context.Context, r *router, e refusalEvent) {
	if !r.cfg.Logger.Enabled(ctx, e.level) {
		return
	}
	kind := refusalKind{status: e.status, level: e.level}
	if why, ok := errors.AsType[*refusal](e.err); ok {
		kind.reason = why.reason
	}
	skipped, ok := l.sampler.Admit(kind)
	if !ok {
		return
	}

	attrs := []slog.Attr{slog.Int("status", e.status), slog.String("reason", e.reason()), slog.String("address", r.address(e.request).String())}
	if e.traceID != "" {
		attrs = append(attrs, slog.String("trace_id", e.traceID))
	}
	if skipped > 0 {
		attrs = append(attrs, slog.Int64("skipped", skipped))
	}
	if panicked, ok := errors.AsType[*errboundary.PanicError](e.err); ok {
		attrs = append(attrs, slog.String("stack", string(panicked.Stack)))
	}
	r.cfg.Logger.LogAttrs(ctx, e.level, "authentication refused", attrs...)
}

func (e refusalEvent) reason() string {
	if errors.Is(e.err, errNoCredential) && e.request.URL.Query().Has("access_token") {
		return errNoCredential.Error() + "; a token in the URL is not accepted"
	}
	text := errtree.Describe(e.err)
	//nolint:errorlint // Only a refusal that nobody has wrapped is known to be free of the token.
	if _, ours := e.err.(*refusal); !ours && e.token != "" {
		// An HTTP client's error quotes its URL, and other errors their input.
		quoted := strconv.Quote(e.token)
		const mask = "[token]"
		text = strings.NewReplacer(e.token, mask, url.QueryEscape(e.token), mask, url.PathEscape(e.token), mask, quoted[1:len(quoted)-1], mask).Replace(text)
	}
	if len(text) > maxReasonBytes {
		text = text[:maxReasonBytes] + "..."
	}
	return envelope.Reveal(text)
}

func (r *router) address(request *http.Request) netip.Addr {
	switch {
	case request == nil:
		return netip.Addr{}
	case r.cfg.Address != nil:
		return r.cfg.Address(request)
	default:
		return ratelimit.Address(request, nil)
	}
}
