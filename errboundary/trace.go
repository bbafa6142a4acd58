package errboundary

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"

	"github.com/mcpkit/mcpkit/internal/ctxvalue"
)

// TraceHeader is the response header that carries a request's trace id.
const TraceHeader = "X-Trace-Id"

type traceID string

// NewTraceID returns 32 random hexadecimal digits, valid as a W3C trace id. It
// is for finding log records, and is not a secret.
func NewTraceID() string {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:], max(rand.Uint64(), 1)) // all zeros is not valid
	binary.BigEndian.PutUint64(id[8:], rand.Uint64())
	var text [32]byte
	hex.Encode(text[:], id[:])
	return string(text[:])
}

// WithTraceID returns a context that carries id.
func WithTraceID(ctx context.Context, id string) context.Context {
	return ctxvalue.With(ctx, traceID(id))
}

// TraceID returns the trace id that ctx carries, or "".
func TraceID(ctx context.Context) string { return string(ctxvalue.Get[traceID](ctx)) }

// traceIDOrNew returns the trace id that ctx carries, or a new one.
func traceIDOrNew(ctx context.Context) string {
	if id := TraceID(ctx); id != "" {
		return id
	}
	return NewTraceID()
}
