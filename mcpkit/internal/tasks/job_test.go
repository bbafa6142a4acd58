package tasks_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/internal/rig"
	"github.com/mcpkit/mcpkit/mcpkit"
)

// An engine runs the jobs of the tool "import", which it numbers from 1.
type engine struct {
	started, stopped atomic.Int32
	states           sync.Map // from a reference to its state, or to an outage
}

// addEngine's Start takes the call's seconds, whatever its context says.
func (f *fleet) addEngine() *engine {
	e, spec := new(engine), long("import", mcpkit.Additive)
	spec.Timeout = 5 * time.Second
	f.tools = append(f.tools, mcpkit.NewJobTool(spec, mcpkit.Job[work, report]{
		Start: func(ctx context.Context, _ *mcpkit.Call, in work) (string, error) {
			time.Sleep(time.Duration(in.Seconds) * time.Second)
			mcpkit.AddAudit(ctx, slog.String("queue", "imports"))
			return fmt.Sprint(e.started.Add(1)), nil
		},
		Read: func(_ context.Context, _ *mcpkit.Call, ref string) (mcpkit.JobState[report], error) {
			found, _ := e.states.LoadOrStore(ref, jobState{Status: "queued"})
			state, _ := found.(jobState)
			outage, _ := found.(error)
			return state, outage
		},
		Cancel: func(context.Context, *mcpkit.Call, string) error {
			e.stopped.Add(1)
			return nil
		},
	}))
	return e
}

type jobState = mcpkit.JobState[report]

func TestAJobOutlivesItsReplica(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		e := f.addEngine()
		a, b, slow := f.start(), f.start(), object{"seconds": 1}
		finishing, failing, cancelling, overdue := a.begin("import", slow), a.begin("import", slow), a.begin("import", slow), a.begin("import", slow)
		a.cut.Store(true)

		assert.Equal(t, "queued", b.after(time.Minute, overdue).StatusMessage)
		e.states.Store("1", errors.New("hunter2"))
		assert.Contains(t, b.after(0, finishing).refusal.Message, "cannot reach the engine")
		b.send(ada, "tasks/cancel", object{"taskId": cancelling})
		assert.EqualValues(t, 1, e.stopped.Load())
		assert.Equal(t, "cancelled", b.after(0, cancelling).Status)

		e.states.Store("1", jobState{Done: true, Result: report{"imported"}})
		assert.Contains(t, string(b.after(0, finishing).Result), `"untrusted":{"text":"imported"}`)
		e.states.Store("2", jobState{Err: errboundary.New(errboundary.Conflict, "The file has gone.")})
		assert.Contains(t, string(b.after(0, failing).Result), "The file has gone.")
		e.states.Delete("1")
		assert.Contains(t, string(b.after(0, finishing).Result), "imported", "an end is final")

		time.Sleep(10 * time.Minute)
		assert.EqualValues(t, 2, e.stopped.Load(), "another replica has taken over")
		assert.Len(t, f.ends(), 4)
		assert.Contains(t, b.after(0, overdue).Error.Message, "time limit")
	})
}

func TestAJobEndsThoughNobodyAsks(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		e := f.addEngine()
		a := f.start()
		a.begin("import", object{})
		a.begin("import", object{})
		assert.Equal(t, 2, strings.Count(f.log.String(), `"queue":"imports"`), "what Start adds is audited")
		e.states.Store("1", jobState{Done: true})
		time.Sleep(61 * time.Second)
		assert.Equal(t, []any{"ok"}, f.ends())
		time.Sleep(9 * time.Minute)
		assert.Len(t, f.ends(), 2)
		assert.EqualValues(t, 1, e.stopped.Load())
	})
}

func TestWhatADeadReplicaLeavesEndsThoughNobodyAsks(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		e := f.addEngine()
		f.addWorker(long("export", mcpkit.ReadOnly))
		a := f.start()
		finishing := a.begin("import", object{})
		a.begin("import", object{})
		a.begin("export", object{"seconds": 500})
		synctest.Wait()
		a.cut.Store(true)
		b, _ := f.start(), f.start()

		e.states.Store("1", jobState{Done: true, Result: report{"imported"}})
		time.Sleep(2*time.Minute + time.Second)
		assert.ElementsMatch(t, []any{"ok", "tool_error"}, f.ends())
		time.Sleep(8 * time.Minute)
		assert.NotZero(t, e.stopped.Load())
		ends := rig.Records(f.log.String(), "msg", "task ended")
		require.Len(t, ends, 3)
		for _, end := range ends {
			assert.Equal(t, "ada", end["subject"])
		}
		assert.Contains(t, string(b.after(0, finishing).Result), `"untrusted":{"text":"imported"}`)
	})
}

func TestADeadReplicasTaskEndsWhereAllTasksAreRequired(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		spec := long("export", mcpkit.ReadOnly)
		spec.Task.Required = true
		f.addWorker(spec)
		a := f.start()
		a.begin("export", object{"seconds": 500})
		synctest.Wait()
		a.cut.Store(true)
		f.start()

		time.Sleep(2*time.Minute + time.Second)
		assert.Equal(t, []any{"tool_error"}, f.ends())
	})
}

func TestAJobWhoseCallFailsIsStopped(t *testing.T) {
	for name, c := range map[string]struct {
		seconds int
		after   func(replica) error
	}{
		"Start is late":         {10, func(replica) error { return nil }},
		"middleware refuses it": {0, func(replica) error { return errors.New("no credit") }},
		"the store is down":     {0, func(r replica) error { r.cut.Store(true); return nil }},
	} {
		t.Run(name, func(t *testing.T) {
			inFleet(t, func(t *testing.T, f *fleet) {
				e := f.addEngine()
				var a replica
				f.middleware = append(f.middleware, func(ctx context.Context, _ *mcpkit.Call, next func(context.Context) error) error {
					return errors.Join(next(ctx), c.after(a))
				})
				a = f.start()
				a.call(ada, "import", object{"seconds": c.seconds})
				time.Sleep(time.Minute)
				a.cut.Store(false)
				time.Sleep(2 * time.Minute)
				assert.Equal(t, []int32{1, 1}, []int32{e.started.Load(), e.stopped.Load()})
				require.Len(t, f.ends(), 1)
				assert.NotEqual(t, "ok", f.ends()[0])
			})
		})
	}
}
