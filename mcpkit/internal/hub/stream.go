package hub

import (
	"context"
	"crypto/rand"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpkit/mcpkit/auth"
	"github.com/mcpkit/mcpkit/mcpkit/internal/refusal"
	"github.com/mcpkit/mcpkit/mcpkit/internal/request"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
)

const (
	// recheckEvery is how soon a stream notices that its credential has changed.
	recheckEvery = 2 * time.Second
	// syncEvery mends what a lost event would leave wrong, and tells the store
	// that the session is in use. After a failure, syncAgain holds.
	syncEvery = time.Minute
	syncAgain = 500 * time.Millisecond
	// maxQueuedBytes is how far a client may fall behind before its stream ends.
	maxQueuedBytes = 1 << 20
	// entryMemory is what a URI or a queued message takes besides its bytes.
	entryMemory = 64
)

// A Stream is a session's GET, or a subscriptions/listen. It keeps nothing of
// its request but the caller and what it listens for.
type Stream struct {
	hub      *Hub
	req      *request.Request
	key      string // the session's id, if there is one
	audience string
	lists    List
	wake     chan struct{}
	stale    chan struct{} // events may have been lost
	synced   bool          // it has had the session's subscriptions; only its request's goroutine uses this

	mu        sync.Mutex
	principal auth.Principal
	uris      map[string]bool
	queue     [][]byte
	queued    int
	ended     bool
}

// OpenStream files a stream that hears of lists, and of at most subscriptions
// resources besides a session's own. It must be closed.
func (h *Hub) OpenStream(req *request.Request, lists List, subscriptions int) (*Stream, error) {
	lease, err := req.Lease.OpenStream(subscriptions)
	if err != nil {
		return nil, err
	}
	s := &Stream{
		hub: h, req: req.ForStream(lease), key: rand.Text(), audience: request.Audience(req.Principal), lists: lists,
		wake: make(chan struct{}, 1), stale: make(chan struct{}, 1), principal: req.Principal, uris: map[string]bool{},
	}
	if req.Session != nil {
		s.key = req.Session.ID
	}
	if h.streams.Add(s.key, s); req.Reopened { // anything may have changed meanwhile
		signal(s.stale)
		s.announceLists(lists)
	}
	return s, nil
}

// HasStream reports whether a session's client is listening on this replica.
func (h *Hub) HasStream(session string) bool { return h.streams.Get(session) != nil }

// Request returns what the stream keeps of its request.
func (s *Stream) Request() *request.Request { return s.req }

// Stop takes no more messages or resources, and returns the resources followed.
func (s *Stream) Stop() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
	signal(s.wake)
	return slices.Sorted(maps.Keys(s.uris))
}

// Close gives up what the stream holds.
func (s *Stream) Close() {
	s.hub.streams.Remove(s.key, s)
	s.Stop()
	s.req.Lease.End()
	if s.req.Session != nil && s.req.Present.Err() != nil && !s.hub.HasStream(s.key) {
		s.hub.config.OnSessionIdle(s.key)
	}
}

// Follow adds a resource, unless the stream has ended.
func (s *Stream) Follow(uri string) bool { return s.setFollowing(uri, true) }

func (s *Stream) setFollowing(uri string, following bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.ended || s.uris[uri] == following:
	case !following:
		delete(s.uris, uri)
		s.req.Lease.Shrink(memoryOf(len(uri)))
	case s.grow(len(uri)):
		s.uris[uri] = true
	}
	return !s.ended
}

func memoryOf(length int) int { return 2 * (length + entryMemory) }

// grow ends a stream whose caller has no memory left, so that its client knows.
func (s *Stream) grow(length int) bool {
	if !s.req.Lease.Grow(memoryOf(length)) {
		s.ended = true
		signal(s.wake)
	}
	return !s.ended
}

// sync makes a session's stream and the store agree, and reports whether it
// could. What only one of them has was lost by the other, so both keep it.
func (s *Stream) sync(ctx context.Context) bool {
	if s.req.Session == nil {
		return true
	}
	config, session := &s.hub.config, s.req.StoreSession()
	state, err := config.Store.LoadSession(ctx, session)
	if err != nil {
		return false
	}
	if state.Ended || !s.synced && s.hub.endIfLost(ctx, s.req, state) {
		s.Stop()
		return true
	}
	s.synced = true
	for _, uri := range state.Subscriptions {
		s.Follow(uri)
	}
	for _, uri := range s.following() {
		if _, stored := slices.BinarySearch(state.Subscriptions, uri); stored {
			continue
		}
		stored, err := config.Store.Subscribe(ctx, session, uri, config.SubscriptionsPerCaller)
		if err != nil {
			return false
		}
		if !stored { // its client gets 404, rather than silence
			s.hub.EndSession(ctx, session)
			break
		}
	}
	return true
}

