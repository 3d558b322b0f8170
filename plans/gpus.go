package plans

import (
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

var visibleDevices = []string{"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"}

func (l *loader) checkCost(server *serverSpec) {
	if l.Given(&server.CostPerHour) && !(server.CostPerHour >= 1e-6 && server.CostPerHour <= 1e12) {
		l.Fault(&server.CostPerHour, "cost_per_hour must be from 0.000001 to 1e12")
	}
}

// placeByGPUs notes how many GPUs of one host the plain arms need. Roles say that for each process.
func (l *loader) placeByGPUs(spec *planSpec) {
	placement := l.schedule.Placement
	for _, arm := range l.schedule.Arms {
		if experiment.IsAttached(arm) || arm.Gpus == 0 {
			continue
		}
		if placement.Gpus != nil && *placement.Gpus == 0 {
			l.Fault(&spec.Placement.GPUs, "arm %s needs %s, and the placement gives it none",
				arm.Name, text.Count(arm.Gpus, "GPU"))
		}
		if len(arm.Roles) > 0 {
			continue
		}
		placement.MinGpus = max(placement.MinGpus, arm.Gpus)
		for _, name := range visibleDevices {
			if _, chosen := arm.Env[name]; chosen {
				l.Fault(&spec.Arms, "arm %s has gpus, so the agent sets its %s; take that out of env", arm.Name, name)
			}
		}
	}
	l.warnOfSharedCost(spec)
}

// warnOfSharedCost catches the price of one GPU, written once for arms of several sizes.
func (l *loader) warnOfSharedCost(spec *planSpec) {
	inheriting := slices.DeleteFunc(slices.Clone(l.schedule.Arms), func(arm *pb.Arm) bool {
		return arm.CostPerHour == 0 || arm.CostPerHour != spec.Server.CostPerHour
	})
	for _, arm := range inheriting {
		if first := inheriting[0]; arm.Gpus != first.Gpus {
			l.warn("arms %s and %s differ in gpus and share one cost_per_hour, which is for a whole arm and not "+
				"for each GPU", first.Name, arm.Name)
			return
		}
	}
}

// checkArmsGive checks that every arm has the key that a metric is derived with.
func (l *loader) checkArmsGive(name *string, m *metric.Metric) {
	for _, arm := range l.schedule.Arms {
		if !m.GivenBy(arm) {
			l.Fault(name, "%s needs %s on every arm, and arm %s has none", m.Name, m.ArmKey, arm.Name)
			return
		}
	}
}
