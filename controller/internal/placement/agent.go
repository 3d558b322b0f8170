package placement

import (
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Agent is what is known of an agent.
type Agent struct {
	*pb.Agent
	// Heartbeat is its last, or nil until it has spoken to this run of the controller.
	Heartbeat *pb.ConnectRequest
	// Present is set while it is connected and within its lease.
	Present bool
	Silence time.Duration
	// LastContactUs decides nothing.
	LastContactUs int64
}

// InService reports whether the agent would take a block when it is free.
func (a *Agent) InService() bool {
	return a.Present && !a.Drained && !a.isWithdrawing()
}

func (a *Agent) isWithdrawing() bool {
	return a.Heartbeat.GetLeaving() || a.Heartbeat.GetOutOfService() != ""
}

func (a *Agent) host() string { return a.Hello.Labels[experiment.HostLabel] }

// serves keeps a local experiment and its command's agents to each other, and a study to one kind of GPU.
func (a *Agent) serves(e *pb.Experiment) bool {
	if e.GpuModel != nil && *e.GpuModel != a.Hello.Labels[experiment.GPUModelLabel] {
		return false
	}
	if a.Hello.OnlyExperiment != "" {
		return a.Hello.OnlyExperiment == experiment.JobOf(e)
	}
	return !e.Local
}

// Fits reports whether the agent is one that a placement asks for.
func (a *Agent) Fits(placement *pb.Placement) bool {
	gpus := int(placement.GetGpus())
	owned := len(a.Hello.Host.GetGpus())
	if gpus > 0 && gpus != owned || int(placement.GetMinGpus()) > owned {
		return false
	}
	for name, wanted := range placement.GetLabels() {
		if !labelMatches(name, a.Hello.Labels[name], wanted) {
			return false
		}
	}
	return true
}

// labelMatches lets H100 stand for NVIDIA H100 80GB HBM3, and A10 not for A100.
func labelMatches(name, has, wanted string) bool {
	if name == experiment.GPUModelLabel {
		return strings.Contains(asWords(has), asWords(wanted))
	}
	return has == wanted
}

func asWords(model string) string {
	return " " + strings.ReplaceAll(strings.ToLower(model), "-", " ") + " "
}
