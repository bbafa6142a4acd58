package transport

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/mcpkit/mcpkit/mcpkit/internal/gate"
	"github.com/mcpkit/mcpkit/mcpkit/internal/refusal"
	"github.com/mcpkit/mcpkit/mcpkit/internal/request"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
)

var (
	errContentType = refusal.New(refusal.Malformed, http.StatusUnsupportedMediaType, "Content-Type must be application/json")
	errSlowBody    = refusal.New(refusal.Malformed, http.StatusRequestTimeout, "the request's body did not arrive in time")
	errBrokenBody  = refusal.New(refusal.Malformed, http.StatusBadRequest, "the request's body broke off")
)

// readBody takes the request's slot, and reads its body into the lease's buffer.
func (t *HTTP) readBody(req *request.Request, out *outlet) ([]byte, error) {
	r, lease := req.HTTP, req.Lease
	mediaType, _, _ := strings.Cut(wire.First(r.Header, "Content-Type"), ";")
	if !strings.EqualFold(strings.TrimSpace(mediaType), "application/json") {
		return nil, errContentType
	}
	if r.ContentLength > int64(t.BodyBytes) {
		return nil, t.tooLarge()
	}
	length := int(max(r.ContentLength, 0))
	if err := cmp.Or(lease.TakeSlot(length), t.mayRead(lease, length)); err != nil {
		return nil, err
	}
	buffer := lease.Body()
	buffer.B, out.bodyStarted = slices.Grow(buffer.B, length+1), true
	for {
		b := slices.Grow(buffer.B, 1)
		n, err := r.Body.Read(b[len(b):min(cap(b), t.BodyBytes+1)])
		if buffer.B = b[:len(b)+n]; len(buffer.B) > length { // the length was not known, or middleware has inflated the body
			if err := t.mayRead(lease, len(buffer.B)); err != nil {
				return nil, err
			}
		}
		switch {
		case err == io.EOF:
			// net/http lifts the deadline itself, unless middleware read the body first.
			out.SetReadDeadline(time.Time{})
			out.bodyRead = true
			return buffer.B, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, errSlowBody
		case err != nil:
			return nil, errBrokenBody
		}
	}
}

// mayRead returns why the caller may not send this much, or nil.
func (t *HTTP) mayRead(lease *gate.Lease, length int) error {
	switch {
	case length > t.BodyBytes:
		return t.tooLarge()
	case length <= wire.SmallMessage:
		return nil
	}
	lease.Reserve(wire.TextCost(length))
	return lease.Restricted()
}
