package transport

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mcpkit/mcpkit/auth"
	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/mcpkit/internal/refusal"
	"github.com/mcpkit/mcpkit/mcpkit/internal/request"
	"github.com/mcpkit/mcpkit/mcpkit/internal/result"
	"github.com/mcpkit/mcpkit/mcpkit/internal/seal"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
	"github.com/mcpkit/mcpkit/mcpkit/internal/worker"
)

var (
	errNotInitialized = refusal.New(refusal.Session, http.StatusBadRequest, "send initialize first, or use revision 2026-07-28")
	errUnread         = errors.New("mcpkit: the client has stopped reading its output")
)

// reopenAfter is the pause between one stream of a session and the next.
const reopenAfter = time.Second

// A stdio is one client on a pair of streams.
type stdio struct {
	*Config
	id        string
	principal auth.Principal
	ctx       context.Context
	// The end of input stops questions, which nobody is left to answer, but not
	// calls, whose results the client may still be reading.
	present context.Context
	session *seal.Session // set once, while the next line waits

	workers worker.Pool

	writing  sync.Mutex
	out      io.Writer
	written  chan struct{}
	overdue  *time.Timer
	writable context.Context // its cause is why nothing more can be written
	fail     context.CancelCauseFunc
}

// ServeStdio serves one client until its input ends, its output fails, ctx ends
// or the server stops. It then calls drain.
func (c *Config) ServeStdio(ctx context.Context, in io.Reader, out io.Writer, principal auth.Principal, drain func(context.Context) error) error {
	// Otherwise a write to a client that has exited kills the process in mid-call.
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	defer signal.Stop(brokenPipe)

	s := &stdio{Config: c, id: rand.Text(), principal: principal, ctx: context.WithoutCancel(ctx), out: out}
	s.written, s.overdue = make(chan struct{}, 1), time.NewTimer(c.WriteTimeout)
	s.writable, s.fail = context.WithCancelCause(s.ctx)
	defer s.fail(nil)
	defer s.workers.Close()
	present, hangUp := context.WithCancel(s.writable)
	defer hangUp()
	s.present = present

	read := make(chan error, 1)
	go func() { // a read cannot be interrupted, so this may outlive the call
		defer hangUp()
		read <- s.read(in)
	}()
	var readErr error
	select {
	case readErr = <-read:
	case <-s.writable.Done():
	case <-ctx.Done():
	case <-c.Stopped:
	}
	drainErr, writeErr := drain(s.ctx), context.Cause(s.writable)
	if errors.Is(writeErr, syscall.EPIPE) || errors.Is(writeErr, io.ErrClosedPipe) {
		writeErr = nil // the client has exited, as it may
	}
	return errors.Join(readErr, writeErr, drainErr)
}

