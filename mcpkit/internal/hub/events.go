package hub

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpkit/mcpkit/mcpkit/internal/result"
)

// An event is something that one replica learns and the others must act on.
// Replicas of different versions share it, so fields and kinds are only added.
type event struct {
	Server   string    `json:"server,omitzero"`
	Origin   string    `json:"origin"`
	Kind     eventKind `json:"kind"`
	Caller   string    `json:"caller,omitzero"`
	Session  string    `json:"session,omitzero"`
	ID       string    `json:"id,omitzero"`
	URI      string    `json:"uri,omitzero"`
	Owners   []string  `json:"owners,omitempty"`
	Audience string    `json:"audience,omitzero"`
	Lists    List      `json:"lists,omitzero"`
	Message  []byte    `json:"message,omitempty"`
}

type eventKind string

const (
	eventCancelled    eventKind = "cancelled"
	eventAnswered     eventKind = "answered"
	eventUnsent       eventKind = "unsent" // an answer could not be passed on
	eventMessage      eventKind = "message"
	eventDelivered    eventKind = "delivered" // a message that had an id has reached a stream
	eventEnded        eventKind = "ended"
	eventSubscribed   eventKind = "subscribed"
	eventUnsubscribed eventKind = "unsubscribed"
	eventUpdated      eventKind = "updated"
	eventListChanged  eventKind = "listChanged"
)

// broadcast applies an event here, and passes it on unless that settled it.
// Applying it here first keeps one replica working while the store is down.
func (h *Hub) broadcast(ctx context.Context, e event) (delivered bool) {
	return h.apply(e) || h.publish(ctx, e) && h.config.Remote
}

func (h *Hub) publish(ctx context.Context, e event) bool {
	if !h.config.Replicated {
		return false
	}
	e.Server, e.Origin = h.config.Server, h.instance
	encoded, err := json.Marshal(e, jsontext.AllowInvalidUTF8(true))
	return err == nil && h.config.Store.Publish(context.WithoutCancel(ctx), encoded) == nil
}

// receive must not block the store.
func (h *Hub) receive(encoded []byte) {
	if len(encoded) == 0 {
		go h.makeUpForLostEvents()
		return
	}
	var e event
	if json.Unmarshal(encoded, &e) != nil || e.Origin == h.instance || e.Server != "" && e.Server != h.config.Server {
		return
	}
	switch {
	case e.Kind == eventListChanged:
		go h.config.OnListsChanged(e.Lists)
	case h.apply(e) && e.Kind == eventMessage && e.ID != "":
		go h.publish(h.life, event{Kind: eventDelivered, Session: e.Session, ID: e.ID})
	}
}

// makeUpForLostEvents assumes that whatever could have been announced has been,
// and that the store may have lost its data.
func (h *Hub) makeUpForLostEvents() {
	for _, q := range h.questions.All() {
		signal(q.lost)
	}
	for _, s := range h.streams.All() {
		signal(s.stale)
	}
	h.config.OnListsChanged(ToolList | PromptList | ResourceList)
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// apply reports whether the event was for one recipient, and has reached it.
func (h *Hub) apply(e event) (settled bool) {
	switch e.Kind {
	case eventCancelled:
		for _, t := range h.running.Get(e.Caller) {
			if t.channel == e.Session && t.id == e.ID {
				t.Cancel(result.ErrCancelled)
				settled = true
			}
		}
	case eventAnswered:
		if q := h.question(e.Session, e.ID); q != nil && h.questions.Remove(e.Session, q) {
			q.answer <- slices.Clone(e.Message)
			return true
		}
	case eventUnsent:
		if q := h.question(e.Session, e.ID); q != nil {
			signal(q.lost)
		}
	case eventDelivered:
		if q := h.question(e.Session, e.ID); q != nil {
			signal(q.delivered)
		}
	case eventMessage:
		if streams := h.streams.Get(e.Session); streams != nil {
			return newest(streams).push(e.Message)
		}
	case eventEnded:
		for _, t := range h.running.Get(e.Caller) {
			if t.channel == e.Session {
				t.Cancel(result.ErrSessionEnded)
			}
		}
		h.config.OnSessionIdle(e.Session)
	case eventSubscribed, eventUnsubscribed:
		for _, s := range h.streams.Get(e.Session) {
			s.setFollowing(e.URI, e.Kind == eventSubscribed)
		}
	case eventUpdated:
		h.announceUpdate(e)
	}
	return settled
}

// newest picks the one stream of a session that gets a message. An older one
// is most likely a connection that has died unnoticed.
func newest(streams []*Stream) *Stream { return streams[len(streams)-1] }
