package plans

import (
	"path"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// checkPhaseVariables keeps ${lane} and ${phase} to the commands that run around a phase.
func (l *loader) checkPhaseVariables(own *armSpec, arm *pb.Arm) {
	if len(arm.BeforePhase)+len(arm.AfterPhase) > 0 {
		l.checkNotDeclared(own, "before_phase or after_phase", vars.Lane, vars.Phase)
	}
	rest := proto.CloneOf(arm)
	rest.BeforePhase = nil
	rest.AfterPhase = nil
	for _, name := range []string{vars.Lane, vars.Phase} {
		if slices.Contains(vars.InArm(rest), name) {
			l.Lacks(own, "${%s} is known only in before_phase and after_phase", name)
		}
	}
}

func (l *loader) checkArtifacts(server *serverSpec) {
	for i, pattern := range server.Artifacts {
		if _, err := path.Match(string(pattern), ""); err != nil || pattern == "" {
			l.Fault(&server.Artifacts[i], "expected a path or a glob such as traces/*.json, found %q", pattern)
		}
	}
}
