package scheduler

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/orchestrator/orchestrator/controller/internal/placement"
	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const lease = time.Minute

// rig is a scheduler on a real store and a false clock. The store holds experiment x, of one block.
type rig struct {
	*testing.T
	*Scheduler
	data *store.Store
	stop func()
}

func withRig(t *testing.T, test func(*rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		data, err := store.Open(t.TempDir())
		Must(t, err)
		defer data.Close()
		schedule := &pb.Schedule{MinRepeats: 1, MaxRepeats: 1, Blocks: []*pb.Block{{Number: 1, Repeat: 1}}}
		Must(t, data.Update(func(tx *store.Tx) error {
			tx.Submit("key", &pb.Experiment{Id: "x", State: experiment.Running}, &pb.Plan{}, schedule)
			return nil
		}))
		r := &rig{T: t, data: data}
		r.start()
		defer func() { r.stop() }()
		test(r)
	})
}

func (r *rig) start() {
	var err error
	r.Scheduler, err = New(r.data, lease, slog.New(slog.DiscardHandler))
	Must(r, err)
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	running.Go(func() { r.Scheduler.Run(ctx) })
	r.stop = func() {
		cancel()
		running.Wait()
	}
}

func (r *rig) pass(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

// connection is an agent's session, with the context that ends when it is replaced.
type connection struct {
	*Session
	ctx context.Context
}

func (r *rig) tryJoin(id string, hello *pb.Hello, held ...*pb.AttemptKey) (connection, error) {
	ctx, end := context.WithCancelCause(r.Context())
	session, err := r.Join(ctx, id+"-id", &pb.ConnectRequest{Hello: hello, Held: held}, end)
	return connection{Session: session, ctx: ctx}, err
}

func (r *rig) join(name, boot string, held ...*pb.AttemptKey) connection {
	r.Helper()
	joined, err := r.tryJoin(name, &pb.Hello{Name: name, BootId: boot}, held...)
	Must(r, err)
	synctest.Wait()
	return joined
}

func (r *rig) expectAttempts(want string) {
	r.Helper()
	var got []string
	Must(r, r.data.View(func(tx *store.Tx) error {
		for _, attempt := range tx.Attempts("x") {
			got = append(got, attempt.AgentName+":"+experiment.AttemptStateName(attempt.State))
		}
		return nil
	}))
	Equal(r, "attempts", fmt.Sprint(got), want)
}

func TestALeaseEndsAfterItsWholeLengthOfSilence(t *testing.T) {
	withRig(t, func(r *rig) {
		one := r.join("one", "boot")
		key := one.Orders().Assignment.Key
		for range 20 {
			r.pass(lease - time.Second)
			one.Hear(&pb.ConnectRequest{Busy: true, Held: []*pb.AttemptKey{key}})
		}
		r.pass(lease)
		r.expectAttempts("[one:assigned]")
		r.pass(time.Second)
		r.expectAttempts("[one:lost]")
		Equal(r, "attempts lost", r.AttemptsLost.Load(), 1)
		Equal(r, "its orders", one.Orders().Assignment, nil)
		Equal(r, "it is listed as connected", r.Agents()[0].Connected, false)
	})
}

func TestALeaseOutlastsItsConnection(t *testing.T) {
	withRig(t, func(r *rig) {
		first := r.join("one", "boot")
		key := first.Orders().Assignment.Key
		r.join("two", "boot")
		first.Leave()
		r.pass(lease / 2)
		second := r.join("one", "boot", key)
		Equal(r, "the attempt that it is told to run", second.Orders().Assignment.Key.Attempt, 1)
		r.expectAttempts("[one:assigned]")
	})
}

func TestARestartRenewsEveryLease(t *testing.T) {
	withRig(t, func(r *rig) {
		r.join("one", "boot")
		r.pass(lease - time.Second)
		r.stop()
		r.pass(time.Hour)
		r.start()
		Equal(r, "the order stands before any round", r.Decided().Orders["one-id"].GetKey().GetAttempt(), 1)
		r.pass(lease)
		r.expectAttempts("[one:assigned]")
		r.pass(time.Second)
		r.expectAttempts("[one:lost]")
	})
}

func TestANewBootIsNotGivenTheOldOnesAttempt(t *testing.T) {
	withRig(t, func(r *rig) {
		first := r.join("one", "boot")
		key := first.Orders().Assignment.Key
		first.Leave()
		second := r.join("one", "next boot", key)
		Equal(r, "its orders while it delivers the spool", second.Orders().Assignment, nil)
		second.Hear(&pb.ConnectRequest{})
		synctest.Wait()
		r.expectAttempts("[one:lost one:assigned]")
	})
}

func TestAReplacedConnectionIsEndedAndNotHeard(t *testing.T) {
	withRig(t, func(r *rig) {
		first := r.join("one", "boot")
		r.join("one", "boot")
		Says(r, fmt.Sprint(context.Cause(first.ctx)), "connected again")
		first.Hear(&pb.ConnectRequest{Leaving: true})
		first.Leave()
		synctest.Wait()
		r.expectAttempts("[one:assigned]")
		Equal(r, "connected", r.Agents()[0].Connected, true)
	})
}

func TestAnOrderIsRepeatedUntilItIsTaken(t *testing.T) {
	withRig(t, func(r *rig) {
		one := r.join("one", "boot")
		key := one.Orders().Assignment.Key
		<-one.Due()
		one.Hear(&pb.ConnectRequest{})
		Equal(r, "orders are due", len(one.Due()), 1)
		<-one.Due()
		one.Hear(&pb.ConnectRequest{Busy: true, Taken: key, Held: []*pb.AttemptKey{key}})
		Equal(r, "orders are due once taken", len(one.Due()), 0)
	})
}

func TestDrainingOutlastsARestart(t *testing.T) {
	withRig(t, func(r *rig) {
		r.join("one", "boot").Leave()
		Must(r, r.SetDrained("one", true))
		r.stop()
		r.start()
		one := r.join("one", "next boot")
		r.expectAttempts("[one:lost]")
		Must(r, r.SetDrained("one", false))
		synctest.Wait()
		r.expectAttempts("[one:lost one:assigned]")
		Equal(r, "restores", one.Orders().Restores, 1)
	})
}

func TestAGPUHasOneOwnerWithinALease(t *testing.T) {
	withRig(t, func(r *rig) {
		host := &pb.Host{Gpus: []*pb.Gpu{{Uuid: "GPU-1"}}}
		_, err := r.tryJoin("one", &pb.Hello{Name: "one", Host: host})
		Must(r, err)
		_, err = r.tryJoin("two", &pb.Hello{Name: "two", Host: host})
		Says(r, fmt.Sprint(err), "agent one owns GPU-1")
		r.pass(lease + time.Second)
		_, err = r.tryJoin("two", &pb.Hello{Name: "two", Host: host})
		Must(r, err)
	})
}

func TestWithOwnName(t *testing.T) {
	for name, c := range map[string]struct {
		earlier, other *pb.Hello
		want           string
	}{
		"free":                      {nil, &pb.Hello{Name: "other"}, "gpu"},
		"taken":                     {nil, &pb.Hello{Name: "gpu"}, "gpu-1234"},
		"renamed before":            {&pb.Hello{Name: "gpu-1234"}, &pb.Hello{Name: "other"}, "gpu-1234"},
		"taken by a local namesake": {nil, &pb.Hello{Name: "gpu", OnlyExperiment: "x"}, "gpu"},
	} {
		hello := &pb.Hello{Name: "gpu", Labels: map[string]string{"agent": "gpu"}}
		named := withOwnName("123456", hello, c.earlier, []*pb.Hello{c.other})
		Equal(t, name, named.Name, c.want)
		Equal(t, name+": label", named.Labels["agent"], c.want)
	}
}

func TestWhenAnAgentIsForgotten(t *testing.T) {
	ofFleet := &pb.Hello{}
	local := &pb.Hello{OnlyExperiment: "x"}
	drained := &pb.Agent{Hello: ofFleet, Drained: true}
	for name, c := range map[string]struct {
		agent member
		gone  bool
	}{
		"away for a day":   {member{record: &pb.Agent{Hello: ofFleet}, silence: absenceLimit}, false},
		"away for longer":  {member{record: &pb.Agent{Hello: ofFleet}, silence: absenceLimit + 1}, true},
		"drained":          {member{record: drained, silence: absenceLimit + 1}, false},
		"local, connected": {member{record: &pb.Agent{Hello: local}, session: &Session{}}, false},
		"local, left":      {member{record: &pb.Agent{Hello: local}}, true},
	} {
		Equal(t, name, c.agent.isGone(), c.gone)
	}
}

func TestFindAgent(t *testing.T) {
	agent := func(id, name string, present bool) *placement.Agent {
		return &placement.Agent{Agent: &pb.Agent{Id: id, Hello: &pb.Hello{Name: name}}, Present: present}
	}
	fleet := []*placement.Agent{
		agent("1", "alone", false),
		agent("2", "replaced", false), agent("3", "replaced", true),
		agent("4", "twin", false), agent("5", "twin", false),
	}
	for asked, want := range map[string]string{
		"alone": "id 1", "2": "id 2", "replaced": "id 3", "twin": "give an id", "alonw": `did you mean "alone"`,
	} {
		found, err := findAgent(fleet, asked)
		Says(t, fmt.Sprint("id ", found.GetId(), " ", err), want)
	}
}
