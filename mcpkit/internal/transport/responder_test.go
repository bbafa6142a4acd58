package transport

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

const keptAlive = ": keep-alive\n\n"

func event(data string) string { return "event: message\ndata: " + data + "\n\n" }

type writer struct {
	*httptest.ResponseRecorder
	deadline  time.Time
	unguarded int // writes made with no deadline ahead
	broken    bool
}

func (w *writer) SetWriteDeadline(deadline time.Time) error {
	w.deadline = deadline
	return nil
}

func (w *writer) Write(p []byte) (int, error) {
	if !w.deadline.After(time.Now()) {
		w.unguarded++
	}
	if w.broken {
		return 0, errors.New("the connection is gone")
	}
	return w.ResponseRecorder.Write(p)
}

func start(accept string, major int) (*responder, *writer) {
	r, w := new(responder), &writer{ResponseRecorder: httptest.NewRecorder()}
	r.Init(w, &http.Request{ProtoMajor: major, Header: http.Header{"Accept": {accept}}}, time.Minute)
	return r, w
}

func finish(r *responder, status int, message string) {
	r.Finish(status, []byte(message), func(header http.Header) { header.Set("X-Late", "set") })
}

func TestTheAnswersFormFollowsAccept(t *testing.T) {
	for accept, want := range map[string]string{
		"": "{}", "*/*": "{}", "application/json": "{}", "application/json, text/event-stream": "{}", "image/png": "{}",
		"text/event-stream": event("{}"), "TEXT/*": event("{}"),
	} {
		r, w := start(accept, 1)
		finish(r, http.StatusOK, "{}")
		assert.Equal(t, want, w.Body.String(), accept)
		assert.Equal(t, "set", w.Result().Header.Get("X-Late"))
		assert.Zero(t, w.unguarded)
	}
}

func TestARefusalIsJSONEvenForAClientThatWantsAStream(t *testing.T) {
	r, w := start("text/event-stream", 1)
	finish(r, http.StatusForbidden, "{}")
	assert.Equal(t, http.StatusForbidden, w.Code)
	assert.Equal(t, "application/json", w.Header().Get("Content-Type"))
}

func TestAnEarlyMessageMakesTheAnswerAStream(t *testing.T) {
	r, w := start("*/*", 1)
	assert.True(t, r.Send([]byte("1")))
	assert.True(t, w.Flushed)
	finish(r, http.StatusForbidden, "2")
	assert.Equal(t, http.StatusOK, w.Code)
	assert.Equal(t, event("1")+event("2"), w.Body.String())
	assert.Equal(t, "no", w.Header().Get("X-Accel-Buffering"))

	r, w = start("application/json", 1)
	assert.False(t, r.Send([]byte("1")))
	finish(r, http.StatusOK, "2")
	assert.Equal(t, "2", w.Body.String())
}

func TestNothingIsWrittenAfterCloseOrAFailedWrite(t *testing.T) {
	closed, first := start("*/*", 1)
	assert.False(t, closed.Close())
	failed, second := start("*/*", 1)
	second.broken = true
	assert.False(t, failed.Open())
	second.broken = false
	for r, w := range map[*responder]*writer{closed: first, failed: second} {
		assert.False(t, r.Send([]byte("1")))
		assert.False(t, r.Open())
		finish(r, http.StatusOK, "2")
		assert.Empty(t, w.Body.String())
	}
}

func TestKeepAlivesEachHaveADeadlineAndStopWithTheAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := start("*/*", 1)
		r.KeepAlive(time.Hour, new(sync.Pool))
		time.Sleep(3*time.Hour + 30*time.Minute)
		finish(r, http.StatusOK, "{}")
		time.Sleep(3 * time.Hour)
		assert.True(t, r.Close())
		assert.Equal(t, strings.Repeat(keptAlive, 3)+event("{}"), w.Body.String())
		assert.Zero(t, w.unguarded)
	})
}

func TestHTTP2HasNoDeadlineBetweenWrites(t *testing.T) {
	r, w := start("*/*", 2)
	assert.True(t, r.Open())
	assert.Zero(t, w.deadline)
	assert.Zero(t, w.unguarded)
}
