package dispatch

import (
	"context"
	"log/slog"
	"net/http"
	"net/netip"
	"time"

	"github.com/mcpkit/mcpkit/envelope"
	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/internal/logsample"
	"github.com/mcpkit/mcpkit/mcpkit/internal/refusal"
	"github.com/mcpkit/mcpkit/mcpkit/internal/request"
	"github.com/mcpkit/mcpkit/mcpkit/internal/result"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
	"github.com/mcpkit/mcpkit/ratelimit"
)

var errUnaudited = refusal.Temporary(refusal.Audit, http.StatusServiceUnavailable, 5*time.Second,
	"the server cannot write its audit log, so this call was not run")

// A Recorder writes a tool call's audit record, and a sample of other refusals.
type Recorder struct {
	Log, Audit *slog.Logger
	// Stalled reports whether the audit log has stopped taking records.
	Stalled        func() bool
	TrustedProxies []netip.Prefix

	refusals logsample.Sampler[string]
}

// record runs before the answer leaves. While the log is stalled, only the
// calls that were admitted earlier add to what waits for it.
func (r *Recorder) record(ctx context.Context, offer *Offer, req *request.Request, reply *result.Reply, admitted bool) {
	// A broken log must not turn finished work into a failure.
	if err := errboundary.Catch(func() error {
		switch guard := reply.Outcome.Refusal; {
		case req.Message.Method == wire.CallTool && reply.Status != http.StatusTooManyRequests && (admitted || !r.Stalled()):
			return r.audit(ctx, offer, req, reply.Outcome)
		case guard != "" && guard != refusal.Authentication: // package auth logs those
			r.logRefusal(ctx, req, guard, reply.Status)
		}
		return nil
	}); err != nil {
		result.LogUnsent(ctx, r.Log, req, err)
	}
}

func (r *Recorder) logRefusal(ctx context.Context, req *request.Request, guard string, status int) {
	skipped, ok := r.refusals.Admit(guard)
	if !ok {
		return
	}
	attrs := []any{"refusal", guard, "status", status, "trace_id", errboundary.TraceID(ctx), "caller", req.LoggedCaller()}
	if skipped > 0 {
		attrs = append(attrs, "skipped", skipped)
	}
	if web := req.HTTP; web != nil {
		if address := ratelimit.Address(web, r.TrustedProxies); address.IsValid() {
			attrs = append(attrs, "address", address)
		}
		switch guard {
		case refusal.Host:
			attrs = append(attrs, "host", envelope.Line(web.Host, 0))
		case refusal.Origin:
			attrs = append(attrs, "origin", envelope.Line(web.Header.Get("Origin"), 0))
		}
	}
	r.Log.InfoContext(ctx, "request refused", attrs...)
}

// audit writes a tool call's one record. It holds no token and no argument.
func (r *Recorder) audit(ctx context.Context, offer *Offer, req *request.Request, outcome result.Outcome) error {
	name := req.Message.Name
	if offer.Catalog.Tool(name) == nil {
		name = req.Logged(name)
	}
	return r.write(ctx, "tool call", name, req, outcome)
}

func (r *Recorder) write(ctx context.Context, message, name string, req *request.Request, outcome result.Outcome) error {
	handler := r.Audit.Handler()
	if !handler.Enabled(ctx, slog.LevelInfo) {
		return nil
	}
	now := time.Now()
	record := slog.NewRecord(now, slog.LevelInfo, message, 0)
	attrs := append(make([]slog.Attr, 0, 11),
		slog.String("tool", name),
		slog.String("caller", req.LoggedCaller()),
		slog.String("trace_id", errboundary.TraceID(ctx)),
		slog.String("outcome", outcome.Kind),
		slog.Duration("duration", now.Sub(req.Start)),
	)
	caller := &req.Principal
	for _, field := range [...][2]string{
		{"tenant", caller.Tenant}, {"subject", caller.Subject}, {"client", caller.ClientID}, {"reason", outcome.Reason}, {"refusal", outcome.Refusal},
	} {
		if field[1] != "" {
			attrs = append(attrs, slog.String(field[0], field[1]))
		}
	}
	if outcome.Code != 0 {
		attrs = append(attrs, slog.Int64("code", outcome.Code))
	}
	record.AddAttrs(attrs...)
	request.AuditFieldsOf(ctx).AddTo(&record)
	return handler.Handle(ctx, record)
}
