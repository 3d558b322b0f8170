package placement

import (
	"cmp"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// share is what a job has had of the fleet. The steps of a study have one between them.
type share struct {
	// agents counts those that it holds.
	agents int
	// lastServedUs is when it last got or gave back an agent, or else when it came. So a stream of new jobs cannot keep
	// ahead of one that waits.
	lastServedUs int64
	// passedOverSinceUs is zero unless high priority is keeping it from every agent. See notePassedOver.
	passedOverSinceUs int64
}

func (r *round) countShares() {
	r.shares = map[string]*share{}
	for _, e := range r.experiments {
		job := experiment.JobOf(e.Experiment)
		if r.shares[job] == nil {
			r.shares[job] = &share{
				lastServedUs:      cmp.Or(r.LastServedUs[job], e.SubmittedUnixUs),
				passedOverSinceUs: r.PassedOverSinceUs[job],
			}
		}
		had := r.shares[job]
		for _, attempt := range e.attempts {
			had.lastServedUs = max(had.lastServedUs, attempt.AssignedUnixUs, attempt.ClosedUnixUs)
			if experiment.IsOpen(attempt) {
				had.agents += agentCount(attempt)
			}
		}
	}
}

func (r *round) keepShares() {
	r.decisions.LastServedUs = map[string]int64{}
	r.decisions.PassedOverSinceUs = map[string]int64{}
	for job, had := range r.shares {
		r.decisions.LastServedUs[job] = had.lastServedUs
		if had.passedOverSinceUs > 0 {
			r.decisions.PassedOverSinceUs[job] = had.passedOverSinceUs
		}
	}
}

// Offer says how many of an experiment's blocks the agents in service could run at once, busy or not, by the GPU model
// that those blocks would have. If they could run none, it says why.
func Offer(agents []*Agent, e *pb.Experiment, schedule *pb.Schedule) (blocksByModel map[string]int, why string) {
	r := newRound(State{Agents: agents})
	q := r.newQueue(NewExperiment(&pb.Snapshot{Experiment: e, Schedule: schedule}), nil)
	if lacks := q.lacks(); lacks != "" {
		return nil, lacks
	}
	if q.demand != nil {
		return q.demand.gangsByModel(), ""
	}
	blocksByModel = map[string]int{}
	for _, s := range q.serving {
		blocksByModel[s.model]++
	}
	return blocksByModel, ""
}

func (d *demand) gangsByModel() map[string]int {
	counts := map[string]int{}
	for _, models := range d.modelChoices {
		taken := map[*slot]bool{}
		left := among(func(s *slot) bool { return !taken[s] })
		gangs := 0
		for p := d.formOf(models, left); p != nil; p = d.formOf(models, left) {
			for _, member := range p.members() {
				taken[member.slot] = true
			}
			gangs++
			counts[d.nameOf(models)] = max(counts[d.nameOf(models)], gangs)
		}
	}
	return counts
}
