package plans

import (
	"math/rand/v2"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	"github.com/orchestrator/orchestrator/internal/experiment/search"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	defaultBlocks = 4
	isolateLanes  = "lane"
)

func (l *loader) expandBlocks(spec *planSpec) {
	s := l.schedule
	l.notBoth(&spec.BlocksPerAgent, &spec.Blocks, "give blocks or blocks_per_agent, not both")
	var agents []string
	repeats := blockCount{Min: defaultBlocks, Max: defaultBlocks}
	switch {
	case l.plan.GetSelection().GetMinRepeats() > 0:
		repeats = l.selectedRepeats()
	case l.Given(&spec.BlocksPerAgent):
		l.checkEachAgentSuffices(spec)
		agents = l.matchingAgents(spec)
		s.BlocksPerAgent = uint32(spec.BlocksPerAgent)
		repeats.Min = len(agents) * spec.BlocksPerAgent
		repeats.Max = repeats.Min
	case l.Given(&spec.Blocks):
		repeats = l.givenRepeats(spec)
	case len(s.Arms) == 1 && len(spec.Gates) == 0:
		repeats = blockCount{Min: 1, Max: 1}
	}
	if l.leftNothingToDecide(spec) {
		repeats.GiveUp = false
		if repeats.Precision == 0 {
			repeats.Max = repeats.Min
		}
	}
	s.MinRepeats = uint32(repeats.Min)
	s.MaxRepeats = uint32(repeats.Max)
	s.GiveUp = repeats.GiveUp
	s.PrecisionPercent = float64(repeats.Precision)

	groups := laneGroups(s.Lanes, spec.Isolation)
	if blocks := repeats.Max * len(groups); blocks > maxBlocks {
		l.Lacks(spec, "the plan expands to %d blocks, past the limit of %d", blocks, maxBlocks)
	}
	if !l.Failed() && !l.options.ListOnly {
		order := mirroredOrder
		if l.plan.GetSelection().GetOnce() {
			order = orderAsListed
		}
		s.Blocks = layOutBlocks(s, groups, agents, order)
	}
}

// checkEachAgentSuffices refuses blocks that are pinned to one agent, and need a gang.
func (l *loader) checkEachAgentSuffices(spec *planSpec) {
	placement := l.schedule.Placement
	switch {
	case roles.UsedBy(l.schedule):
		l.Fault(&spec.BlocksPerAgent, "with roles or client: apart a block takes a gang, not one agent; give blocks")
	case placement.GetGpus() > 0 && placement.MinGpus > placement.GetGpus():
		l.Fault(&spec.BlocksPerAgent, "each block stays on one agent, whose placement has %s, and an arm needs %d",
			text.Count(placement.GetGpus(), "GPU"), placement.MinGpus)
	}
}

func (l *loader) matchingAgents(spec *planSpec) []string {
	if l.options.Agents == nil {
		return []string{""}
	}
	agents := l.options.Agents(l.schedule.Placement)
	if len(agents) == 0 {
		l.Fault(&spec.BlocksPerAgent, "no agent in service matches the placement")
	}
	return agents
}

func (l *loader) givenRepeats(spec *planSpec) blockCount {
	count := &spec.Blocks
	if l.Given(&count.Min) {
		l.CheckRange(&count.Min, "the number of blocks", 1, maxBlocks)
	}
	if !l.Given(&count.Max) {
		return blockCount{Min: count.Min, Max: count.Min}
	}
	l.CheckRange(&count.Max, "max", 1, maxBlocks)
	if count.Min > count.Max {
		l.Fault(count, "min is more than max")
	} else {
		l.checkStoppingRule(count, slices.ContainsFunc(spec.Gates, gateSpec.decides))
	}
	return *count
}

func (l *loader) checkStoppingRule(count *blockCount, gatesDecide bool) {
	hasPrecision := l.Given(&count.Precision)
	mayStopEarly := count.Min < count.Max
	firstAnalysis := experiment.MinRepeatsToStopUndecided(len(l.schedule.Arms))
	// With fewer arms the first interim analysis comes later, which is no fault of the plan's.
	neverJudged := count.Max <= firstAnalysis && len(l.plan.GetSelection().GetArms()) == 0
	switch {
	case hasPrecision && (count.Precision <= 0 || count.Precision >= 100):
		l.Fault(&count.Precision, "precision is more than 0%% and less than 100%%")
	case hasPrecision && (!mayStopEarly || neverJudged):
		l.Fault(&count.Precision, "precision stops an experiment early, from its block %d on, "+
			"so max must be more than that and more than min", firstAnalysis)
	case count.GiveUp && !gatesDecide:
		l.Fault(&count.GiveUp, "give_up stops once the gates are out of reach, and the plan has no gates that decide")
	case count.GiveUp && !mayStopEarly:
		l.Fault(&count.GiveUp, "give_up stops an experiment early, so max must be more than min")
	case mayStopEarly && !gatesDecide && !hasPrecision:
		l.Fault(count, "{min, max} stops once the gates are decided, and the plan has no gates that decide; "+
			"add a gate, give blocks as one number, or add a precision: {min: 2, max: 8, precision: 2%%}")
	}
}

// layOutBlocks makes a block for each repeat and group of lanes. With agents, the repeats go to each in turn.
func layOutBlocks(s *pb.Schedule, groups [][]uint32, agents []string, order func(int, int) []int) []*pb.Block {
	var blocks []*pb.Block
	firstOrder := rand.New(rand.NewPCG(s.Seed, 0)).IntN(len(s.Arms))
	launches := 0
	for repeat := range int(s.MaxRepeats) {
		rotation := firstOrder + repeat
		agent := ""
		if len(agents) > 0 {
			// Orders rotate from one agent to the next, and on each agent from one block to the next.
			rotation = firstOrder + repeat%len(agents) + repeat/len(agents)
			agent = agents[repeat%len(agents)]
		}
		for _, lanes := range groups {
			block := &pb.Block{
				Number:  uint32(len(blocks) + 1),
				Repeat:  uint32(repeat + 1),
				Lanes:   lanes,
				AgentId: agent,
			}
			for position, arm := range order(len(s.Arms), rotation) {
				launches++
				block.Incarnations = append(block.Incarnations, &pb.Incarnation{
					Name: experiment.LaunchName(launches, arm),
					Arm:  uint32(arm),
					Half: uint32(position / len(s.Arms)),
				})
			}
			blocks = append(blocks, block)
		}
	}
	return blocks
}

// laneGroups lists the lanes that share launches. Those that run together or share a search are never parted.
func laneGroups(lanes []*pb.Lane, isolation string) [][]uint32 {
	var groups [][]uint32
	for i, lane := range lanes {
		joins := i > 0 && (experiment.RunTogether(lanes[i-1], lane) || search.Share(lanes[i-1], lane))
		if i == 0 || isolation == isolateLanes && !joins {
			groups = append(groups, nil)
		}
		last := len(groups) - 1
		groups[last] = append(groups[last], uint32(i))
	}
	return groups
}

// orderAsListed launches each arm once.
func orderAsListed(arms, _ int) []int { return mirroredOrder(arms, 0)[:arms] }

// mirroredOrder gives every arm the same mean position, which cancels steady drift.
func mirroredOrder(arms, rotation int) []int {
	if arms == 1 {
		return []int{0}
	}
	order := make([]int, 2*arms)
	for i := range arms {
		order[i] = (i + rotation) % arms
		order[2*arms-1-i] = order[i]
	}
	return order
}
