package plans

import (
	"cmp"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const defaultBuildTimeout = duration(time.Hour)

// expandBuild leaves an arm without a build as it always was, so that any agent may run it and its hash holds.
func (l *loader) expandBuild(own *armSpec, spec *serverSpec, arm *pb.Arm) {
	if len(arm.Build) == 0 {
		l.forbid("the arm has no build for this to apply to", &own.BuildKey, &own.BuildTimeout)
		if slices.Contains(vars.InArm(arm), vars.Build) {
			l.Lacks(own, "the arm uses ${build}, and has no build")
		}
		return
	}
	arm.BuildKey = spec.BuildKey
	arm.BuildTimeoutUs = time.Duration(cmp.Or(spec.BuildTimeout, defaultBuildTimeout)).Microseconds()
	l.schedule.BuildScope = l.plan.GetSelection().GetStudy()
	l.checkNotDeclared(own, "build", vars.Build)
}

// checkNotDeclared refuses a variable of the plan's own that would hide what one of the arm's keys supplies.
func (l *loader) checkNotDeclared(own *armSpec, key string, names ...string) {
	for _, name := range names {
		if l.Declared(name) {
			l.Lacks(own, "the agent supplies ${%s} to an arm with %s; give the plan's own variable another name",
				name, key)
		}
	}
}

func (l *loader) checkBuild(server *serverSpec) {
	for _, name := range vars.Names(server.Build...) {
		if vars.OfLaunch(name) {
			l.Fault(&server.Build, "launches share a build, so it cannot use ${%s}", name)
		}
	}
}
