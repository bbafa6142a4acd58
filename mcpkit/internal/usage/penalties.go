package usage

import (
	"sync/atomic"
	"time"

	"github.com/mcpkit/mcpkit/internal/shard"
)

// Penalties remembers, in fixed space, who has been told to wait. It is only a
// hint: a caller can be forgotten early, and is never taken for another.
type Penalties [4096]atomic.Pointer[penalty]

type penalty struct {
	caller string
	until  time.Time
}

func (p *Penalties) slot(caller string) *atomic.Pointer[penalty] {
	return &p[shard.Hash(caller)%uint64(len(p))]
}

// Impose notes that caller has to wait until then.
func (p *Penalties) Impose(caller string, until time.Time) {
	p.slot(caller).Store(&penalty{caller, until})
}

// Remaining is how long caller still has to wait.
func (p *Penalties) Remaining(caller string, now time.Time) time.Duration {
	if found := p.slot(caller).Load(); found != nil && found.caller == caller {
		return max(found.until.Sub(now), 0)
	}
	return 0
}
