package experiments

import (
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/controller/internal/placement"
	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Status says how far an experiment has come.
func (s *Service) Status(id string) (*pb.Status, error) {
	snapshot, err := s.Snapshot(id)
	if err != nil {
		return nil, err
	}
	status := countBlocks(snapshot)
	if snapshot.Experiment.State != experiment.Running {
		return status, nil
	}
	// A round commits its attempts a moment before it says what it decided.
	hasAgent := slices.ContainsFunc(snapshot.Attempts, experiment.IsOpen)
	if hasAgent && snapshot.Experiment.PlainState == experiment.PlainWaiting {
		snapshot.Experiment.PlainState = experiment.PlainRunning
	}
	waiting := s.scheduler.Decided().Waiting[snapshot.Experiment.Id]
	status.Waiting = slices.Clone(waiting.Reasons)
	status.Stranded = waiting.Stranded
	if _, err := s.store.Failing(); err != nil {
		status.Waiting = append(status.Waiting, "rows wait on the agents: "+err.Error())
	}
	if waiting.Indefinite || snapshot.Experiment.PlainState != experiment.PlainRunning {
		return status, nil
	}
	if remaining, known := placement.NewExperiment(snapshot).Remaining(time.Now()); known {
		status.RemainingSeconds = new(int64(remaining.Round(time.Second).Seconds()))
	}
	return status, nil
}

func countBlocks(snapshot *pb.Snapshot) *pb.Status {
	schedule := snapshot.Schedule
	launches := experiment.WithoutArms(schedule.Blocks[0].Incarnations, experiment.DroppedArms(snapshot.Attempts))
	status := &pb.Status{
		Experiment:           snapshot.Experiment,
		Attempts:             snapshot.Attempts,
		Placement:            schedule.Placement,
		MinBlocks:            uint32(experiment.MinBlocks(schedule)),
		MaxBlocks:            uint32(len(schedule.Blocks)),
		IncarnationsPerBlock: uint32(len(launches)),
	}
	for _, attempt := range snapshot.Attempts {
		if attempt.State == experiment.AttemptComplete {
			status.BlocksComplete++
		}
	}
	return status
}
