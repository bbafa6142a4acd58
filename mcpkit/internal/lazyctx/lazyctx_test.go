package lazyctx_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mcpkit/mcpkit/mcpkit/internal/lazyctx"
)

var errParent, errOwn, errLate = errors.New("parent"), errors.New("own"), errors.New("late")

type key struct{}

func ended(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return true
	default:
		return false
	}
}

func TestAContextActsAsTheStandardOne(t *testing.T) {
	for seed := range uint64(2000) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			parent, cancelParent := context.WithCancelCause(context.WithValue(context.Background(), key{}, 1))
			defer cancelParent(nil)
			if random.IntN(3) == 0 {
				var stop context.CancelFunc
				parent, stop = context.WithTimeout(parent, time.Duration(1+random.IntN(2)*2)*time.Second)
				defer stop()
			}
			lazy, cause := &lazyctx.Context{Parent: parent, Late: errLate}, errOwn
			standard, cancel := context.WithCancelCause(parent)
			if random.IntN(2) == 0 {
				var stop context.CancelFunc
				lazy.Until, cause = time.Now().Add(2*time.Second), nil
				standard, stop = context.WithDeadlineCause(standard, lazy.Until, errLate)
				defer stop()
			}
			pairs := [][2]context.Context{{standard, lazy}}
			for range 6 {
				want, got := pairs[len(pairs)-1][0], pairs[len(pairs)-1][1]
				switch random.IntN(7) {
				case 0:
					cancelParent(errParent)
				case 1:
					cancel(cause)
					lazy.Cancel(cause)
				case 2:
					lazy.Done()
					time.Sleep(time.Second)
				case 3:
					wantChild, stopWant := context.WithCancel(want)
					gotChild, stopGot := context.WithCancel(got)
					t.Cleanup(func() { stopWant(); stopGot() })
					pairs = append(pairs, [2]context.Context{wantChild, gotChild})
				case 4:
					require.Equal(t, ended(want), ended(got), "seed %d", seed)
				case 5:
					require.Equal(t, context.Cause(want), context.Cause(got), "seed %d", seed)
				}
				synctest.Wait()
			}
			for _, pair := range pairs {
				describe := func(ctx context.Context) []any {
					deadline, has := ctx.Deadline()
					return []any{ctx.Value(key{}), deadline, has, context.Cause(ctx), ctx.Err(), ended(ctx)}
				}
				require.Equal(t, describe(pair[0]), describe(pair[1]), "seed %d", seed)
			}
			cancel(nil)
		})
	}
}

func TestAContextThatNobodyWaitsForAllocatesNothingMore(t *testing.T) {
	assert.LessOrEqual(t, testing.AllocsPerRun(100, func() {
		ctx := &lazyctx.Context{Parent: t.Context(), Until: time.Now().Add(time.Hour)}
		if ctx.Err() == nil && ctx.Value(key{}) == nil {
			ctx.Cancel(nil)
			ctx.Cancel(nil)
		}
	}), 1.0)
}
