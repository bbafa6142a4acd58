package tasks

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/mcpkit/mcpkit/auth"
	"github.com/mcpkit/mcpkit/mcpkit/internal/request"
	"github.com/mcpkit/mcpkit/mcpkit/internal/result"
	"github.com/mcpkit/mcpkit/mcpkit/internal/vault"
)

const (
	// watchEvery is the longest time between two looks at an unfinished task.
	watchEvery = time.Minute
	// everyone owns the listings, since a store lists one owner's records.
	everyone = "all"
)

// A listing lets any replica find an unfinished task, and act for its owner.
// Its JSON is a stored format: only add to it.
type listing struct {
	Caller    string         `json:"caller"`
	Principal auth.Principal `json:"principal"`
	Tool      string         `json:"tool"`
	Deadline  time.Time      `json:"deadline"`
}

func (m *Manager) list(ctx context.Context, req *request.Request, e entry) {
	_ = m.listings.Put(ctx, &vault.Entry[listing]{ // without it, this process or the owner's asking ends the task
		Owner: everyone, ID: e.ID, Expires: e.Expires, Value: listing{e.Owner, req.Principal, e.Value.Tool, e.Value.Deadline},
	})
}

func (m *Manager) unlist(ctx context.Context, e entry) {
	_ = m.listings.Remove(ctx, everyone, e.ID) // a later watch tries again
}

// sweep watches the tasks of other processes, which may die, and then runs again.
func (m *Manager) sweep() {
	if m.Life.Err() != nil {
		return
	}
	defer m.sweeper.Reset(watchEvery)
	if !m.Catalog().HasTasks() {
		return
	}
	all, _ := m.listings.List(m.Life, everyone) // an outage has been logged
	for _, listed := range all {
		if l := listed.Value; m.local(listed.ID) == nil {
			owner := &request.Request{Principal: l.Principal, Owner: l.Principal.Owner(), Caller: l.Caller, Lease: m.Gate.Enter(l.Caller, 0), Stateless: true}
			m.watch(auth.NewContext(m.Life, l.Principal), owner, entry{
				Owner: l.Caller, ID: listed.ID, Expires: listed.Expires, Value: record{Tool: l.Tool, Deadline: l.Deadline},
			})
		}
	}
}

// watch settles a task in the background until it has ended, so that its limit
// holds and its end is audited even if its owner never asks again.
func (m *Manager) watch(ctx context.Context, asker *request.Request, e entry) {
	if _, already := m.watched.LoadOrStore(e.ID, true); already {
		return
	}
	req := asker.ForTask(e.Value.Tool, asker.Lease.Fresh(), silent{})
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), e.Expires)
	go func() {
		defer m.watched.Delete(e.ID)
		defer cancel()
		defer context.AfterFunc(m.Life, cancel)()
		for logged := false; ; {
			wait := watchEvery/2 + rand.N(watchEvery/2) // spreads the reads
			if left := time.Until(e.Value.Deadline); left > 0 {
				wait = min(wait, left)
			}
			select {
			case <-time.After(wait):
			case <-ctx.Done():
				return
			}
			now, err := m.records.Get(ctx, e.Owner, e.ID)
			if err = fromVault(err); err == nil {
				now, err = m.settle(ctx, req, now)
			}
			if err == nil && now.Value.ended() || errors.Is(err, errUnknown) {
				m.unlist(ctx, e)
				return
			}
			if err != nil && !logged && ctx.Err() == nil {
				result.LogUnsent(ctx, m.Pipeline.Log, req, err)
				logged = true
			}
		}
	}()
}
