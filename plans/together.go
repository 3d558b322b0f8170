package plans

import (
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const launchTogether = "together"

// expandLaunch keeps the arms of a ranking apart: they are many, and would not all fit.
func (l *loader) expandLaunch(spec *planSpec) {
	s := l.schedule
	s.Together = spec.Launch == launchTogether && len(s.Arms) > 1 && !l.plan.GetSelection().GetOnce()
	if !s.Together {
		return
	}
	if roles.UsedBy(s) {
		l.Fault(&spec.Launch, "launch: together is for plain arms on one host, not for roles or client: apart")
		return
	}
	if experiment.SetupsDiffer(s.Arms) && !finding.Accepted(s.Accept, finding.SharedSetup, "", "") {
		l.warn("the arms differ in their setup, or in its env or dir, and are up at once, so what it changes on the "+
			"host holds for all and no gate can pass; if each touches only its own launch, add accept: [%s]",
			finding.SharedSetup)
	}
	for _, lane := range s.Lanes {
		if judgesEnergy(s, lane) && !mayHaveOwnGPUs(s, lane) {
			l.warn("lane %s: arms launched together have no %s unless they take turns by phase, on gpus of their own",
				lane.Name, metric.JoulesPerToken.Name)
		}
	}
}

func judgesEnergy(s *pb.Schedule, lane *pb.Lane) bool {
	name := metric.JoulesPerToken.Name
	isOnEnergy := func(gate *pb.Gate) bool { return gate.Lane == lane.Name && gate.Metric == name }
	return lane.PrimaryMetric == name || slices.ContainsFunc(s.Gates, isOnEnergy)
}

func mayHaveOwnGPUs(s *pb.Schedule, lane *pb.Lane) bool {
	return experiment.FitSideBySide(s.Arms, int(s.Placement.GetGpus())) && !experiment.MayAlternateRequests(s, lane)
}
