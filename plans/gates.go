package plans

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// decides reports whether the gate has a say in the verdict.
func (g gateSpec) decides() bool { return g.Severity != "warn" }

func (l *loader) expandGates(specs []gateSpec) {
	s := l.schedule
	// A gate given twice would only split the error budget further.
	seen := map[string]bool{}
	for i := range specs {
		l.checkLimits(&specs[i])
		l.warnOfMisspeltLabel(specs[i].By)
		for _, gate := range l.expandGate(&specs[i]) {
			if key := gate.String(); !seen[key] {
				seen[key] = true
				s.Gates = append(s.Gates, gate)
			}
		}
		if len(s.Gates) > maxGates {
			l.Lacks(&specs[i], "the plan expands to more gates than the limit of %d", maxGates)
			return
		}
	}
}

// expandGate applies a gate to each of its lanes.
func (l *loader) expandGate(spec *gateSpec) []*pb.Gate {
	lanes := lanesMeant(l.schedule.Lanes, spec.Metric)
	if l.Given(&spec.Lane) {
		lanes = l.lanesNamed(&spec.Lane)
	}
	if l.Given(&spec.Metric) {
		l.checkMetric(&spec.Metric, lanes...)
	}
	var gates []*pb.Gate
	gatedFamilies := map[string]bool{}
	for _, lane := range lanes {
		m := metric.Find(cmp.Or(spec.Metric, lane.PrimaryMetric))
		// Capacity is one figure for all the levels of a lane.
		if m == nil || m == metric.Capacity && gatedFamilies[lane.Family] {
			continue
		}
		gatedFamilies[lane.Family] = true
		gates = append(gates, l.gatesOn(spec, lane, m)...)
	}
	return gates
}

func (l *loader) checkLimits(gate *gateSpec) {
	relative := l.Given(&gate.MaxRegression)
	switch {
	case !relative && !l.Given(&gate.Min) && !l.Given(&gate.Max):
		l.Lacks(gate, "the gate needs max_regression, min or max")
	case relative && len(l.schedule.Arms) == 1 && !l.options.ListOnly && len(l.plan.GetSelection().GetArms()) == 0:
		l.Fault(&gate.MaxRegression, "max_regression needs a second arm to compare; use min or max")
	case gate.MaxRegression <= -100:
		l.Fault(&gate.MaxRegression, "max_regression must be above -100%%")
	}
	if l.Given(&gate.Min) && l.Given(&gate.Max) && gate.Min.value > gate.Max.value {
		l.Fault(&gate.Max, "max is less than min")
	}
}

// lanesNamed returns the lanes whose names start with the given whole segments.
func (l *loader) lanesNamed(name *string) []*pb.Lane {
	var lanes []*pb.Lane
	for _, lane := range l.schedule.Lanes {
		if hasSegments(lane.Name, *name) {
			lanes = append(lanes, lane)
		}
	}
	if len(lanes) == 0 && len(l.schedule.Lanes) > 0 {
		l.Fault(name, "no lane is named %q%s", *name, l.Suggest(*name, namesAndStems(l.schedule.Lanes)))
	}
	return lanes
}

// namesAndStems lists each lane's name, after its first segment where that is new.
func namesAndStems(lanes []*pb.Lane) []string {
	var names []string
	for _, lane := range lanes {
		stem, _, hasStem := strings.Cut(lane.Name, "/")
		if hasStem && !slices.Contains(names, stem) {
			names = append(names, stem)
		}
		names = append(names, lane.Name)
	}
	return names
}

