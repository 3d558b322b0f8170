package placement

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

var (
	simulatedHours = flag.Int("hours", 2, "how long the simulated fleet of 1,000 agents runs")
	simulationSeed = flag.Uint64("seed", 1, "of the simulated fleets")
)

const (
	gpusPerHost  = 8
	longestBlock = 33 * time.Minute
)

// shapes are the kinds of experiment in a simulation. They come equally often, and ask for about equal GPU time.
var shapes = []struct {
	name   string
	agents uint32
	apart  bool
	arm    func() *pb.Arm
}{
	{"1 GPU", 1, false, func() *pb.Arm { return plain(1) }},
	{"2 GPUs", 2, false, func() *pb.Arm { return plain(2) }},
	{"4 GPUs", 4, false, func() *pb.Arm { return plain(4) }},
	{"8 GPUs", 8, false, func() *pb.Arm { return plain(8) }},
	{"4 replicas, client apart", 5, true, func() *pb.Arm { return armOf(role("r", 1, 1, 0), role("w", 4, 1, 1)) }},
	{"16 GPUs, disaggregated", 16, false, func() *pb.Arm {
		return armOf(role("r", 1, 1, 0), role("p", 2, 1, 4), role("d", 1, 1, 8))
	}},
	{"4 hosts of 8 GPUs", 32, false, func() *pb.Arm { return armOf(role("w", 1, 4, 8)) }},
}

// simulation is a fleet of one-GPU agents with a steady number of experiments, and a round whenever a block ends.
type simulation struct {
	State
	random    *rand.Rand
	jobs      map[string]*simulatedJob
	submitted int
	ends      map[*pb.Attempt]time.Time

	// busy is agent time. It and longestWait are by shape.
	busy        map[string]time.Duration
	longestWait map[string]time.Duration
}

type simulatedJob struct {
	*pb.Snapshot
	shape     string
	blockTime time.Duration
	open      int
	// waitingSince is when it last held an agent.
	waitingSince time.Time
}

func newSimulation(hosts, experiments int) *simulation {
	s := &simulation{
		State:       State{Now: time.Unix(1, 0), Lease: lease},
		random:      rand.New(rand.NewPCG(*simulationSeed, 0)),
		jobs:        map[string]*simulatedJob{},
		ends:        map[*pb.Attempt]time.Time{},
		busy:        map[string]time.Duration{},
		longestWait: map[string]time.Duration{},
	}
	for host := range hosts {
		s.Agents = append(s.Agents, perGPU(fmt.Sprintf("h%03d-", host), gpusPerHost)...)
	}
	for range experiments {
		s.submit()
	}
	return s
}

func (s *simulation) submit() {
	s.submitted++
	shape := shapes[s.random.IntN(len(shapes))]
	blocks := (64 + s.random.Uint32N(128)) / shape.agents
	snapshot := experimentOf(fmt.Sprint("x", s.submitted), blocks, shape.arm(), shape.arm())
	snapshot.Schedule.Placement.ClientApart = shape.apart
	snapshot.Experiment.SubmittedUnixUs = s.Now.UnixMicro()
	blockTime := time.Duration(5+s.random.IntN(26)) * time.Minute
	s.jobs[snapshot.Experiment.Id] = &simulatedJob{
		Snapshot: snapshot, shape: shape.name, blockTime: blockTime, waitingSince: s.Now,
	}
	s.Live = append(s.Live, snapshot)
}

// step makes a round, and goes on to the end of the next block.
func (s *simulation) step(t testing.TB) {
	decisions := Decide(s.State)
	s.LastServedUs = decisions.LastServedUs
	for _, attempt := range decisions.Attempts {
		job := s.jobs[attempt.Key.Experiment]
		job.Attempts = append(job.Attempts, attempt)
		job.open++
		s.ends[attempt] = s.Now.Add(time.Duration(float64(job.blockTime) * (0.9 + 0.2*s.random.Float64())))
	}
	var first *pb.Attempt
	held := 0
	for attempt, end := range s.ends {
		held += agentCount(attempt)
		if first == nil || end.Before(s.ends[first]) {
			first = attempt
		}
	}
	if held != len(decisions.Orders) {
		t.Fatalf("%d agents have the %d places in open attempts", len(decisions.Orders), held)
	}
	s.passTime(s.ends[first])
	s.complete(first)
}

func (s *simulation) passTime(until time.Time) {
	for attempt := range s.ends {
		s.busy[s.jobs[attempt.Key.Experiment].shape] += until.Sub(s.Now) * time.Duration(agentCount(attempt))
	}
	s.Now = until
	for _, job := range s.jobs {
		if job.open > 0 {
			job.waitingSince = s.Now
		}
		s.longestWait[job.shape] = max(s.longestWait[job.shape], s.Now.Sub(job.waitingSince))
	}
}

func (s *simulation) complete(attempt *pb.Attempt) {
	delete(s.ends, attempt)
	attempt.State = experiment.AttemptComplete
	attempt.ClosedUnixUs = s.Now.UnixMicro()
	job := s.jobs[attempt.Key.Experiment]
	job.open--
	if job.open == 0 && len(job.Attempts) == len(job.Schedule.Blocks) {
		delete(s.jobs, job.Experiment.Id)
		s.Live = slices.DeleteFunc(s.Live, func(live *pb.Snapshot) bool { return live == job.Snapshot })
		s.submit()
	}
}

func (s *simulation) runFor(t testing.TB, duration time.Duration) (elapsed time.Duration) {
	began := s.Now
	for s.Now.Sub(began) < duration {
		s.step(t)
	}
	return s.Now.Sub(began)
}

// check leaves the first hour out of the busy share, since an empty fleet packs perfectly.
func (s *simulation) check(t *testing.T, duration time.Duration) {
	s.runFor(t, time.Hour)
	clear(s.busy)
	agentTime := s.runFor(t, duration).Seconds() * float64(len(s.Agents))
	var busy float64
	for _, shape := range slices.Sorted(maps.Keys(s.longestWait)) {
		share := s.busy[shape].Seconds() / agentTime
		busy += share
		t.Logf("%-25s %4.1f%% of the fleet, and at most %s with no agent", shape, 100*share,
			s.longestWait[shape].Round(time.Second))
		Equal(t, shape+" starves", s.longestWait[shape] > 2*longestBlock, false)
	}
	t.Logf("%.1f%% busy, through %d experiments", 100*busy, s.submitted)
	Equal(t, "the fleet is 90% busy", busy >= 0.9, true)
}

func TestASmallFleetStaysBusyAndNoGangStarves(t *testing.T) {
	newSimulation(16, 10).check(t, 4*time.Hour)
}

func TestAThousandAgentsStayBusyAndNoGangStarves(t *testing.T) {
	Slow(t)
	newSimulation(125, 60).check(t, time.Duration(*simulatedHours)*time.Hour)
}

// BenchmarkRound is a round of that fleet in which a block has just ended.
func BenchmarkRound(b *testing.B) {
	s := newSimulation(125, 60)
	var states []State
	for s.runFor(b, 30*time.Minute); len(states) < 20; s.step(b) {
		state := s.State
		state.Live = nil
		for _, live := range s.Live {
			state.Live = append(state.Live, proto.CloneOf(live))
		}
		states = append(states, state)
	}
	b.ReportAllocs()
	for round := 0; b.Loop(); round++ {
		Decide(states[round%len(states)])
	}
}

// BenchmarkFirstRound gives every one of 1,000 idle agents a block.
func BenchmarkFirstRound(b *testing.B) {
	s := newSimulation(125, 60)
	for b.Loop() {
		Decide(s.State)
	}
}
