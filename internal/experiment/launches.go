package experiment

import (
	"fmt"
	"slices"
	"strings"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// MaxArms is as many as there are letters.
const MaxArms = 26

const discardedSuffix = "-discarded"

// Letter names an arm by its index. The baseline is A.
func Letter[N int | uint32](arm N) string { return string(rune('A' + arm)) }

// ArmOf is the inverse of Letter.
func ArmOf(letter string) int { return int(letter[0] - 'A') }

// LaunchName names an experiment's launches from 1, with their arm: 2-b.
func LaunchName(number, arm int) string {
	return fmt.Sprintf("%d-%s", number, strings.ToLower(Letter(arm)))
}

// LetterOfLaunch gives the letter of a launch's arm. It is empty for any other name.
func LetterOfLaunch(launch string) string {
	parts := strings.Split(launch, "-")
	if len(parts) < 2 || len(parts[1]) != 1 {
		return ""
	}
	return strings.ToUpper(parts[1])
}

// IsDiscarded reports whether the named launch is not measured: it only fills caches, or shows that its arm starts.
func IsDiscarded(launch string) bool {
	return strings.HasSuffix(launch, discardedSuffix) || strings.HasSuffix(launch, aloneSuffix)
}

// Launches lists a block's launches in the order in which they run. With discardFirst, one of each arm comes first
// that is not measured.
func Launches(schedule *pb.Schedule, block *pb.Block, discardFirst bool) []*pb.Incarnation {
	var launches []*pb.Incarnation
	if discardFirst {
		for _, first := range block.Incarnations[:len(schedule.Arms)] {
			launches = append(launches, &pb.Incarnation{Name: first.Name + discardedSuffix, Arm: first.Arm})
		}
	}
	return append(launches, block.Incarnations...)
}

// LaunchNames names an attempt's launches in the order in which they run.
func LaunchNames(schedule *pb.Schedule, attempt *pb.Attempt) []string {
	var names []string
	for _, launch := range Launches(schedule, BlockOf(schedule, attempt), attempt.DiscardFirstLaunch) {
		names = append(names, launch.Name)
	}
	return names
}

const buildPrefix = "build-"

// BuildName stands for an arm's build where a launch's name would: in logs, failures and progress.
func BuildName(arm uint32) string { return buildPrefix + strings.ToLower(Letter(arm)) }

// IsBuild reports whether a name is a build's, and not a launch's.
func IsBuild(name string) bool { return strings.HasPrefix(name, buildPrefix) }

// WithoutArms leaves out the launches of dropped arms, which are skipped.
func WithoutArms(launches []*pb.Incarnation, dropped []uint32) []*pb.Incarnation {
	return slices.DeleteFunc(slices.Clone(launches), func(launch *pb.Incarnation) bool {
		return slices.Contains(dropped, launch.Arm)
	})
}

// IsAttached reports whether the arm's server is at a url, and so takes none of the agent's GPUs or memory.
func IsAttached(arm *pb.Arm) bool { return arm.Url != "" }

// IsLocal reports whether agents run the arm's servers.
func IsLocal(arm *pb.Arm) bool { return !IsAttached(arm) }

// IsLaunched reports whether the arm's server starts afresh each time: by its commands, or by a setup behind its url.
func IsLaunched(arm *pb.Arm) bool { return len(arm.Command)+len(arm.Roles)+len(arm.Setup) > 0 }
