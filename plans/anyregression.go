package plans

import (
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// gateAnyRegression leaves the schedule one question: whether the figure of its first gate is worse at all.
// A gate of the selection's own gives only a metric, whose mean in the first lane takes the place of the plan's gate.
func (l *loader) gateAnyRegression(own []*pb.Gate) {
	if l.Failed() {
		return
	}
	s := l.schedule
	first := &pb.Gate{Lane: s.Lanes[0].Name, Metric: s.Lanes[0].PrimaryMetric, Stat: metric.Mean}
	if len(own) > 0 {
		first.Metric = own[0].GetMetric()
	} else if len(s.Gates) > 0 {
		first = s.Gates[0]
	}
	gate := &pb.Gate{Lane: first.Lane, Metric: first.Metric, Stat: first.Stat, Limit: &pb.Gate_MaxRegressionPercent{}}
	switch m := metric.Find(gate.Metric); {
	case m == nil:
		name := text.Clip(gate.Metric, maxNameBytes)
		l.FaultInFile("unknown metric %q%s", name, l.Suggest(name, metric.Names()))
	case m.Better == metric.Neither:
		l.FaultInFile("%s is neither better nor worse when it grows, so it cannot regress; "+
			"put a gate on another metric first", m.Name)
	case m == metric.KL:
		// It is a difference from the baseline already.
		gate.Limit = &pb.Gate_Max{}
	}
	l.keepLanes(lanesBehind(gate, s.Lanes))
	s.Gates = []*pb.Gate{gate}
	s.GatesOnly = true
	// A study answers for what its steps leave out.
	s.Part = l.plan.Selection.Study == ""
}

// lanesBehind names the lanes that a gate's figure needs: its own, its companions, and every level of a capacity.
func lanesBehind(gate *pb.Gate, lanes []*pb.Lane) map[string]bool {
	own := lanes[slices.IndexFunc(lanes, func(lane *pb.Lane) bool { return lane.Name == gate.Lane })]
	needed := map[string]bool{}
	for _, lane := range lanes {
		if lane == own || gate.Metric == metric.Capacity.Name && lane.Family == own.Family {
			chooseWithCompanions(needed, lanes, lane)
		}
	}
	return needed
}
