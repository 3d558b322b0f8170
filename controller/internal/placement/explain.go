package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// explain says why the blocks that are left are not running.
func (q *queue) explain() Waiting {
	general := q.generalObstacle()
	blocksByReason := map[string]int{}
	waiting := Waiting{Stranded: len(q.serving) == 0}
	for _, block := range q.pending {
		own := q.ownAgentsObstacle(block)
		if waiting.Stranded || own != "" {
			waiting.Indefinite = true
		}
		blocksByReason[cmp.Or(own, general)]++
	}
	for _, reason := range slices.Sorted(maps.Keys(blocksByReason)) {
		blocks := text.Count(blocksByReason[reason], "block")
		waiting.Reasons = append(waiting.Reasons, blocks+" waiting: "+reason)
	}
	return waiting
}

func (q *queue) generalObstacle() string {
	wanted := describePlacement(q.schedule.Placement)
	switch {
	case len(q.matching) == 0 && q.GetGpuModel() != "":
		return "no matching agent has " + q.GetGpuModel() + ", on which the study began"
	case len(q.matching) == 0 && wanted != "":
		return "no agent matches the placement (" + wanted + ")"
	case len(q.matching) == 0:
		return "no agent is connected"
	case len(q.serving) == 0 && len(q.tooOld) > 0:
		return q.describeTooOld(q.tooOld)
	case len(q.serving) == 0:
		return "every matching agent is disconnected, drained or out of service"
	}
	obstacle := cmp.Or(q.obstacle, "every agent that could take one is busy")
	if len(q.tooOld) > 0 {
		obstacle += "; " + q.describeTooOld(q.tooOld)
	}
	return obstacle
}

// ownAgentsObstacle is empty unless the block is for one agent, which cannot take it.
func (q *queue) ownAgentsObstacle(block *pb.Block) string {
	if block.AgentId == "" || findAgent(q.serving, block.AgentId) != nil {
		return ""
	}
	if agent := findAgent(q.tooOld, block.AgentId); agent != nil {
		return "only agent " + agent.Hello.Name + " may run it, and " + q.describeTooOld([]*Agent{agent})
	}
	name := block.AgentId
	if agent := findAgent(q.matching, block.AgentId); agent != nil {
		name = agent.Hello.Name
	}
	return "only agent " + name + " may run it, and that agent is not in service"
}

func (q *queue) describeTooOld(agents []*Agent) string {
	first := agents[0].Hello
	lacking := text.Clip(strings.Join(experiment.Lacks(first, q.needs), ", "), 300)
	subject := "agent " + first.Name + " is"
	if len(agents) > 1 {
		subject = fmt.Sprintf("agent %s and %d more are", first.Name, len(agents)-1)
	}
	return fmt.Sprintf("%s too old for this plan, which uses %s; upgrade orchestrator there", subject, lacking)
}

func findAgent(agents []*Agent, id string) *Agent {
	at := slices.IndexFunc(agents, func(agent *Agent) bool { return agent.Id == id })
	if at < 0 {
		return nil
	}
	return agents[at]
}

func describePlacement(placement *pb.Placement) string {
	var wanted []string
	if gpus := placement.GetGpus(); gpus > 0 {
		wanted = append(wanted, text.Count(gpus, "GPU"))
	} else if least := placement.GetMinGpus(); least > 0 {
		wanted = append(wanted, fmt.Sprintf("an arm needs %s of one agent, as with --gpus-per-agent %d",
			text.Count(least, "GPU"), least))
	}
	labels := placement.GetLabels()
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		wanted = append(wanted, name+"="+labels[name])
	}
	return strings.Join(wanted, ", ")
}
