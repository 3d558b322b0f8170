package plans

import (
	"cmp"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

var builtInLabels = []string{experiment.HostLabel, experiment.AgentLabel, experiment.GPUModelLabel}

// warnOfMisspeltLabel is no fault, since agents may have labels of any name.
func (l *loader) warnOfMisspeltLabel(label string) {
	_, placed := l.schedule.GetPlacement().GetLabels()[label]
	if label == "" || placed || slices.Contains(builtInLabels, label) {
		return
	}
	if meant, near := text.Nearest(label, builtInLabels); near {
		l.warn("a gate is judged by the label %q, which agents have only if it was given to them; did you mean %q?",
			label, meant)
	}
}

// warnOfWeakGates points out, before any launch is paid for, gates that are unlikely to give an answer.
func (l *loader) warnOfWeakGates() {
	s := l.schedule
	switch {
	case len(s.Gates) == 0 || s.MaxRepeats > 1:
	case l.options.ListOnly:
		// A study chooses its own blocks.
	case len(s.Arms) == 1:
		l.warn("one launch gives no interval, so no gate can be decided; run at least 2 blocks")
	default:
		l.warn("one block gives two pairs, whose interval spans 9 standard deviations each way; " +
			"it will rarely decide a gate")
	}
	for _, lane := range s.Lanes {
		for _, gate := range s.Gates {
			if gate.Lane == lane.Name {
				l.warnOfFreeLength(gate, lane)
				l.warnOfThinMargin(gate, lane)
			}
		}
	}
}

func (l *loader) warnOfFreeLength(gate *pb.Gate, lane *pb.Lane) {
	_, relative := gate.Limit.(*pb.Gate_MaxRegressionPercent)
	if !relative || metric.Find(gate.Metric).Length == metric.Unbiased {
		return
	}
	shape := l.shape(lane.Workload)
	ignoresEOS := strings.Contains(lane.RequestJson, `"ignore_eos":true`)
	if shape != nil && !shape.GetFixedOutput() && !ignoresEOS && !lane.EqualOutput {
		l.warn("lane %s: the length of answers is not fixed, so it adds noise to the gate on %s; "+
			"set ignore_eos, or gate on ttft and tpot", lane.Name, gate.Metric)
	}
}

// warnOfThinMargin is about gates on shares. When all of n requests pass, Newcombe's interval still leaves a margin of
// about 3.8 / n, and Agresti–Coull's one of 4.6 / n.
func (l *loader) warnOfThinMargin(gate *pb.Gate, lane *pb.Lane) {
	if !metric.Find(gate.Metric).Share {
		return
	}
	var margin, needed float64
	switch limit := gate.Limit.(type) {
	case *pb.Gate_MaxRegressionPercent:
		margin = limit.MaxRegressionPercent / 100
		needed = 3.8 / margin
	case *pb.Gate_Min:
		margin = 1 - limit.Min
		needed = 4.6 / margin
	default:
		return
	}
	planned := l.requestsPerArm(lane)
	if gate.Metric == metric.SameOutput.Name {
		// Both pairs of a block have the same cases.
		planned /= 2
	}
	switch {
	case margin <= 0:
		l.warn("lane %s: the gate on %s leaves no margin, and no number of requests can prove that; it cannot pass",
			lane.Name, gate.Metric)
	case planned > 0 && float64(planned) < needed:
		l.warn("lane %s: the gate on %s needs about %.0f requests an arm to pass, and the plan has %d",
			lane.Name, gate.Metric, needed, planned)
	}
}

// requestsPerArm counts a lane's measured requests over all blocks. It is zero where that is not known yet.
func (l *loader) requestsPerArm(lane *pb.Lane) int {
	if lane.DurationUs > 0 {
		return 0
	}
	perLaunch := 0
	for _, phase := range lane.Phases {
		if phase.Kind == pb.PhaseKind_PHASE_KIND_MEASURED {
			perLaunch += int(cmp.Or(phase.Requests, l.shape(lane.Workload).GetCases()))
		}
	}
	launchesPerBlock := min(2, len(l.schedule.Arms))
	return perLaunch * launchesPerBlock * int(l.schedule.MaxRepeats)
}
