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
	general := q.lacks()
	waiting := Waiting{Stranded: general != ""}
	if !waiting.Stranded {
		general = cmp.Or(q.obstacle, q.whyBusy())
		if q.rank >= low {
			general += "; at low priority, it takes only agents that no other job wants"
		}
	}
	blocksByReason := map[string]int{}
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

// lacks says why the agents in service could not run a block even if all were free. It is empty if they could.
func (q *queue) lacks() string {
	switch {
	case q.demand != nil && (q.holdsGangInService() || q.demand.canForm(anyAgent)):
		return ""
	case len(q.serving) == 0:
		return q.whyNoneServes()
	case q.demand != nil:
		return q.gangLacks()
	}
	return ""
}

func (q *queue) whyBusy() string {
	if q.demand != nil {
		return q.whyGangWaits()
	}
	return "every agent that could take one is busy"
}

// whyNoneServes puts connected agents first, since a disconnected one is often a job or a pod that has ended for good.
func (q *queue) whyNoneServes() string {
	connected := slices.DeleteFunc(slices.Clone(q.matching), func(agent *slot) bool { return !agent.Present })
	if len(connected) > 0 {
		return "no matching agent is in service: " + describeAgents(connected, (*Agent).whyNotInService)
	}
	if len(q.mismatched) == 0 && len(q.matching) > 0 {
		return "no agent is connected"
	}
	if len(q.mismatched) == 0 {
		return q.describeNoMatch("agent")
	}
	found := describeAgents(q.mismatched, q.mismatch) + q.adviceOnSpareGPUs()
	if len(q.matching) == 0 {
		return q.describeNoMatch("agent") + ": " + found
	}
	return q.describeNoMatch("connected agent") + ": " + found
}

func (q *queue) describeNoMatch(agent string) string {
	switch wanted := q.describe(); {
	case q.studyModel != nil && *q.studyModel != "":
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
	gpus := q.gpus
	atLeast := filter{minGPUs: gpus, labels: q.labels, studyModel: q.studyModel}
	wouldDo := func(agent *slot) bool { return atLeast.mismatch(agent.Agent) == "" }
	if gpus == 0 || !slices.ContainsFunc(q.mismatched, wouldDo) {
		return ""
	}
	return fmt.Sprintf("; the count is exact, so start agents with --gpus-per-agent %[1]d, "+
		"or move gpus: %[1]d from placement to server", gpus)
}

// describeAgents names the first agent of each description, as in "agent a1 (and 2 more) is drained".
func describeAgents(agents []*slot, describe func(*Agent) string) string {
	const maxDescriptions = 3
	names := map[string][]string{}
	for _, agent := range agents {
		description := describe(agent.Agent)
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
		return "only agent " + agent.Hello.Name + " may run it, and that agent now " + q.mismatch(agent.Agent)
	}
	return "only agent " + block.AgentId + " may run it, and that agent is disconnected"
}

func findAgent(agents []*slot, id string) *slot {
	at := slices.IndexFunc(agents, func(agent *slot) bool { return agent.Id == id })
	if at < 0 {
		return nil
	}
	return agents[at]
}

func (f filter) describe() string {
	var wanted []string
	if f.gpus > 0 {
		wanted = append(wanted, text.Count(f.gpus, "GPU"))
	} else if f.minGPUs > 0 {
		wanted = append(wanted, "an arm needs "+text.Count(f.minGPUs, "GPU")+" of one agent")
	}
	for _, name := range slices.Sorted(maps.Keys(f.labels)) {
		wanted = append(wanted, name+"="+f.labels[name])
	}
	return strings.Join(wanted, ", ")
}
