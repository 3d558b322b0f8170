package build

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Env returns the part of an arm's env that its build gets: all that is the same for every launch.
func Env(arm *pb.Arm) map[string]string {
	env := maps.Clone(arm.Env)
	maps.DeleteFunc(env, func(_, value string) bool { return slices.ContainsFunc(vars.Names(value), vars.OfLaunch) })
	return env
}

// Key names an arm's build by all that goes into it. Equal text may give another result on another day, since a branch
// moves, so the name holds only in one scope unless the arm has a build_key.
func Key(arm *pb.Arm, files []*pb.File, scope string) string {
	if arm.BuildKey != "" {
		scope = ""
	}
	var described []string
	for _, file := range files {
		described = append(described, fmt.Sprintf("%q %s %t", file.Name, file.Sha256, file.Executable))
	}
	slices.Sort(described)
	// A map is printed in the order of its keys.
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q", scope, arm.BuildKey, arm.Build, Env(arm), described))
	return fmt.Sprintf("%x", sum[:12])
}
