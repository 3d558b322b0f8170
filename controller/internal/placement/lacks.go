package placement

import (
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// holdsGangInService shows that the fleet can supply one, and is much quicker than forming it.
func (q *queue) holdsGangInService() bool {
	isOut := func(member *pb.Member) bool {
		agent := q.fleet.agent(member.AgentId)
		return agent == nil || !agent.InService()
	}
	return slices.ContainsFunc(q.attempts, func(attempt *pb.Attempt) bool {
		return experiment.IsOpen(attempt) && !slices.ContainsFunc(membersOf(attempt), isOut)
	})
}

// whyGangWaits is for a gang that the fleet could supply, were it not busy.
func (q *queue) whyGangWaits() string {
	needs := "its gang needs " + q.demand.describe()
	var busy []*slot
	for _, s := range q.reserved {
		if s.wait > 0 {
			busy = append(busy, s.slot)
		}
	}
	if len(busy) > 0 {
		return fmt.Sprintf("%s, and it is next: of the %s reserved for it, %s", needs,
			text.Count(len(q.reserved), "agent"),
			describeAgents(busy, func(*Agent) string { return "is not yet free" }))
	}
	candidates := q.demand.candidates()
	free := 0
	for _, s := range candidates {
		if q.isFree(s) {
			free++
		}
	}
	return fmt.Sprintf("%s; the fleet has that, but is busy (%d of %s free)", needs, free,
		text.Count(len(candidates), "matching agent"))
}

// describe is such as "12 GPUs (8 on one host), 2 hosts and a host for the client".
func (d *demand) describe() string {
	var largest, hosts int
	for _, arm := range d.arms {
		largest = max(largest, arm.largestProcess())
		for _, each := range arm.processes {
			hosts = max(hosts, int(each.role.Nodes))
		}
	}
	var parts []string
	switch {
	case largest > 1 && largest == d.gpus:
		parts = append(parts, text.Count(largest, "GPU")+" on one host")
	case largest > 1:
		parts = append(parts, fmt.Sprintf("%d GPUs (%d on one host)", d.gpus, largest))
	case largest == 1:
		parts = append(parts, text.Count(d.gpus, "GPU"))
	case hosts == 1:
		parts = append(parts, "an agent for the servers")
	}
	if hosts > 1 {
		parts = append(parts, text.Count(hosts, "host"))
	}
	if d.clients != nil {
		parts = append(parts, "a host for the client")
	}
	return listOf(parts)
}

func listOf(parts []string) string {
	if last := len(parts) - 1; last > 0 {
		return strings.Join(parts[:last], ", ") + " and " + parts[last]
	}
	return strings.Join(parts, "")
}

// gangLacks names the first need that the agents in service cannot meet, and then the agents that might have helped.
func (q *queue) gangLacks() string {
	reason := q.firstUnmetNeed()
	if model := q.GetGpuModel(); model != "" && q.demand.gpus > 0 {
		reason += "; only " + model + " counts, on which the study began"
	}
	absent := slices.DeleteFunc(slices.Clone(q.matching), (*slot).InService)
	if len(absent) > 0 {
		reason += "; " + describeAgents(absent, (*Agent).whyNotInService)
	}
	if len(q.mismatched) > 0 {
		reason += "; the placement (" + q.describe() + ") leaves out others: " +
			describeAgents(q.mismatched, q.mismatch)
	}
	return reason
}

func (q *queue) firstUnmetNeed() string {
	d := q.demand
	for _, arm := range d.arms {
		name := "arm " + q.schedule.Arms[arm.index].Name
		for _, each := range arm.processes {
			if each.replica > 0 || each.rank > 0 {
				continue
			}
			lacks := q.roleLacks(each)
			if lacks != "" && len(q.schedule.Arms[arm.index].Roles) > 0 {
				return "role " + each.role.Name + " of " + name + " " + lacks
			}
			if lacks != "" {
				return name + " " + lacks
			}
		}
		if lacks := q.armLacks(arm); lacks != "" {
			return name + " " + lacks
		}
	}
	servers := *d
	servers.clients = nil
	if !servers.canForm(anyAgent) {
		return "no one GPU model has room for every arm, and arms are compared on like GPUs"
	}
	return "client: apart needs an agent on a host that runs no server, and the servers leave none of the " +
		text.Count(countHosts(d.clients.serving), "host") + " in service (hosts differ by their host label)"
}

// usableBy lists the agents in service that a process could run on, by pool.
func (q *queue) usableBy(each process) []*slot {
	return slices.DeleteFunc(slices.Clone(q.pooled), func(s *slot) bool {
		return !each.class.admits(s) || each.gpus > 0 && !q.mayUseModel(s.model)
	})
}

func (q *queue) mayUseModel(model string) bool {
	return q.GpuModel == nil || slices.Contains(strings.Split(*q.GpuModel, modelSeparator), model)
}

// roleLacks is empty if one replica of a process's role would fit.
func (q *queue) roleLacks(each process) string {
	labelled := ""
	if len(each.class.labels) > 0 {
		labelled = " with " + filter{labels: each.class.labels}.describe()
	}
	if !slices.ContainsFunc(q.serving, each.class.admits) {
		return "needs an agent" + labelled + ", and none is in service"
	}
	type poolOfModel struct {
		pool  int
		model string
	}
	usable := q.usableBy(each)
	inPool, onHost := map[poolOfModel]int{}, map[*host]int{}
	var mostInPool, mostOnHost int
	var enough []*slot
	for _, s := range usable {
		key := poolOfModel{s.pool, s.model}
		inPool[key] += len(s.gpus)
		onHost[s.host] += len(s.gpus)
		mostInPool = max(mostInPool, inPool[key])
		mostOnHost = max(mostOnHost, onHost[s.host])
		if inPool[key] >= each.gpus {
			enough = append(enough, s)
		}
	}
	gpus := text.Count(each.gpus, "GPU")
	switch hosts := countHosts(enough); {
	case hosts >= int(each.role.Nodes):
		return ""
	case hosts > 0 && each.gpus > 0:
		return fmt.Sprintf("needs %d hosts%s that each have %s, and the fleet has %d in service "+
			"(hosts differ by their host label)", each.role.Nodes, labelled, gpus, hosts)
	case hosts > 0:
		return fmt.Sprintf("needs %d hosts%s, and the fleet has %d in service (hosts differ by their host label)",
			each.role.Nodes, labelled, hosts)
	case mostOnHost >= each.gpus:
		return fmt.Sprintf("needs %s on one host%s, and no host has more than %d that one agent can reach and of one "+
			"model; agents in separate containers cannot share GPUs, so give one %d with --gpus-per-agent",
			gpus, labelled, mostInPool, each.gpus)
	}
	return fmt.Sprintf("needs %s on one host%s, and no host has more than %d in service", gpus, labelled, mostOnHost)
}

// armLacks is empty if the arm's processes would fit together.
func (q *queue) armLacks(arm armDemand) string {
	alone := *q.demand
	alone.arms = []armDemand{arm}
	alone.gpus = arm.gpus
	alone.clients = nil
	if alone.canForm(anyAgent) {
		return ""
	}
	byModel := map[string]int{}
	var all, ofOneModel int
	for _, s := range q.serving {
		if q.mayUseModel(s.model) {
			all += len(s.gpus)
			byModel[s.model] += len(s.gpus)
			ofOneModel = max(ofOneModel, byModel[s.model])
		}
	}
	gpus := text.Count(arm.gpus, "GPU")
	isMixed := slices.ContainsFunc(alone.modelChoices, func(models modelChoice) bool {
		return strings.Contains(alone.nameOf(models), modelSeparator)
	})
	switch {
	case all < arm.gpus:
		return fmt.Sprintf("needs %s in all, and the fleet has %d in service", gpus, all)
	case ofOneModel < arm.gpus && !isMixed:
		return fmt.Sprintf("needs %s of one model, and the fleet has at most %d in service", gpus, ofOneModel)
	}
	return fmt.Sprintf("needs %s, and its processes do not fit together on the %s in service",
		arm.describeProcesses(), text.Count(countHosts(q.serving), "host"))
}

// describeProcesses is such as "2 × 4 GPUs for prefill and 1 × 8 GPUs with tier=fast for decode".
func (a armDemand) describeProcesses() string {
	var parts []string
	for _, each := range a.processes {
		if each.replica > 0 || each.rank > 0 || each.gpus == 0 {
			continue
		}
		part := fmt.Sprintf("%d × %s", each.role.Replicas*each.role.Nodes, text.Count(each.gpus, "GPU"))
		if len(each.class.labels) > 0 {
			part += " with " + filter{labels: each.class.labels}.describe()
		}
		parts = append(parts, part+" for "+each.role.Name)
	}
	return listOf(parts)
}

func countHosts(agents []*slot) int {
	hosts := map[*host]bool{}
	for _, s := range agents {
		hosts[s.host] = true
	}
	return len(hosts)
}