// gatesOn makes a gate on one lane for each limit that the plan's gate has.
func (l *loader) gatesOn(spec *gateSpec, lane *pb.Lane, m *metric.Metric) []*pb.Gate {
	common := copyTagged(spec, &pb.Gate{Lane: lane.Name, Metric: m.Name, WarnOnly: !spec.decides()})
	if common.Stat == metric.Pooled && !m.Rate {
		l.Fault(&spec.Stat, "only a rate can be pooled, and %s is none", m.Name)
	}
	if common.Stat != metric.Mean && m.Share {
		l.Fault(&spec.Stat, "%s is a share, which has only a mean", m.Name)
	}
	l.checkDivergenceGate(spec, m)
	if m.Times&metric.DecodePace != 0 && spec.decides() && l.asksForOneToken(lane) {
		l.Lacks(spec, "lane %s asks for one token, which has no %s, so the gate could never pass; "+
			"ask for more tokens, or give the gate another lane", lane.Name, m.Name)
	}
	var gates []*pb.Gate
	if l.Given(&spec.MaxRegression) {
		if m.Better == metric.Neither {
			l.Fault(&spec.MaxRegression, "%s is neither better nor worse when it grows; use min or max", m.Name)
		}
		gate := proto.CloneOf(common)
		gate.Limit = &pb.Gate_MaxRegressionPercent{MaxRegressionPercent: float64(spec.MaxRegression)}
		gates = append(gates, gate)
	}
	if l.Given(&spec.Min) {
		l.checkUnit(&spec.Min, m)
		gate := proto.CloneOf(common)
		gate.Limit = &pb.Gate_Min{Min: spec.Min.value}
		gates = append(gates, gate)
	}
	if l.Given(&spec.Max) {
		l.checkUnit(&spec.Max, m)
		gate := proto.CloneOf(common)
		gate.Limit = &pb.Gate_Max{Max: spec.Max.value}
		gates = append(gates, gate)
	}
	return gates
}

func (l *loader) checkUnit(limit *quantity, m *metric.Metric) {
	shareOfScore := limit.unit == unitShare && strings.HasPrefix(m.Name, metric.ScorePrefix)
	switch {
	case m.Unit == unitSeconds && limit.unit != unitSeconds:
		l.Fault(limit, "%s is a time; give its unit, such as 500ms or 2s", m.Name)
	case m.Unit == unitShare && (limit.unit == unitSeconds || limit.value < 0 || limit.value > 1):
		l.Fault(limit, "%s is a share; give a percentage such as 95%%", m.Name)
	case limit.unit != unitNone && limit.unit != m.Unit && !shareOfScore:
		l.Fault(limit, "%s takes a plain number", m.Name)
	}
}

// checkMetric checks that a metric exists, and that each of the lanes yields it.
func (l *loader) checkMetric(name *string, lanes ...*pb.Lane) {
	m := metric.Find(*name)
	if m == nil {
		l.Fault(name, "unknown metric %q%s", *name, text.Suggest(*name, metric.Names()))
		return
	}
	l.checkArmsGive(name, m)
	for _, lane := range lanes {
		l.checkKindOfLane(name, m, lane)
		l.checkLaneYields(name, m, lane)
	}
}

func (l *loader) checkLaneYields(name *string, m *metric.Metric, lane *pb.Lane) {
	imported := l.regating && lane.PrimaryMetric == m.Name
	hasTwin := cmp.Or(lane.ReplayLane, lane.ReplayOf) != ""
	switch {
	case strings.HasPrefix(m.Name, metric.ImportedPrefix) && !imported:
		l.Fault(name, "%s is null in lane %s: only the primary field of an ABBA file's lane is imported",
			m.Name, lane.Name)
	case lane.Search != nil && whyNotInSearch(m, lane) != "":
		l.Fault(name, "%s", whyNotInSearch(m, lane))
	case m.NeedsSLO && lane.Slo == nil && lane.Search == nil:
		l.Fault(name, "%s needs an slo, and lane %s has none", m.Name, lane.Name)
	case strings.HasPrefix(m.Name, metric.ScorePrefix) && lane.GetWorkload().GetUse() != "":
		l.Fault(name, "only a plugin gives scores, and lane %s uses none", lane.Name)
	case m.Scope == metric.PerWindow && hasTwin && lane.Concurrency > 1:
		l.Fault(name, "lane %s shares its wall time with its twin, so it has no %s", lane.Name, m.Name)
	}
}

// asksForOneToken goes by the request's limit, which overrides the workload's. One arm with such a limit is enough.
func (l *loader) asksForOneToken(lane *pb.Lane) bool {
	if l.regating {
		return false
	}
	return slices.ContainsFunc(l.schedule.Arms, func(arm *pb.Arm) bool {
		body := experiment.RequestFields(arm, lane)
		if limit := cmp.Or(string(body["max_completion_tokens"]), string(body["max_tokens"])); limit != "" {
			return limit == "1"
		}
		return l.shape(lane.Workload).GetOneToken()
	})
}
