package plans

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"unicode"

	"google.golang.org/protobuf/proto"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const defaultBlocks = 4

func (l *loader) expandPlan(spec *planSpec) {
	s := l.schedule
	if !l.given(&spec.Version) {
		l.lacks(spec, "the plan needs version: 1")
	} else if spec.Version != 1 {
		l.fault(&spec.Version, "this build reads plans of version 1, not %d", spec.Version)
	}
	file := path.Base(l.plan.GetFileName())
	s.Name = cmp.Or(spec.Name, strings.TrimSuffix(file, path.Ext(file)))
	l.checkName(&spec.Name)
	s.Seed = l.options.Seed
	if l.given(&spec.Seed) {
		s.Seed = uint64(l.within(&spec.Seed, "seed", 0, 1<<53))
	}
	s.DiscardFirstLaunch, s.Aa = spec.DiscardFirstLaunch, l.plan.GetAa()
	s.DiagnosticOnly = spec.DiagnosticOnly || s.Aa
	s.DropFailedArms = spec.OnArmFailure == "drop"
	s.Placement = &pb.Placement{Labels: spec.Placement.Labels, ExclusiveHost: spec.Placement.ExclusiveHost}
	if l.given(&spec.Placement.GPUs) {
		s.Placement.Gpus = new(uint32(l.within(&spec.Placement.GPUs, "gpus", 0, 1024)))
	}

	l.expandArms(spec)
	l.expandLanes(spec)
	l.expandGates(spec)
	l.expandAccept(spec.Accept)
	l.addGlobs(spec.Files)
	if size := proto.Size(s); size > maxScheduleBytes {
		l.faultAt(&startOfFile, "the plan expands to %d KiB, past the limit of %d", size>>10, maxScheduleBytes>>10)
		return
	}
	s.PlanSha256 = hashPlan(s, spec.Isolation)
	l.expandBlocks(spec)
	if len(l.faults) == 0 {
		l.warnOfWeakGates()
	}
}

// within checks a number that the plan gives, and returns one that is safe to go on with.
func (l *loader) within(field *int, name string, low, high int) int {
	if l.given(field) && (*field < low || *field > high) {
		l.fault(field, "%s must be from %d to %d", name, low, high)
		return low
	}
	return *field
}

func (l *loader) checkName(name *string) {
	if len(*name) > maxNameBytes || strings.ContainsFunc(*name, unicode.IsControl) {
		l.fault(name, "a name is one line of at most %d bytes, without control characters", maxNameBytes)
	}
}

// checkNewName checks the name of an item in a list, given the names before it.
func (l *loader) checkNewName(item any, name *string, what string, taken map[string]bool) {
	switch {
	case !l.given(name):
		l.lacks(item, "the %s needs a name", what)
	case strings.TrimSpace(*name) == "":
		l.fault(name, "the %s needs a name", what)
	case taken[*name]:
		l.fault(name, "duplicate %s name %q", what, *name)
	}
	l.checkName(name)
	taken[*name] = true
}

// hashPlan leaves out what one might change only to get another roll of the dice.
// Earlier runs are found by this hash, so a plan must keep the one that it had in earlier releases.
func hashPlan(s *pb.Schedule, isolation string) string {
	measured := proto.CloneOf(s)
	measured.Name = ""
	measured.Seed = 0
	measured.MinRepeats = 0
	measured.MaxRepeats = 0
	measured.BlocksPerAgent = 0
	measured.Blocks = nil
	measured.DiscardFirstLaunch = false
	measured.DiagnosticOnly = false
	measured.Warnings = nil
	if isolation == "lane" {
		// A schedule shows isolation only in its blocks.
		for _, lanes := range laneGroups(s.Lanes, isolation) {
			measured.Blocks = append(measured.Blocks, &pb.Block{Lanes: lanes})
		}
	}
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(measured)
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:])
}

// countRepeats settles how often each lane is measured, and on which agents if the plan says so.
func (l *loader) countRepeats(spec *planSpec) (agents []string) {
	s, low, high := l.schedule, defaultBlocks, defaultBlocks
	switch {
	case l.given(&spec.BlocksPerAgent):
		l.fault(&spec.Blocks, "give blocks or blocks_per_agent, not both")
		agents = []string{""}
		if l.options.Agents != nil {
			agents = l.options.Agents(s.Placement)
		}
		if len(agents) == 0 {
			l.fault(&spec.BlocksPerAgent, "no agent in service matches the placement")
		}
		s.BlocksPerAgent = uint32(l.within(&spec.BlocksPerAgent, "blocks_per_agent", 1, maxBlocks))
		low = len(agents) * int(s.BlocksPerAgent)
		high = low
	case l.given(&spec.Blocks):
		low, high = l.within(&spec.Blocks.Min, "the number of blocks", 1, maxBlocks), l.within(&spec.Blocks.Max, "max", 1, maxBlocks)
		switch {
		case !l.given(&spec.Blocks.Max):
			high = low
		case low > high:
			l.fault(&spec.Blocks, "min is more than max")
		case low < high && !slices.ContainsFunc(spec.Gates, gateSpec.decides):
			l.fault(&spec.Blocks, "{min, max} stops once the gates are decided, and the plan has no gates that decide")
		}
	case len(s.Arms) == 1 && len(spec.Gates) == 0:
		low, high = 1, 1
	}
	s.MinRepeats, s.MaxRepeats = uint32(low), uint32(high)
	return agents
}

func (l *loader) expandBlocks(spec *planSpec) {
	s, agents, groups := l.schedule, l.countRepeats(spec), laneGroups(l.schedule.Lanes, spec.Isolation)
	if blocks := int(s.MaxRepeats) * len(groups); blocks > maxBlocks {
		l.lacks(spec, "the plan expands to %d blocks, past the limit of %d", blocks, maxBlocks)
	}
	if len(l.faults) > 0 {
		return
	}
	firstOrder, launches := rand.New(rand.NewPCG(s.Seed, 0)).IntN(len(s.Arms)), 0
	for repeat := range int(s.MaxRepeats) {
		rotation, agent := firstOrder+repeat, ""
		if len(agents) > 0 {
			// Orders rotate from one agent to the next, and on each agent from one block to the next.
			rotation, agent = firstOrder+repeat%len(agents)+repeat/len(agents), agents[repeat%len(agents)]
		}
		for _, lanes := range groups {
			block := &pb.Block{Number: uint32(len(s.Blocks) + 1), Repeat: uint32(repeat + 1), Lanes: lanes, AgentId: agent}
			for i, arm := range mirroredOrder(len(s.Arms), rotation) {
				launches++
				block.Incarnations = append(block.Incarnations, &pb.Incarnation{
					Name: fmt.Sprintf("%d-%c", launches, 'a'+arm), Arm: uint32(arm), Half: uint32(i / len(s.Arms)),
				})
			}
			s.Blocks = append(s.Blocks, block)
		}
	}
	if size := proto.Size(s); size > maxScheduleBytes {
		l.lacks(spec, "the plan expands to %d KiB, past the limit of %d", size>>10, maxScheduleBytes>>10)
	}
}

// laneGroups lists the lanes that share launches. A replay always stays with the lane that it replays.
func laneGroups(lanes []*pb.Lane, isolation string) [][]uint32 {
	var groups [][]uint32
	for i, lane := range lanes {
		if i == 0 || isolation == "lane" && lane.ReplayOf == "" {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], uint32(i))
	}
	return groups
}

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
