package placement

import (
	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// share is what a job has had of the fleet. The steps of a study have one between them.
type share struct {
	running      int
	lastServedUs int64
}

func (r *round) countShares() {
	r.shares = map[string]*share{}
	for _, e := range r.experiments {
		job := experiment.JobOf(e.Experiment)
		if r.shares[job] == nil {
			r.shares[job] = &share{lastServedUs: r.LastServedUs[job]}
		}
		had := r.shares[job]
		for _, attempt := range e.attempts {
			had.lastServedUs = max(had.lastServedUs, attempt.AssignedUnixUs)
			if experiment.IsOpen(attempt) {
				had.running++
			}
		}
	}
}

func (r *round) keepShares() {
	r.decisions.LastServedUs = map[string]int64{}
	for job, had := range r.shares {
		r.decisions.LastServedUs[job] = had.lastServedUs
	}
}

// Offer returns the agents that could take an experiment's blocks, busy or not. If there are none, it says why.
func Offer(agents []*Agent, e *pb.Experiment, schedule *pb.Schedule) (serving []*Agent, why string) {
	r := newRound(State{Agents: agents})
	q := r.newQueue(NewExperiment(&pb.Snapshot{Experiment: e, Schedule: schedule}), nil)
	if len(q.serving) == 0 {
		return nil, q.generalObstacle()
	}
	return q.serving, ""
}
