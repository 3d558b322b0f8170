package bundle

import (
	"errors"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// checkSnapshot refuses references that lead nowhere. The analysis trusts them, and anyone can write new hashes.
func checkSnapshot(snapshot *pb.Snapshot) error {
	s := snapshot.Schedule
	sound := snapshot.Experiment != nil && s.MaxRepeats > 0 && len(s.Blocks) >= int(s.MaxRepeats) &&
		len(s.Arms) > 0 && len(s.Arms) <= experiment.MaxArms &&
		all(s, s.Lanes, soundLane) &&
		all(s, s.Gates, soundGate) &&
		all(s, s.Blocks, soundBlock) &&
		all(s, snapshot.Attempts, soundAttempt)
	if !sound {
		return errors.New("its schedule refers to an arm, lane, block or metric that does not exist")
	}
	return nil
}

func all[T any](s *pb.Schedule, items []T, sound func(*pb.Schedule, T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !sound(s, item) })
}

func soundLane(_ *pb.Schedule, lane *pb.Lane) bool {
	for name := range lane.Slo.GetLimits() {
		if metric.Objectives[name] == nil {
			return false
		}
	}
	return len(lane.Phases) > 0 && metric.Find(lane.PrimaryMetric) != nil
}

func soundGate(s *pb.Schedule, gate *pb.Gate) bool {
	hasLane := slices.ContainsFunc(s.Lanes, func(lane *pb.Lane) bool { return lane.Name == gate.Lane })
	return hasLane && metric.Find(gate.Metric) != nil && slices.Contains(metric.Stats, gate.Stat)
}

func soundBlock(s *pb.Schedule, block *pb.Block) bool {
	hasLanes := len(block.Lanes) > 0 && int(slices.Max(block.Lanes)) < len(s.Lanes)
	return hasLanes && !slices.ContainsFunc(block.Incarnations, func(i *pb.Incarnation) bool {
		return !soundArm(s, i.Arm)
	})
}

func soundAttempt(s *pb.Schedule, attempt *pb.Attempt) bool {
	block := int(attempt.Key.GetBlock())
	return block > 0 && block <= len(s.Blocks) && all(s, attempt.DroppedArms, soundArm)
}

func soundArm(s *pb.Schedule, arm uint32) bool { return int(arm) < len(s.Arms) }
