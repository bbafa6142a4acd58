package failsafe

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxChores bounds the backlog.
	maxChores = 4096
	// choresAtOnce keeps chores for a dead shard from holding up the others.
	choresAtOnce = 16
)

// A chore is something that the store must be told, and may be told twice.
type chore struct {
	run     func(context.Context) error
	expires time.Time
	vital   bool // it gets in even if the backlog is full
}

// A backlog repeats chores until they succeed. It goes around the breaker: if a
// failure here counted as an outage, each recovery could start the next.
type backlog struct {
	breaker *breaker

	mu      sync.Mutex
	life    context.Context
	chores  []chore
	working bool
}

func (b *backlog) liveFor(ctx context.Context) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.life = ctx
}

// addUrgent is add, but the first attempt waits for no other chore.
func (b *backlog) addUrgent(c chore) {
	go func() {
		if !b.attempt(context.Background(), c) {
			b.add(c)
		}
	}()
}

func (b *backlog) add(c chore) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.chores) < maxChores || c.vital {
		b.chores = append(b.chores, c)
	}
	if !b.working {
		b.working = true
		go b.work(b.life)
	}
}

func (b *backlog) attempt(ctx context.Context, c chore) bool {
	if b.breaker.isStuck() {
		return false
	}
	_, err := bounded(ctx, b.breaker, b.breaker.grace(), noResult(c.run))
	return err == nil
}

func (b *backlog) work(life context.Context) {
	for batch := b.next(life); len(batch) > 0; batch = b.next(life) {
		var failed atomic.Int32
		var attempts sync.WaitGroup
		for _, c := range batch {
			attempts.Go(func() {
				if time.Now().Before(c.expires) && !b.attempt(life, c) {
					failed.Add(1)
					b.add(c)
				}
			})
		}
		attempts.Wait()
		if int(failed.Load()) == len(batch) {
			select {
			case <-life.Done():
			case <-time.After(probeEvery):
			}
		}
	}
}

// next removes the oldest chores. With none to return, the worker has stopped.
func (b *backlog) next(life context.Context) []chore {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.working = len(b.chores) > 0 && life.Err() == nil; !b.working {
		b.chores = nil
		return nil
	}
	count := min(len(b.chores), choresAtOnce)
	if b.breaker.down.Load() {
		count = 1
	}
	batch := slices.Clone(b.chores[:count])
	b.chores = slices.Delete(b.chores, 0, count)
	return batch
}
