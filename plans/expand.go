package plans

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"unicode"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func (l *loader) expandPlan(spec *planSpec) {
	l.takeWrittenChoices(spec)
	l.expandTopLevel(spec)
	l.Supplying(isOnlyInArms, func() { l.expandArms(spec) })
	l.placeByGPUs(spec)
	l.expandLanes(spec)
	l.expandGates(spec.Gates)
	l.expandAccept(spec.Accept)
	l.addGlobs(spec.Files)
	l.applySelection()
	l.placeClient(spec)
	l.expandLaunch(spec)
	l.expandCanary(spec)
	if !l.checkSize() {
		return
	}
	l.expandBlocks(spec)
	if l.Failed() || !l.checkSize() {
		return
	}
	if l.plan.GetSelection().GetSmoke() {
		l.shrinkToSmoke()
	}
	l.noteCredentials()
	l.shrinkToProfile()
	l.warnOfAddresses()
	l.warnOfWeakGates()
	hash, err := hashPlan(l.schedule, spec.Isolation)
	if err != nil {
		l.FaultInFile("%v", err)
	}
	l.schedule.PlanSha256 = hash
}

// isOnlyInArms tells the agent's variables that give way to a plan's own of the same name.
func isOnlyInArms(name string) bool {
	return slices.Contains([]string{vars.Build, vars.Lane, vars.Phase, vars.Scratch}, name) || vars.OfDeployment(name)
}

func (l *loader) expandTopLevel(spec *planSpec) {
	switch {
	case !l.Given(&spec.Version):
		l.Lacks(spec, "the plan needs version: 1")
	case spec.Version != 1:
		l.Fault(&spec.Version, "this build reads plans of version 1, not %d", spec.Version)
	}
	s := copyTagged(spec, l.schedule)
	s.Name = cmp.Or(spec.Name, nameOfFile(l.plan))
	l.checkName(&spec.Name)
	s.Seed = l.options.Seed
	if l.Given(&spec.Seed) {
		s.Seed = uint64(spec.Seed)
	}
	if l.plan.GetAa() {
		s.Aa = true
		s.DiagnosticOnly = true
	}
	s.DropFailedArms = spec.OnArmFailure == "drop"
	s.Placement = copyTagged(&spec.Placement, &pb.Placement{})
	if l.Given(&spec.Placement.GPUs) {
		s.Placement.Gpus = new(uint32(spec.Placement.GPUs))
	}
}

// checkSize reports whether the schedule so far is within its limit.
func (l *loader) checkSize() bool {
	if l.options.ListOnly {
		return true
	}
	size := proto.Size(l.schedule)
	if size > maxScheduleBytes {
		l.FaultInFile("the plan expands to %d KiB, past the limit of %d", size>>10, maxScheduleBytes>>10)
	}
	return size <= maxScheduleBytes
}

func (l *loader) checkName(name *string) {
	if len(*name) > maxNameBytes || strings.ContainsFunc(*name, unicode.IsControl) {
		l.Fault(name, "a name is one line of at most %d bytes, without control characters", maxNameBytes)
	}
}

// checkNewName checks the name of an item in a list, given the names before it.
func (l *loader) checkNewName(item any, name *string, what string, taken map[string]bool) {
	switch {
	case !l.Given(name):
		l.Lacks(item, "the %s needs a name", what)
	case strings.TrimSpace(*name) == "":
		l.Fault(name, "the %s needs a name", what)
	case taken[*name]:
		l.Fault(name, "duplicate %s name %q", what, *name)
	}
	l.checkName(name)
	taken[*name] = true
}

// hashPlan leaves out what one might change only to get another roll of the dice. Earlier runs are found by this hash,
// so a plan must keep the one that it had in earlier releases.
func hashPlan(s *pb.Schedule, isolation string) (string, error) {
	measured := proto.CloneOf(s)
	measured.Name = ""
	measured.Seed = 0
	measured.MinRepeats = 0
	measured.MaxRepeats = 0
	measured.GiveUp = false
	measured.PrecisionPercent = 0
	measured.BlocksPerAgent = 0
	measured.Blocks = nil
	measured.DiscardFirstLaunch = false
	measured.DiagnosticOnly = false
	measured.Warnings = nil
	measured.Credentials = nil
	measured.BuildScope = ""
	measured.Canary = false
	measured.GatesOnly = false
	for _, arm := range measured.Arms {
		arm.FreshTuning = false
		arm.ReuseWhereSafe = false
	}
	if isolation == isolateLanes {
		// A schedule shows isolation only in its blocks.
		for _, lanes := range laneGroups(s.Lanes, isolation) {
			measured.Blocks = append(measured.Blocks, &pb.Block{Lanes: lanes})
		}
	}
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(measured)
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:]), err
}
