package plans

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// builtInLabels are those that an agent gives itself.
var builtInLabels = []string{"host", "agent", "gpu_model"}

// decides reports whether the gate has a say in the verdict.
func (g gateSpec) decides() bool { return g.Severity != "warn" }

func (l *loader) expandGates(spec *planSpec) {
	s := l.schedule
	for i := range spec.Gates {
		gate := &spec.Gates[i]
		l.checkLimits(gate)
		l.warnOfMisspeltLabel(gate.By)
		lanes := l.schedule.Lanes
		if l.given(&gate.Lane) {
			lanes = l.lanesNamed(&gate.Lane)
		}
		if len(lanes) == 0 {
			l.checkMetric(&gate.Metric, nil)
		}
		families := map[string]bool{}
		for _, lane := range lanes {
			l.checkMetric(&gate.Metric, lane)
			m := metric.Find(cmp.Or(gate.Metric, lane.PrimaryMetric))
			// Capacity is one figure for all the levels of a lane.
			if m == nil || m == metric.Capacity && families[lane.Family] {
				continue
			}
			families[lane.Family] = true
			for _, expanded := range l.gatesOn(gate, lane, m) {
				// A gate given twice would only split the error budget further.
				if !slices.ContainsFunc(s.Gates, func(g *pb.Gate) bool { return g.Lane == lane.Name && proto.Equal(g, expanded) }) {
					s.Gates = append(s.Gates, expanded)
				}
			}
		}
		if len(s.Gates) > maxGates {
			l.lacks(gate, "the plan expands to more gates than the limit of %d", maxGates)
			return
		}
	}
}

func (l *loader) checkLimits(gate *gateSpec) {
	relative, absolute := l.given(&gate.MaxRegression), l.given(&gate.Min) || l.given(&gate.Max)
	switch {
	case !relative && !absolute:
		l.lacks(gate, "the gate needs max_regression, min or max")
	case len(l.schedule.Arms) == 1:
		l.fault(&gate.MaxRegression, "max_regression needs a second arm to compare; use min or max")
	case gate.MaxRegression <= -100:
		l.fault(&gate.MaxRegression, "max_regression must be above -100%%")
	}
	if l.given(&gate.Min) && gate.Min.value > gate.Max.value {
		l.fault(&gate.Max, "max is less than min")
	}
}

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

// lanesNamed returns the lanes whose names start with the given whole segments.
func (l *loader) lanesNamed(name *string) []*pb.Lane {
	var lanes []*pb.Lane
	var names []string
	for _, lane := range l.schedule.Lanes {
		if lane.Name == *name || strings.HasPrefix(lane.Name, *name+"/") {
			lanes = append(lanes, lane)
		}
		if stem, _, _ := strings.Cut(lane.Name, "/"); !slices.Contains(names, stem) && stem != lane.Name {
			names = append(names, stem)
		}
		names = append(names, lane.Name)
	}
	if len(lanes) == 0 && len(names) > 0 {
		l.fault(name, "no lane is named %q%s", *name, text.Suggest(*name, names))
	}
	return lanes
}

func (l *loader) gatesOn(spec *gateSpec, lane *pb.Lane, m *metric.Metric) []*pb.Gate {
	stat := cmp.Or(spec.Stat, metric.Mean)
	if stat == metric.Pooled && !m.Rate {
		l.fault(&spec.Stat, "only a rate can be pooled, and %s is none", m.Name)
	}
	if stat != metric.Mean && m.Share {
		l.fault(&spec.Stat, "%s is a share, which has only a mean", m.Name)
	}
	var gates []*pb.Gate
	add := func() *pb.Gate {
		gates = append(gates, &pb.Gate{Lane: lane.Name, Metric: m.Name, Stat: stat, By: spec.By, WarnOnly: !spec.decides()})
		return gates[len(gates)-1]
	}
	if l.given(&spec.MaxRegression) {
		if m.Better == metric.Neither {
			l.fault(&spec.MaxRegression, "%s is neither better nor worse when it grows; use min or max", m.Name)
		}
		add().Limit = &pb.Gate_MaxRegressionPercent{MaxRegressionPercent: float64(spec.MaxRegression)}
	}
	if l.given(&spec.Min) {
		add().Limit = &pb.Gate_Min{Min: l.limitFor(&spec.Min, m)}
	}
	if l.given(&spec.Max) {
		add().Limit = &pb.Gate_Max{Max: l.limitFor(&spec.Max, m)}
	}
	return gates
}

