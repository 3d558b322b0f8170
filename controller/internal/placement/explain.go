package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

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
	if len(q.serving) == 0 {
		return q.whyNoneServes()
	}
	return cmp.Or(q.obstacle, "every agent that could take one is busy")
}

// whyNoneServes puts connected agents first, since a disconnected one is often a job or a pod that has ended for good.
func (q *queue) whyNoneServes() string {
	connected := slices.DeleteFunc(slices.Clone(q.matching), func(agent *Agent) bool { return !agent.Present })
	if len(connected) > 0 {
		return "no matching agent is in service: " + describeAgents(connected, (*Agent).whyNotInService)
	}
	if len(q.mismatched) == 0 && len(q.matching) > 0 {
		return "no agent is connected"
	}
	if len(q.mismatched) == 0 {
		return q.describeNoMatch("agent")
	}
	found := describeAgents(q.mismatched, q.mismatchOf) + q.adviceOnSpareGPUs()
	if len(q.matching) == 0 {
		return q.describeNoMatch("agent") + ": " + found
	}
	return q.describeNoMatch("connected agent") + ": " + found
}

func (q *queue) describeNoMatch(agent string) string {
	switch wanted := describePlacement(q.schedule.Placement); {
	case q.GetGpuModel() != "":
		return "no matching " + agent + " has " + q.GetGpuModel() + ", on which the study began"
	case wanted != "":
		return "no " + agent + " matches the placement (" + wanted + ")"
	case len(q.mismatched) > 0:
		return "no " + agent + " is without GPUs, as those on which the study began"
	}
	return "no agent is connected"
}

// adviceOnSpareGPUs is empty unless an agent would do, but that it owns more GPUs than the placement says.
func (q *queue) adviceOnSpareGPUs() string {
	gpus := q.schedule.Placement.GetGpus()
	atLeast := &pb.Placement{MinGpus: gpus, Labels: q.schedule.Placement.GetLabels()}
	wouldDo := func(agent *Agent) bool { return agent.mismatch(atLeast, q.GpuModel) == "" }
	if gpus == 0 || !slices.ContainsFunc(q.mismatched, wouldDo) {
		return ""
	}
	return fmt.Sprintf("; the count is exact, so start agents with --gpus-per-agent %[1]d, "+
		"or move gpus: %[1]d from placement to server", gpus)
}

// describeAgents names the first agent of each description, as in "agent a1 (and 2 more) is drained".
func describeAgents(agents []*Agent, describe func(*Agent) string) string {
	const maxDescriptions = 3
	names := map[string][]string{}
	for _, agent := range agents {
		description := describe(agent)
		names[description] = append(names[description], agent.Hello.Name)
	}
	var parts []string
	for _, description := range slices.Sorted(maps.Keys(names)) {
		if len(parts) == maxDescriptions {
			return strings.Join(parts, ", ") + ", and so on"
		}
		subject := "agent " + names[description][0]
		if others := len(names[description]) - 1; others > 0 {
			subject += fmt.Sprintf(" (and %d more)", others)
		}
		parts = append(parts, subject+" "+description)
	}
	return strings.Join(parts, ", ")
}

// ownAgentsObstacle is empty unless the block is for one agent, which cannot take it.
func (q *queue) ownAgentsObstacle(block *pb.Block) string {
	if block.AgentId == "" || findAgent(q.serving, block.AgentId) != nil {
		return ""
	}
	if agent := findAgent(q.matching, block.AgentId); agent != nil {
		return "only agent " + agent.Hello.Name + " may run it, and that agent " + agent.whyNotInService()
	}
	if agent := findAgent(q.mismatched, block.AgentId); agent != nil {
		return "only agent " + agent.Hello.Name + " may run it, and that agent now " + q.mismatchOf(agent)
	}
	return "only agent " + block.AgentId + " may run it, and that agent is disconnected"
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
