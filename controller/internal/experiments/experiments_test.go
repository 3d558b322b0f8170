package experiments

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/controller/internal/scheduler"
	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const plan = `
version: 1
seed: 1
arms: [{name: a}, {name: b}, {name: c}]
server: {command: x}
lanes: [{name: l, workload: {use: synthetic}, requests: 1}]
`

// rig is the service with a real store and scheduler, on a false clock.
type rig struct {
	*testing.T
	*Service
	dir string
}

func withRig(t *testing.T, test func(rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		data, err := store.Open(dir)
		Must(t, err)
		defer data.Close()
		log := slog.New(slog.DiscardHandler)
		fleet, err := scheduler.New(data, time.Hour, log)
		Must(t, err)
		service := New(data, fleet, log)
		var running sync.WaitGroup
		defer running.Wait()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		running.Go(func() { fleet.Run(ctx) })
		running.Go(func() { service.Run(ctx) })
		test(rig{T: t, Service: service, dir: dir})
	})
}

func (r rig) submit(rest, localDir string) string {
	r.Helper()
	// Submits are ordered by their time.
	time.Sleep(time.Millisecond)
	e, err := r.Submit(&pb.SubmitRequest{Plan: &pb.Plan{Text: []byte(plan + rest)}, LocalDir: localDir}, "tester")
	Must(r, err)
	return e.Id
}

func (r rig) join(name string) *scheduler.Session {
	r.Helper()
	first := &pb.ConnectRequest{Hello: &pb.Hello{Name: name, BootId: "boot"}}
	session, err := r.scheduler.Join(r.Context(), name, first, func(error) {})
	Must(r, err)
	return session
}

// status waits until all that is due has been done.
func (r rig) status(id string) *pb.Status {
	r.Helper()
	synctest.Wait()
	status, err := r.Status(id)
	Must(r, err)
	return status
}

func (r rig) state(id string) string { return experiment.StateName(r.status(id).Experiment.State) }

// endBlock ends the agent's block as complete, after the given records.
func (r rig) endBlock(agent *scheduler.Session, records ...*pb.Record) {
	r.Helper()
	synctest.Wait()
	key := agent.Orders().Assignment.Key
	records = numbered(append(records, endRecord(experiment.AttemptComplete))...)
	var agentID string
	Must(r, r.store.View(func(tx *store.Tx) error {
		agentID = tx.Attempt(key).AgentId
		return nil
	}))
	_, err := r.Deliver(agentID, &pb.RecordBatch{Key: key, Records: records})
	Must(r, err)
}

func TestFind(t *testing.T) {
	withRig(t, func(r rig) {
		_, err := r.Find("latest")
		Says(r, fmt.Sprint(err), "no experiment yet")
		Must(r, r.store.Update(func(tx *store.Tx) error {
			for i, id := range []string{"abc", "def", "abd"} {
				e := &pb.Experiment{Id: id, SubmittedUnixUs: int64(i)}
				tx.Submit(id, e, &pb.Plan{}, &pb.Schedule{})
			}
			return nil
		}))
		for asked, want := range map[string]string{
			"abc": "found abc", "d": "found def", "latest": "found abd",
			"ab": "2 experiments", "x": "NotFound", "": "the id is empty",
		} {
			e, err := r.Find(asked)
			Says(r, fmt.Sprint("found ", e.GetId(), " ", err), want)
		}
	})
}

func TestCancelAndResumeNeverReopenAVerdict(t *testing.T) {
	withRig(t, func(r rig) {
		agent := r.join("agent")
		id := r.submit("blocks: 1", "")
		synctest.Wait()
		_, err := r.Cancel(id, "tester")
		Must(r, err)
		Equal(r, "the attempt", r.status(id).Attempts[0].Reason, "cancelled by tester")
		_, err = r.Resume(id)
		Must(r, err)
		Equal(r, "state after resume", r.state(id), "running")

		r.endBlock(agent)
		Equal(r, "state", r.state(id), "finished")
		_, err = r.Cancel(id, "tester")
		Must(r, err)
		_, err = r.Resume(id)
		Must(r, err)
		Equal(r, "state after both", r.state(id), "finished")
		Equal(r, "attempts", len(r.status(id).Attempts), 2)
	})
}

func TestALocalExperimentIsInterruptedWithoutItsCommand(t *testing.T) {
	withRig(t, func(r rig) {
		id := r.submit("", "/plans")
		release := r.Own(id)
		Equal(r, "state", r.state(id), "running")
		_, err := r.Resume(id)
		Says(r, fmt.Sprint(err), "running in another command")
		_, err = r.Delete(id)
		Equal(r, "deleting it", status.Code(err), codes.FailedPrecondition)
		Says(r, err.Error(), "experiment "+id+" is running; cancel it first")

		release()
		Equal(r, "state", r.state(id), "interrupted")
		_, err = r.Delete(id)
		Must(r, err)
	})
}

func TestEarlierRunsAreThoseOfTheSamePlan(t *testing.T) {
	withRig(t, func(r rig) {
		first := r.submit("blocks: 1", "")
		r.submit("gates: [{max_regression: 3%}]", "")
		second := r.submit("blocks: 2", "")
		var earlier []string
		for _, run := range r.status(r.submit("", "")).Experiment.EarlierRuns {
			earlier = append(earlier, run.Id)
		}
		Equal(r, "earlier runs", fmt.Sprint(earlier), fmt.Sprint([]string{first, second}))
	})
}

func TestCandidatesAreDroppedUntilNoneIsLeft(t *testing.T) {
	withRig(t, func(r rig) {
		id := r.submit("blocks: 4\non_arm_failure: drop", "")
		agent := r.join("agent")
		r.endBlock(agent, failureRecord(new(uint32(1))))
		Equal(r, "launches in a block", r.status(id).IncarnationsPerBlock, 4)
		Equal(r, "arms to skip", fmt.Sprint(agent.Orders().Assignment.DroppedArms), "[1]")
		r.endBlock(agent, failureRecord(new(uint32(2))))
		Equal(r, "state", r.state(id), "finished")
		Equal(r, "attempts", len(r.status(id).Attempts), 2)

		source, err := r.Report(r.Context(), id)
		Must(r, err)
		var report struct{ Verdict string }
		Must(r, json.NewDecoder(source).Decode(&report))
		Equal(r, "verdict", report.Verdict, "invalid")
	})
}

func TestNoTimeIsEstimatedWhileABlockHasNoAgent(t *testing.T) {
	for name, c := range map[string]struct {
		plan      string
		estimated bool
	}{
		"another agent can take over": {"blocks: 4", true},
		"each has blocks of its own":  {"blocks_per_agent: 2", false},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r rig) {
				first := r.join("first")
				r.join("second")
				id := r.submit(c.plan, "")
				estimated := func() bool { return r.status(id).RemainingSeconds != nil }
				r.endBlock(first, &pb.Record{Body: &pb.Record_Stop{Stop: &pb.Stop{}}})
				Equal(r, "with both in service", estimated(), true)
				Must(r, r.scheduler.SetDrained("second", true))
				Equal(r, "with one drained", estimated(), c.estimated)
				Must(r, r.scheduler.SetDrained("first", true))
				Equal(r, "with both drained", estimated(), false)
			})
		})
	}
}
