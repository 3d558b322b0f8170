package placement

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// job has blocks of some GPUs each. Its id starts with the first letter of its priority.
func job(id string, submitted int64, blocks, gpus uint32) *pb.Snapshot {
	snapshot := experimentOf(id, blocks, plain(gpus))
	snapshot.Experiment.SubmittedUnixUs = submitted
	snapshot.Experiment.Priority = map[byte]string{'h': experiment.HighPriority, 'l': experiment.LowPriority}[id[0]]
	return snapshot
}

func needingOnly(blocks uint32, snapshot *pb.Snapshot) *pb.Snapshot {
	snapshot.Schedule.MinRepeats = blocks
	return snapshot
}

func TestPriorities(t *testing.T) {
	jobs := func(all ...*pb.Snapshot) []*pb.Snapshot { return all }
	oneBusy := func() []*Agent { return with(perGPU("a", 3), makeBusy, 0) }
	for name, c := range map[string]struct {
		fleet []*Agent
		jobs  []*pb.Snapshot
		want  string
	}{
		"high takes every free agent that it can use": {
			perGPU("a", 3), jobs(job("n", 1, 4, 1), job("h", 2, 2, 1)), "h: a0, h: a1, n: a2"},
		"equals share": {perGPU("a", 3), jobs(job("h1", 1, 4, 1), job("h2", 2, 4, 1)), "h1: a0, h2: a1, h1: a2"},
		"low takes what is left": {
			perGPU("a", 3), jobs(job("l", 1, 4, 1), job("n", 2, 2, 1)), "n: a0, n: a1, l: a2"},
		"high's spare blocks wait for those that others need": {
			perGPU("a", 3), jobs(job("n", 1, 1, 1), needingOnly(1, job("h", 2, 4, 1))), "h: a0, n: a1, h: a2"},
		"low waits even for spare blocks": {
			perGPU("a", 2), jobs(job("l", 1, 1, 1), needingOnly(1, job("n", 2, 4, 1))), "n: a0, n: a1"},
		"a high gang gathers agents as they come free": {oneBusy(), jobs(job("n", 1, 4, 1), job("h", 2, 1, 3)), ""},
		"high takes what a normal gang was gathering": {
			oneBusy(), jobs(job("n", 1, 1, 3), job("h", 2, 1, 1)), "h: a1"},
		"low does not":               {oneBusy(), jobs(job("l", 1, 4, 1), job("n", 2, 1, 3)), ""},
		"a low gang holds nobody up": {oneBusy(), jobs(job("l", 1, 1, 3), job("n", 2, 4, 1)), "n: a1, n: a2"},
		"nor does a high job that no agent can run": {
			perGPU("a", 2), jobs(job("h", 1, 1, 8), job("l", 2, 4, 1)), "l: a0, l: a1"},
	} {
		Equal(t, name, started(decideOn(c.fleet, c.jobs...)), c.want)
	}
}

// turns runs a fleet for some blocks of 25 minutes, and lists whose blocks began in each round.
func turns(fleet []*Agent, rounds int, jobs ...*pb.Snapshot) string {
	state := State{Now: time.Unix(100, 0), Lease: lease, Agents: fleet, Live: jobs}
	var all []string
	for range rounds {
		decisions := Decide(state)
		state.LastServedUs = decisions.LastServedUs
		state.PassedOverSinceUs = decisions.PassedOverSinceUs
		state.Now = state.Now.Add(25 * time.Minute)
		var round []string
		for _, attempt := range decisions.Attempts {
			round = append(round, attempt.Key.Experiment)
			for _, each := range jobs {
				if each.Experiment.Id == attempt.Key.Experiment {
					each.Attempts = append(each.Attempts, Closed(attempt, complete, "", state.Now))
				}
			}
		}
		all = append(all, strings.Join(round, "+"))
	}
	return strings.Join(all, " ")
}

func TestHighPriorityStarvesOnlyLow(t *testing.T) {
	for name, c := range map[string]struct {
		agents int
		others []*pb.Snapshot
		want   string
	}{
		"a normal block starts each hour": {1, []*pb.Snapshot{job("n", 2, 9, 1)}, "h h h n h h h n"},
		"one in all, by turns": {
			1, []*pb.Snapshot{job("n1", 2, 9, 1), job("n2", 3, 9, 1)}, "h h h n1 h h h n2"},
		"on one agent": {2, []*pb.Snapshot{job("n", 2, 9, 1)}, "h+h h+h h+h n+h h+h h+h h+h n+h"},
		"or on a gang": {2, []*pb.Snapshot{job("n", 2, 9, 2)}, "h+h h+h h+h n h+h h+h h+h n"},
		"low waits":    {1, []*pb.Snapshot{job("l", 2, 9, 1)}, "h h h h h h h h"},
	} {
		got := turns(perGPU("a", c.agents), 8, append(c.others, job("h", 1, 20, 1))...)
		Equal(t, name, got, c.want)
	}
}

func TestALongQueueOfNormalJobsDoesNotHoldUpAHighOne(t *testing.T) {
	state := State{Now: time.Unix(0, 0).Add(10 * time.Hour), Lease: lease, Agents: perGPU("a", 1)}
	state.Live = []*pb.Snapshot{job("n1", 1, 1, 1), job("n2", 2, 1, 1), job("h", state.Now.UnixMicro(), 1, 1)}
	Equal(t, "first", started(Decide(state)), "h: a0")
}

func TestLowPriorityIsGivenAsAReason(t *testing.T) {
	waiting := decideOn(perGPU("a", 1), job("l", 1, 1, 1), job("n", 2, 1, 1)).Waiting
	Says(t, fmt.Sprint(waiting["l"].Reasons), "at low priority")
}
