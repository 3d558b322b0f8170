package placement

import (
	"slices"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/text"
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
func (a *Agent) InService() bool { return a.whyNotInService() == "" }

func (a *Agent) isWithdrawing() bool {
	return a.Heartbeat.GetLeaving() || a.Heartbeat.GetOutOfService() != ""
}

func (a *Agent) hasTaken(key *pb.AttemptKey) bool {
	return experiment.SameKey(a.Heartbeat.GetTaken(), key)
}

func (a *Agent) hasEnded(key *pb.AttemptKey) bool { return a.hasTaken(key) && !a.Heartbeat.Busy }

// whyNotInService is empty for an agent that is.
func (a *Agent) whyNotInService() string {
	switch {
	case !a.Present:
		return "is disconnected"
	case a.Drained:
		return "is drained"
	case a.Heartbeat.GetOutOfService() != "":
		return "is out of service"
	case a.Heartbeat.GetLeaving():
		return "is leaving"
	}
	return ""
}

// serves keeps a local experiment and its command's agents to each other.
func (a *Agent) serves(e *pb.Experiment) bool {
	if a.Hello.OnlyExperiment != "" {
		return a.Hello.OnlyExperiment == experiment.JobOf(e)
	}
	return !e.Local
}

// Fits reports whether the agent is one that a placement asks for, and has enough GPUs by itself.
func (a *Agent) Fits(placement *pb.Placement) bool {
	wanted := filter{gpus: placement.GetGpus(), minGPUs: placement.GetMinGpus(), labels: placement.GetLabels()}
	return wanted.mismatch(a) == ""
}

// filter is what an agent must have.
type filter struct {
	// gpus is an exact count, or 0 for any.
	gpus, minGPUs uint32
	labels        map[string]string
	// studyModel, if set, keeps a study to one kind of GPU.
	studyModel *string
}

// mismatch says what the agent has in place of what is asked for, and is empty if it fits.
func (f filter) mismatch(a *Agent) string {
	owned := uint32(len(a.Hello.Host.GetGpus()))
	if f.gpus > 0 && f.gpus != owned || f.minGPUs > owned {
		return "owns " + text.Count(owned, "GPU")
	}
	var wrong []string
	for name, wanted := range f.labels {
		if !labelMatches(name, a.Hello.Labels[name], wanted) {
			wrong = append(wrong, name)
		}
	}
	if len(wrong) > 0 {
		return a.describeLabel(slices.Min(wrong))
	}
	if f.studyModel != nil && *f.studyModel != a.Hello.Labels[experiment.GPUModelLabel] {
		return a.describeLabel(experiment.GPUModelLabel)
	}
	return ""
}

func (a *Agent) describeLabel(name string) string {
	if a.Hello.Labels[name] == "" {
		return "has no label " + name
	}
	return "has " + name + "=" + a.Hello.Labels[name]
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
