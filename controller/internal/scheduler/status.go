package scheduler

import (
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Status says how far an experiment has come.
func (s *Scheduler) Status(id string) (*pb.Status, error) {
	var e *experiment
	if err := s.store.View(func(tx *store.Tx) error {
		stored, err := find(tx, id)
		if err == nil {
			e = loadExperiment(tx, s.shown(stored))
		}
		return err
	}); err != nil {
		return nil, err
	}
	blocks := uint32(len(e.schedule.Blocks))
	status := &pb.Status{
		Experiment: e.Experiment, Attempts: e.attempts, Placement: e.schedule.Placement,
		MinBlocks: blocks / e.schedule.MaxRepeats * e.schedule.MinRepeats, MaxBlocks: blocks,
		IncarnationsPerBlock: uint32(countKept(e.schedule.Blocks[0].Incarnations, droppedArms(e.attempts))),
	}
	for _, attempt := range e.attempts {
		if attempt.State == pb.AttemptState_ATTEMPT_STATE_COMPLETE {
			status.BlocksComplete++
		}
	}
	if e.State != pb.ExperimentState_EXPERIMENT_STATE_RUNNING {
		return status, nil
	}
	s.mu.Lock()
	status.Waiting = slices.Clone(s.waiting[e.Id])
	s.mu.Unlock()
	status.Stranded = len(status.Waiting) > 0 && !slices.ContainsFunc(s.fleet(), func(a *presence) bool { return e.admits(a) && a.inService() })
	if _, err := s.store.Failing(); err != nil {
		status.Waiting = append(status.Waiting, "rows wait on the agents: "+err.Error())
	}
	status.RemainingSeconds = e.remaining(time.Now())
	return status, nil
}

// remaining takes the launches so far as typical, and the present number of agents as lasting.
func (e *experiment) remaining(now time.Time) *int64 {
	var spentUs, launches float64
	for _, attempt := range e.attempts {
		if progress := attempt.Progress; progress.GetIncarnationsDone() > 0 && (isOpen(attempt) || attempt.State == pb.AttemptState_ATTEMPT_STATE_COMPLETE) {
			spentUs, launches = spentUs+float64(progress.LastStopUnixUs-attempt.AssignedUnixUs), launches+float64(progress.IncarnationsDone)
		}
	}
	if launches == 0 {
		return nil
	}
	eachUs := spentUs / launches
	dropped := droppedArms(e.attempts)
	var freeAtUs []float64
	for _, attempt := range e.attempts {
		if isOpen(attempt) {
			left := float64(countKept(launchesLeft(e.schedule, attempt), dropped))
			inLaunchUs := float64(now.UnixMicro() - max(attempt.AssignedUnixUs, attempt.Progress.GetLastStopUnixUs()))
			freeAtUs = append(freeAtUs, max(0, left*eachUs-min(inLaunchUs, eachUs)))
		}
	}
	if len(freeAtUs) == 0 {
		freeAtUs = []float64{0}
	}
	slices.Sort(freeAtUs)
	next := 0
	for _, block := range e.schedule.Blocks {
		if e.isPending(block) {
			freeAtUs[next%len(freeAtUs)] += float64(countKept(block.Incarnations, dropped)) * eachUs
			next++
		}
	}
	return new(int64(slices.Max(freeAtUs)/1e6 + 0.5))
}

// launchesLeft starts at the launch that is under way. Skipped launches are never done, so the count of those that
// are can lag behind.
func launchesLeft(schedule *pb.Schedule, attempt *pb.Attempt) []*pb.Incarnation {
	all := launches(schedule, attempt)
	current := slices.Index(Launches(schedule, attempt), attempt.Progress.GetIncarnation())
	return all[min(max(current, int(attempt.Progress.GetIncarnationsDone())), len(all)):]
}

// countKept leaves out the launches of dropped arms, which are skipped.
func countKept(launches []*pb.Incarnation, dropped []uint32) (kept int) {
	for _, launch := range launches {
		if !slices.Contains(dropped, launch.Arm) {
			kept++
		}
	}
	return kept
}
