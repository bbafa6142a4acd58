package worker

import "time"

// A Latch tells one goroutine that another has finished. Waiting for it with a
// limit costs less than a select on a timer. It can be used again once
// [Latch.Wait] has returned true.
type Latch struct {
	events chan bool // true from Open, false from the timer
	timer  *time.Timer
}

// NewLatch returns a closed latch.
func NewLatch() *Latch { return &Latch{events: make(chan bool, 2)} }

// Open never blocks. It is called once for each use.
func (l *Latch) Open() { l.events <- true }

// Wait reports whether the latch opens within limit.
func (l *Latch) Wait(limit time.Duration) bool {
	if l.timer == nil {
		l.timer = time.AfterFunc(limit, func() { l.events <- false })
	} else {
		l.timer.Reset(limit)
	}
	opened := <-l.events
	if opened && !l.timer.Stop() {
		<-l.events
	}
	return opened
}

// Opened takes the place of Wait, after that has returned false.
func (l *Latch) Opened() <-chan bool { return l.events }
