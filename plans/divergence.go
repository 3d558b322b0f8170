package plans

import (
	"encoding/json"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const temperature = "temperature"

// setUpDivergence makes a lane greedy, and refuses the keys that are about time.
func (l *loader) setUpDivergence(spec *laneSpec, lane *pb.Lane) {
	l.checkGivesTokens(spec, lane)
	if !spec.Divergence {
		return
	}
	l.forbid("a divergence lane is untimed, and sends a fixed number of requests; measure speed in another lane",
		&spec.Rate, &spec.Duration, &spec.SLO)
	if lane.Endpoint == pb.Endpoint_ENDPOINT_EMBEDDINGS {
		l.Fault(&spec.Endpoint, "divergence compares generated tokens, and endpoint: embeddings gives none")
	}
	if spec.replays() || slices.Contains(spec.Cache, "as_is") {
		l.Fault(&spec.Cache, "a divergence lane needs new prompts in each block, so its cache is cold or warm")
	}
	if len(l.schedule.Arms) == 1 && !l.options.ListOnly && len(l.plan.GetSelection().GetArms()) == 0 {
		l.Fault(&spec.Divergence, "divergence needs a second arm to compare; --aa compares the first with itself")
	}
	var asked float64
	if given := spec.Request[temperature]; given != nil && (json.Unmarshal(given, &asked) != nil || asked != 0) {
		l.Fault(&spec.Request, "a divergence lane needs temperature 0, or equal servers would differ by chance")
	}
	lane.RequestJson = spec.Request.over(object{temperature: json.RawMessage("0")}).json()
	if !l.Given(&spec.PrimaryMetric) {
		lane.PrimaryMetric = metric.KL.Name
	}
	if requests := spec.Requests.total; requests > 0 && requests < metric.DivergenceRequests {
		l.warn("lane %s: a few tokens make most of kl, so its interval needs %d requests or more, and the lane has %d",
			spec.Name, metric.DivergenceRequests, requests)
	}
}

// checkGivesTokens refuses to compare tokens on an API whose streams hold only text.
func (l *loader) checkGivesTokens(spec *laneSpec, lane *pb.Lane) {
	if lane.Endpoint != pb.Endpoint_ENDPOINT_MESSAGES && lane.Endpoint != pb.Endpoint_ENDPOINT_RESPONSES {
		return
	}
	if spec.Divergence {
		l.Fault(&spec.Endpoint, "divergence needs logprobs, which are not read from endpoint: %s; use chat here",
			spec.Endpoint)
	}
	if spec.TokenIDs {
		l.Fault(&spec.TokenIDs, "endpoint: %s gives no token ids; compare the text with equal: output, or use chat",
			spec.Endpoint)
	}
}

// lanesMeant keeps a gate that names no lane to the timed lanes, or to those for divergence, as its metric needs.
// Where that leaves none, it returns all, so that the gate gets its fault.
func lanesMeant(lanes []*pb.Lane, metricName string) []*pb.Lane {
	m := metric.Find(metricName)
	if m == nil {
		m = metric.E2E
	}
	meant := slices.DeleteFunc(slices.Clone(lanes), func(lane *pb.Lane) bool { return !m.YieldedBy(lane.Divergence) })
	if len(meant) == 0 {
		return lanes
	}
	return meant
}

func (l *loader) checkKindOfLane(name *string, m *metric.Metric, lane *pb.Lane) {
	switch {
	case m.YieldedBy(lane.Divergence):
	case lane.Divergence:
		l.Fault(name, "lane %s measures divergence and is untimed, so it has no %s", lane.Name, m.Name)
	default:
		l.Fault(name, "%s needs divergence: true, and lane %s lacks it", m.Name, lane.Name)
	}
}

func (l *loader) checkDivergenceGate(spec *gateSpec, m *metric.Metric) {
	if m.Scope == metric.PerBlock && l.Given(&spec.Stat) && spec.Stat != metric.Mean {
		l.Fault(&spec.Stat, "%s has only a mean", m.Name)
	}
	if m != metric.KL {
		return
	}
	l.forbid("kl is already a difference from the baseline; give its max, such as 0.002",
		&spec.MaxRegression, &spec.Min)
	if l.Given(&spec.Max) && spec.Max.value <= 0 {
		l.Fault(&spec.Max, "equal servers differ by rounding, so the max of kl must be above 0; try 0.002")
	}
}

// dropDivergenceOfLoneArm spares an arm that was chosen alone the lanes in which it has nothing to diverge from.
func (l *loader) dropDivergenceOfLoneArm(selection *pb.Selection) {
	if len(l.schedule.Arms) != 1 || selection.Smoke || selection.Study != "" || l.options.ListOnly {
		return
	}
	timed := map[string]bool{}
	for _, lane := range l.schedule.Lanes {
		if !lane.Divergence {
			timed[lane.Name] = true
		}
	}
	switch len(timed) {
	case len(l.schedule.Lanes):
	case 0:
		l.FaultInFile("divergence needs a second arm to compare; choose one more, or add --aa")
	default:
		l.warn("the divergence lanes are left out, since one arm has nothing to be compared with")
		l.keepLanes(timed)
	}
}
