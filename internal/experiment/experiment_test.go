package experiment_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestStates(t *testing.T) {
	for _, c := range []struct {
		state           pb.ExperimentState
		name            string
		live, concluded bool
	}{
		{experiment.Running, "running", true, false},
		{experiment.Concluding, "concluding", true, true},
		{experiment.Finished, "finished", false, true},
		{experiment.Cancelled, "cancelled", false, false},
		{experiment.Failed, "failed", false, false},
		{experiment.Interrupted, "interrupted", false, false},
	} {
		e := &pb.Experiment{State: c.state}
		Equal(t, "name", experiment.StateName(c.state), c.name)
		Equal(t, c.name+" is live", experiment.IsLive(e), c.live)
		Equal(t, c.name+" is concluded", experiment.IsConcluded(e), c.concluded)
	}
	var open []string
	for state := experiment.AttemptAssigned; state <= experiment.AttemptCancelled; state++ {
		if experiment.IsOpen(&pb.Attempt{State: state}) {
			open = append(open, experiment.AttemptStateName(state))
		}
	}
	Equal(t, "open attempts", fmt.Sprint(open), "[assigned running]")
}

func TestLaunches(t *testing.T) {
	block := &pb.Block{}
	for i, arm := range []int{1, 0, 0, 1} {
		launch := &pb.Incarnation{Name: experiment.LaunchName(i+1, arm), Arm: uint32(arm)}
		block.Incarnations = append(block.Incarnations, launch)
	}
	schedule := &pb.Schedule{Arms: []*pb.Arm{{}, {}}, Blocks: []*pb.Block{block}}
	attempt := &pb.Attempt{Key: &pb.AttemptKey{Block: 1}}
	Equal(t, "names", fmt.Sprint(experiment.LaunchNames(schedule, attempt)), "[1-b 2-a 3-a 4-b]")

	attempt.DiscardFirstLaunch = true
	names := experiment.LaunchNames(schedule, attempt)
	Equal(t, "names", fmt.Sprint(names), "[1-b-discarded 2-a-discarded 1-b 2-a 3-a 4-b]")
	Equal(t, "measured", fmt.Sprint(slices.DeleteFunc(names, experiment.IsDiscarded)), "[1-b 2-a 3-a 4-b]")
	Equal(t, "launches without B", len(experiment.WithoutArms(block.Incarnations, []uint32{1})), 2)
	Equal(t, "the block's own", block.Incarnations[0].Name, "1-b")
	Equal(t, "the last letter", experiment.Letter(experiment.MaxArms-1), "Z")
	Equal(t, "its arm", experiment.ArmOf("Z"), 25)
}

func TestBlockArithmetic(t *testing.T) {
	schedule := &pb.Schedule{MinRepeats: 2, MaxRepeats: 5, Blocks: make([]*pb.Block, 15)}
	Equal(t, "blocks in a repeat", experiment.BlocksPerRepeat(schedule), 3)
	Equal(t, "least blocks", experiment.MinBlocks(schedule), 6)
	Equal(t, "analyses", experiment.MaxAnalyses(schedule), 4)
	Equal(t, "first analysis", experiment.RepeatsAtNextAnalysis(&pb.Experiment{}, schedule), 2)
	Equal(t, "a later analysis", experiment.RepeatsAtNextAnalysis(&pb.Experiment{RepeatsJudged: 3}, schedule), 4)
}

func TestWhichAttemptsCount(t *testing.T) {
	const complete = experiment.AttemptComplete
	for name, c := range map[string]struct {
		state   pb.ExperimentState
		third   *pb.Attempt
		counted int
	}{
		"running":           {experiment.Running, &pb.Attempt{State: complete}, 3},
		"surplus":           {experiment.Finished, &pb.Attempt{State: complete}, 1},
		"lost":              {experiment.Running, &pb.Attempt{State: experiment.AttemptLost}, 2},
		"cancelled":         {experiment.Cancelled, &pb.Attempt{State: experiment.AttemptCancelled}, 2},
		"open":              {experiment.Running, &pb.Attempt{State: experiment.AttemptRunning}, 2},
		"ended by failure":  {experiment.Finished, &pb.Attempt{State: experiment.AttemptFailed, Failure: "x"}, 3},
		"lost with a crash": {experiment.Finished, &pb.Attempt{State: experiment.AttemptLost, Failure: "x"}, 2},
	} {
		snapshot := &pb.Snapshot{
			Experiment: &pb.Experiment{State: c.state, RepeatsJudged: 1},
			Schedule:   &pb.Schedule{Blocks: []*pb.Block{{Repeat: 1}, {Repeat: 2}, {Repeat: 3}}},
			Attempts:   []*pb.Attempt{{State: complete}, {State: complete}, c.third},
		}
		for i, attempt := range snapshot.Attempts {
			attempt.Key = &pb.AttemptKey{Block: uint32(i + 1)}
		}
		Equal(t, name, len(experiment.Counted(snapshot)), c.counted)
	}
}

func TestWhatEndsAnExperiment(t *testing.T) {
	for name, c := range map[string]struct {
		arms     int
		attempts []*pb.Attempt
		ended    bool
	}{
		"one arm":              {1, []*pb.Attempt{{}}, false},
		"a failure":            {3, []*pb.Attempt{{}, {Failure: "x"}}, true},
		"one candidate, twice": {3, []*pb.Attempt{{DroppedArms: []uint32{2}}, {DroppedArms: []uint32{2}}}, false},
		"every candidate":      {3, []*pb.Attempt{{DroppedArms: []uint32{2}}, {DroppedArms: []uint32{1}}}, true},
	} {
		Equal(t, name, experiment.EndedByFailure(&pb.Schedule{Arms: make([]*pb.Arm, c.arms)}, c.attempts), c.ended)
	}
}