func (s *stdio) read(in io.Reader) error {
	reader := bufio.NewReaderSize(in, s.BodyBytes+len("\r\n"))
	for {
		line, err := reader.ReadSlice('\n')
		if tooLong := errors.Is(err, bufio.ErrBufferFull); tooLong || len(bytes.TrimSpace(bytes.TrimPrefix(line, byteOrderMark))) > 0 {
			req := s.newRequest(request.SendMessage)
			if tooLong {
				req.Problem = s.tooLarge()
			} else {
				req.Problem = s.readMessage(req, line)
			}
			s.serve(req)
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = reader.ReadSlice('\n')
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (s *stdio) newRequest(action request.Action) *request.Request {
	req := &request.Request{Action: action, Start: time.Now(), TraceID: errboundary.NewTraceID(), Channel: s.id, Present: s.present}
	s.identify(req, s.principal, func() netip.Addr { return netip.Addr{} })
	return req
}

func (s *stdio) readMessage(req *request.Request, line []byte) error {
	noSlot := req.Lease.TakeSlot(len(line))
	body := req.Lease.Body()
	body.B = append(body.B, line...)
	if err := s.parse(req, body.B); err != nil {
		return err
	}
	m := &req.Message
	if err := cmp.Or(noSlot, refusal.BadMessage(s.Versions().Check(m.Version))); err != nil && m.Kind == wire.Request {
		return err
	}
	switch req.Stateless = wire.Stateless(m.Version); {
	case req.Stateless, m.Method == wire.Initialize:
	case s.session != nil:
		req.Session = s.session
	case m.Kind == wire.Request && m.Method != wire.Ping:
		return errNotInitialized
	}
	return nil
}

// serve returns once the request has been answered or will take a while. So
// messages are admitted in order, and no cancellation overtakes its call.
func (s *stdio) serve(req *request.Request) (status <-chan int) {
	admitted := make(chan struct{})
	out := &lineOutlet{stdio: s, status: make(chan int, 1), proceed: sync.OnceFunc(func() { close(admitted) })}
	// These get no answer, not even a refusal.
	out.silent = req.Action == request.OpenStream || req.Message.Kind == wire.Notification || req.Message.Kind == wire.Response
	req.Out = out
	owner, start, handoff := req.Owner, req.Start, make(chan *request.Request, 1)
	handoff <- req // a variable would keep the message for as long as a stream runs
	s.workers.Go(func() {
		defer close(out.status)
		defer out.proceed()
		if err := errboundary.Catch(func() error { s.Handler(s.ctx, <-handoff, out); return nil }); err != nil {
			errboundary.Resolve(s.ctx, s.Log, err)
		}
	})
	<-admitted
	if ticket := out.ticket.Load(); ticket != nil && s.session == nil {
		s.openSession(*ticket, owner, start)
	}
	return out.status
}

// openSession starts the session that initialize agreed on, and its stream.
func (s *stdio) openSession(ticket, owner string, start time.Time) {
	session, err := s.Tickets.Open(ticket, owner, start)
	if err != nil {
		return
	}
	session.ID, session.Expires = s.id, start.AddDate(10, 0, 0) // it lasts as long as the process
	s.session = &session
	go s.keepStreaming(s.openStream(false))
}

func (s *stdio) openStream(reopened bool) (ended <-chan int) {
	stream := s.newRequest(request.OpenStream)
	stream.Session, stream.Reopened = s.session, reopened
	return s.serve(stream)
}

// keepStreaming does what a client of HTTP does for itself: it opens the session's
// stream again when it ends, as it does when the client falls behind.
func (s *stdio) keepStreaming(ended <-chan int) {
	for <-ended != http.StatusNotFound {
		select {
		case <-time.After(reopenAfter):
		case <-s.present.Done():
			return
		}
		if expiry := s.principal.ExpiresAt; s.Gate.Draining() || !expiry.IsZero() && time.Now().After(expiry) {
			return
		}
		ended = s.openStream(true)
	}
}

// write gives up on a client that does not read, and on all later messages.
func (s *stdio) write(message []byte) bool {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.writable.Err() != nil {
		return false
	}
	s.overdue.Reset(s.WriteTimeout)
	defer s.overdue.Stop()
	line := wire.NewBuffer()
	line.B = append(append(line.B, message...), '\n')
	s.workers.Go(func() { // a write cannot be interrupted either
		if _, err := s.out.Write(line.B); err != nil {
			s.fail(err)
		}
		line.Free()
		s.written <- struct{}{}
	})
	select {
	case <-s.written:
	case <-s.overdue.C:
		s.fail(errUnread)
	case <-s.writable.Done():
	}
	return s.writable.Err() == nil
}

// A lineOutlet is one request's share of the output.
type lineOutlet struct {
	request.Progress
	stdio   *stdio
	proceed func() // lets the next line be read
	silent  bool
	status  chan int // gets the answer's, and is closed when the request has ended
	ticket  atomic.Pointer[string]

	mu       sync.Mutex
	finished bool
}

func (o *lineOutlet) SetTraceID(string)  {}
func (o *lineOutlet) Hold()              { o.proceed() }
func (o *lineOutlet) CanChallenge() bool { return true } // its JSON-RPC error says the same
func (o *lineOutlet) CanStream() bool    { return true }

func (o *lineOutlet) Open() (<-chan struct{}, bool) {
	o.proceed()
	return nil, true
}

func (o *lineOutlet) Send(message []byte) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return !o.finished && o.stdio.write(message)
}

func (o *lineOutlet) Finish(reply result.Reply) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.status <- reply.Status
	if o.finished = true; reply.Ticket != "" {
		o.ticket.Store(&reply.Ticket)
	}
	if !o.silent && reply.Message != nil {
		o.stdio.write(reply.Bytes())
	}
}
