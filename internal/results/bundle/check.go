package bundle

import (
	"errors"
	"slices"

	"github.com/orchestrator/orchestrator/internal/metric"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// checkSnapshot refuses references that lead nowhere. The analysis trusts them, and anyone can write new hashes.
func checkSnapshot(snapshot *pb.Snapshot) error {
	s := snapshot.Schedule
	sound := snapshot.Experiment != nil && s.MaxRepeats > 0 && len(s.Arms) > 0 && len(s.Arms) <= 26
	for _, lane := range s.Lanes {
		sound = sound && len(lane.Phases) > 0 && metric.Find(lane.PrimaryMetric) != nil
		for name := range lane.Slo.GetLimits() {
			sound = sound && metric.Objectives[name] != nil
		}
	}
	for _, gate := range s.Gates {
		sound = sound && metric.Find(gate.Metric) != nil && slices.Contains(metric.Stats, gate.Stat) &&
			slices.ContainsFunc(s.Lanes, func(lane *pb.Lane) bool { return lane.Name == gate.Lane })
	}
	for _, block := range s.Blocks {
		sound = sound && len(block.Lanes) > 0 && int(slices.Max(block.Lanes)) < len(s.Lanes) &&
			!slices.ContainsFunc(block.Incarnations, func(i *pb.Incarnation) bool { return int(i.Arm) >= len(s.Arms) })
	}
	for _, attempt := range snapshot.Attempts {
		sound = sound && attempt.Key.GetBlock() > 0 && int(attempt.Key.GetBlock()) <= len(s.Blocks)
	}
	if !sound {
		return errors.New("its schedule refers to an arm, lane, block or metric that does not exist")
	}
	return nil
}
