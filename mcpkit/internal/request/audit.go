package request

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/mcpkit/mcpkit/internal/ctxvalue"
	"github.com/mcpkit/mcpkit/mcpkit/internal/outgoing"
)

// ownFields are those that the server writes, and slog's.
var ownFields = []string{
	"", slog.TimeKey, slog.LevelKey, slog.MessageKey,
	"tool", "caller", "tenant", "subject", "client", "trace_id", "outcome", "duration", "reason", "refusal", "code",
}

// AuditFields are what a call's own code adds to its audit record.
type AuditFields struct {
	secrets *outgoing.Call
	mu      sync.Mutex
	attrs   []slog.Attr
}

// WithAuditFields returns a context that carries new, empty ones.
func WithAuditFields(ctx context.Context) context.Context {
	return ctxvalue.With(ctx, &AuditFields{secrets: outgoing.From(ctx)})
}

// AuditFieldsOf returns those of ctx's call, or nil.
func AuditFieldsOf(ctx context.Context) *AuditFields { return ctxvalue.Get[*AuditFields](ctx) }

// Add keeps the last value of each key, and lets none pass for the server's own.
func (f *AuditFields) Add(attrs ...slog.Attr) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, attr := range attrs {
		if slices.Contains(ownFields, attr.Key) {
			attr.Key = "app_" + attr.Key
		}
		f.attrs = append(slices.DeleteFunc(f.attrs, func(old slog.Attr) bool { return old.Key == attr.Key }), f.secrets.MaskAttr(attr))
	}
}

// AddTo adds the fields so far to a record.
func (f *AuditFields) AddTo(record *slog.Record) {
	f.mu.Lock()
	defer f.mu.Unlock()
	record.AddAttrs(f.attrs...)
}
