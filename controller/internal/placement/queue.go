package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// queue is an experiment's claim on the fleet.
type queue struct {
	*Experiment
	pending []*pb.Block
	// supply holds the agents that may run its servers.
	*supply
	fleet *usage
	// demand is nil where every block runs on one agent.
	demand *demand

	*share
	rank rank
	// obstacle is what last kept a block from an agent that was free.
	obstacle string
	// reserved holds the agents that are kept for its next gang.
	reserved []*seat
}

// supply sorts the fleet by a filter.
type supply struct {
	filter
	// matching holds the agents that pass, and serving those of them that are in service.
	matching, serving []*slot
	// mismatched holds the connected agents that do not pass.
	mismatched []*slot
	// pooled is serving by pool and GPU index, once a gang has asked for it.
	pooled []*slot
	// models holds the GPU models in pooled.
	models []string
}

func (r *round) newQueue(e *Experiment, pending []*pb.Block) *queue {
	q := &queue{Experiment: e, share: r.shares[experiment.JobOf(e.Experiment)], pending: pending, fleet: &r.usage}
	placement := e.schedule.Placement
	servers := filter{gpus: placement.GetGpus(), labels: placement.GetLabels()}
	if !mayNeedGang(e.schedule) {
		servers.minGPUs = placement.GetMinGpus()
		servers.studyModel = e.GpuModel
		q.supply = r.supplyOf(e, servers)
		return q
	}
	q.supply = r.supplyOf(e, servers)
	q.demand = newDemand(e, q.supply, len(r.slots))
	if placement.GetClientApart() {
		labels := maps.Clone(placement.Labels)
		delete(labels, experiment.GPUModelLabel)
		q.demand.clients = r.supplyOf(e, filter{labels: labels})
	}
	return q
}

// mayNeedGang is false for blocks that are each bound to an agent, which must then have enough GPUs by itself.
func mayNeedGang(schedule *pb.Schedule) bool {
	return roles.UsedBy(schedule) || schedule.Placement.GetMinGpus() > 1 && schedule.BlocksPerAgent == 0
}

// supplyOf sorts the fleet once a round for all the experiments that ask the same of it.
func (r *round) supplyOf(e *Experiment, wanted filter) *supply {
	var localJob string
	if job := experiment.JobOf(e.Experiment); e.Local || r.localJobs[job] {
		localJob = job
	}
	key := fmt.Sprintf("%q %d %d %q %t %q", localJob, wanted.gpus, wanted.minGPUs, wanted.labels,
		wanted.studyModel != nil, e.GetGpuModel())
	if known := r.supplies[key]; known != nil {
		return known
	}
	found := &supply{filter: wanted}
	for _, s := range r.slots {
		switch {
		case !s.serves(e.Experiment):
		case wanted.mismatch(s.Agent) == "":
			found.matching = append(found.matching, s)
			if s.InService() {
				found.serving = append(found.serving, s)
			}
		case s.Present:
			found.mismatched = append(found.mismatched, s)
		}
	}
	r.supplies[key] = found
	return found
}

func (s *supply) sortIntoPools() {
	if s.pooled != nil {
		return
	}
	s.pooled = slices.Clone(s.serving)
	slices.SortStableFunc(s.pooled, func(a, b *slot) int {
		if a.pool != b.pool {
			return cmp.Compare(a.pool, b.pool)
		}
		return cmp.Compare(a.gpus[0].Index, b.gpus[0].Index)
	})
	s.models = modelsOf(s.pooled)
}

// modelsOf lists the GPU models of agents, each once.
func modelsOf(agents []*slot) []string {
	var models []string
	for _, s := range agents {
		if len(s.gpus) > 0 && !slices.Contains(models, s.model) {
			models = append(models, s.model)
		}
	}
	return models
}

// isFree reports whether an agent could start one of the queue's blocks now.
func (q *queue) isFree(s *slot) bool {
	isShared := s.host.busy > 0 && q.schedule.Placement.GetExclusiveHost()
	return !s.busy && s.reservedFor == "" && !s.host.closed && !isShared
}