func (l *loader) limitFor(limit *quantity, m *metric.Metric) float64 {
	isScore := strings.HasPrefix(m.Name, metric.ScorePrefix)
	switch {
	case m.Unit == "s" && limit.unit != "s":
		l.fault(limit, "%s is a time; give its unit, such as 500ms or 2s", m.Name)
	case m.Unit == "share" && (limit.unit == "s" || limit.value < 0 || limit.value > 1):
		l.fault(limit, "%s is a share; give a percentage such as 95%%", m.Name)
	case limit.unit != "" && limit.unit != m.Unit && (!isScore || limit.unit != "share"):
		l.fault(limit, "%s takes a plain number", m.Name)
	}
	return limit.value
}

// checkMetric checks that a metric exists and, given a lane, that the lane yields it.
func (l *loader) checkMetric(name *string, lane *pb.Lane) {
	m := metric.Find(*name)
	switch {
	case m == nil:
		l.fault(name, "unknown metric %q%s", *name, text.Suggest(*name, metric.Names()))
	case lane == nil:
	case strings.HasPrefix(m.Name, metric.ImportedPrefix) && (lane.PrimaryMetric != m.Name || !l.regating):
		l.fault(name, "%s is null in lane %s: only the primary field of an ABBA file's lane is imported", m.Name, lane.Name)
	case m.NeedsSLO && lane.Slo == nil:
		l.fault(name, "%s needs an slo, and lane %s has none", m.Name, lane.Name)
	case strings.HasPrefix(m.Name, metric.ScorePrefix) && lane.GetWorkload().GetUse() != "":
		l.fault(name, "only a plugin gives scores, and lane %s uses none", lane.Name)
	case m.Scope == metric.PerWindow && lane.ReplayLane+lane.ReplayOf != "" && lane.Concurrency > 1:
		l.fault(name, "lane %s shares its wall time with its twin, so it has no %s", lane.Name, m.Name)
	}
}

// warnOfWeakGates points out, before any launch is paid for, gates that are unlikely to give an answer.
func (l *loader) warnOfWeakGates() {
	s := l.schedule
	if len(s.Gates) > 0 && len(s.Arms) == 1 && s.MaxRepeats == 1 {
		l.warn("one launch gives no interval, so no gate can be decided; run at least 2 blocks")
	} else if len(s.Gates) > 0 && len(s.Arms) > 1 && s.MaxRepeats == 1 {
		l.warn("one block gives two pairs, whose interval spans 9 standard deviations each way; it will rarely decide a gate")
	}
	for _, lane := range s.Lanes {
		for _, gate := range s.Gates {
			if gate.Lane == lane.Name {
				l.warnOfWeakGate(gate, lane, metric.Find(gate.Metric))
			}
		}
	}
}

func (l *loader) warnOfWeakGate(gate *pb.Gate, lane *pb.Lane, m *metric.Metric) {
	_, relative := gate.Limit.(*pb.Gate_MaxRegressionPercent)
	shape := l.shape(lane.Workload)
	fixed := shape == nil || shape.GetFixedOutput() || strings.Contains(lane.RequestJson, `"ignore_eos":true`) || lane.EqualOutput
	if relative && m.Length != metric.Unbiased && !fixed {
		l.warn("lane %s: the gate on %s cannot pass if the candidate's answers differ in length, and their length is "+
			"not fixed; set ignore_eos, or gate on ttft and tpot", lane.Name, m.Name)
	}
	if !m.Share {
		return
	}
	// Agresti–Caffo and Agresti–Coull leave about this margin when every request passes.
	margin := gate.GetMaxRegressionPercent() / 100
	if _, isMin := gate.Limit.(*pb.Gate_Min); isMin {
		margin = 1 - gate.GetMin()
	} else if !relative {
		return
	}
	perLaunch := 0
	for _, phase := range lane.Phases {
		if phase.Kind == pb.PhaseKind_PHASE_KIND_MEASURED && lane.DurationUs == 0 {
			perLaunch += int(cmp.Or(phase.Requests, shape.GetCases()))
		}
	}
	perArm := float64(perLaunch * int(l.schedule.MaxRepeats) * min(2, len(l.schedule.Arms)))
	if margin <= 0 {
		l.warn("lane %s: the gate on %s leaves no margin, and no number of requests can prove that; it cannot pass", lane.Name, m.Name)
	} else if needed := 2.8 / margin; perArm > 0 && perArm < needed {
		l.warn("lane %s: the gate on %s needs about %.0f requests an arm to pass, and the plan has %.0f", lane.Name, m.Name, needed, perArm)
	}
}