// Resume takes up the subscriptions of a session's stream, before Run. It fails
// if the session has ended. If the store does not answer, Run asks again.
func (s *Stream) Resume(ctx context.Context) error {
	if s.sync(ctx) && !s.synced {
		return refusal.ErrUnknownSession
	}
	return nil
}

func (s *Stream) following() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.uris))
}

// notification returns a message with the given members in its params.
func (s *Stream) notification(method string, members []byte) []byte {
	params := append([]byte{'{'}, members...)
	if s.req.Session == nil {
		if len(members) > 0 {
			params = append(params, ',')
		}
		params = append(params, `"_meta":{"`+mcp.MetaKeySubscriptionID+`":`+s.req.Message.ID+`}`...)
	}
	return wire.Call("", method, append(params, '}'))
}

// push never waits, so one stalled client delays no other.
func (s *Stream) push(message []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended = s.ended || s.queued > maxQueuedBytes; !s.ended && s.grow(len(message)) {
		s.queue, s.queued = append(s.queue, message), s.queued+len(message)
	}
	signal(s.wake)
	return !s.ended
}

// flush writes what is queued, and reports whether the stream goes on.
func (s *Stream) flush() bool {
	s.mu.Lock()
	queue, ended := s.queue, s.ended
	s.queue, s.queued = nil, 0
	s.mu.Unlock()
	for _, message := range queue {
		if !s.req.Out.Send(message) {
			return false
		}
		s.req.Lease.Shrink(memoryOf(len(message)))
	}
	return !ended
}

// Run streams until the client goes, the credential or the session ends, or the
// server stops. accepted, if not nil, holds the members of the acknowledgement
// that a subscriptions/listen starts with. Run reports whether it could start.
func (s *Stream) Run(ctx context.Context, accepted []byte) bool {
	closing, ok := s.req.Out.Open()
	if !ok {
		return false
	}
	if accepted != nil {
		s.req.Out.Send(s.notification(wire.ListenAccepted, accepted))
	}
	if s.req.Session != nil || s.lists != 0 || len(s.following()) > 0 {
		s.loop(ctx, closing)
	}
	return true
}

func (s *Stream) loop(ctx context.Context, closing <-chan struct{}) {
	credential := s.req.Recheck()
	if end := s.validUntil(); !end.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, end)
		defer cancel()
	}
	recheck, resync := time.NewTicker(recheckEvery), time.NewTimer(syncEvery)
	defer recheck.Stop()
	defer resync.Stop()
	missed := s.req.Session != nil && !s.synced
	if missed {
		resync.Reset(syncAgain)
	}
	for s.flush() {
		select {
		case <-s.wake:
		case <-ctx.Done():
			return
		case <-closing:
			return
		case <-s.hub.life.Done():
			s.Stop() // what the last calls announced still goes out
		case <-recheck.C:
			if credential != nil && !s.recheck(ctx, credential) {
				return
			}
		case <-s.stale:
			missed = true
			resync.Reset(0)
		case <-resync.C:
			if !s.sync(ctx) {
				resync.Reset(syncAgain)
				continue
			}
			if resync.Reset(syncEvery); missed {
				missed = false
				for _, uri := range s.following() {
					s.announceUpdate(uri, s.hub.config.ResourceRule(uri))
				}
			}
		}
	}
}

// recheck takes the caller's scopes and attributes as they are now. Other
// attributes can mean other lists.
func (s *Stream) recheck(ctx context.Context, credential request.Recheck) bool {
	current, valid := credential(ctx)
	s.mu.Lock()
	before := s.principal.Attributes
	s.principal = current
	s.mu.Unlock()
	if valid = valid && current.Owner() == s.req.Principal.Owner(); valid && !reflect.DeepEqual(before, current.Attributes) {
		s.announceLists(s.lists)
	}
	return valid
}

func (s *Stream) validUntil() time.Time {
	end := s.req.Principal.ExpiresAt
	if session := s.req.Session; session != nil && (end.IsZero() || session.Expires.Before(end)) {
		end = session.Expires
	}
	return end
}
