package judge

import (
	"cmp"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis/estimate"
	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment/canary"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The losses that withhold a recommendation, and those that are a regression.
const (
	slightPercent, limitPercent = 5, 25
	slightPoints, limitPoints   = 1, 10
)

const (
	// feltStall is the shortest silence that is any loss, in seconds.
	feltStall = 0.25
	// plainAlpha is not shared among guards, for a loss that is also well past slight.
	plainAlpha = 0.025
)

// A guard is a limit that every plan has, whatever it gates. Its sizes are in percent, points of a share, or nats.
type guard struct {
	metric        *metric.Metric
	stat          string
	slight, limit float64
}

func timeGuard(m *metric.Metric) *guard {
	return &guard{metric: m, stat: metric.Mean, slight: slightPercent, limit: limitPercent}
}

func shareGuard(m *metric.Metric) *guard {
	return &guard{metric: m, stat: metric.Mean, slight: slightPoints, limit: limitPoints}
}

// primaryGuard stands for the lane's primary metric, where no other guard has that.
var primaryGuard = timeGuard(nil)

// guardResult is a guard applied to one candidate in one lane. It is judged as a gate is, but for the burden of
// proof: a gate must be shown to hold, and a guard only must not be shown to fail.
type guardResult struct {
	Trial
	guard
	question finding.Question
	// worse is set for any loss that withholds the recommendation, and pastLimit for one that regresses or is
	// undecided, whatever the plan then allows.
	worse, pastLimit bool
}

// guardFor fits a guard to a lane. It returns nil where it has no place there.
func guardFor(x *examination, g *guard) *guard {
	lane, m := x.Lane, g.metric
	switch {
	case m == metric.KL:
		// Whoever names two models knows that they differ.
		return guardIf(lane.Divergence && x.SameModel(), g)
	case m == metric.PassRate:
		return guardIf(lane.CanaryKind != canary.Open, g)
	case lane.CanaryKind != "":
		return nil
	case m == metric.Malformed:
		return g
	case lane.Divergence:
		return guardIf(m == metric.Failures, g)
	case lane.Frontier != nil && g == primaryGuard:
		return primaryGuardOf(x)
	case lane.Search != nil || m == metric.Capacity:
		// The slo or the speed holds what a user feels, and a better server ends at the heavier load.
		return guardIf(lane.Search != nil && lane.Frontier == nil && m == metric.Capacity, g)
	case m == metric.Attainment:
		return guardIf(lane.Slo != nil, g)
	case g == primaryGuard:
		return primaryGuardOf(x)
	}
	return g
}

func guardIf(applies bool, g *guard) *guard {
	if applies {
		return g
	}
	return nil
}

func primaryGuardOf(x *examination) *guard {
	m := metric.Find(x.Lane.PrimaryMetric)
	hasIt := func(r *guardResult) bool { return r.metric.Name == m.Name }
	switch {
	case slices.ContainsFunc(x.guards, hasIt):
		return nil
	case m == metric.Capacity && !IsObjective(x.Lane.Collector.Schedule, x.Lane.Lane):
		// It is one figure for all the levels, and stands on the first.
		return nil
	case m.Unit == metric.Attainment.Unit:
		return shareGuard(m)
	}
	return guardIf(m.Better != metric.Neither, timeGuard(m))
}

func (j *Judgement) applyGuard(x *examination, of *guard, question finding.Question) {
	g := guardFor(x, of)
	if g == nil || len(x.Pairs) == 0 {
		return
	}
	r := &guardResult{guard: *g, question: question}
	r.claim = x.guardedClaim(g)
	r.isGuard = true
	r.Alphas = stats.BothSides(j.Alpha)
	r.Result = &document.Gate{Verdict: document.Pass}
	e := r.Estimate
	if len(e.Values) == 0 && e.CandidateNulls == 0 || repeatsTTFT(x, r) {
		return
	}
	x.guards = append(x.guards, r)
	if !e.IsRelative() && g.metric != metric.KL {
		// Any percentage of a baseline of zero is zero.
		r.slight = 0
		r.limit = 0
	}
	j.loosen(r)
	r.Limit.Value = e.Harm(r.limit)
	r.bounds = j.boundsOf(e, j.Alpha)
	if r.Result.Reason = whyGuardSaysNothing(r); r.Result.Reason != "" {
		r.Result.Verdict = document.None
		return
	}
	j.judgeGuard(r)
}

func (x *examination) guardedClaim(g *guard) claim {
	if x.Lane.CanaryKind == "" || g.metric != metric.PassRate {
		return x.claimOn(g.metric, g.stat)
	}
	return claim{examination: x, Stat: g.stat, Estimate: estimate.Scores(x.Comparison)}
}

// repeatsTTFT holds for visible_ttft on a model that does not reason.
func repeatsTTFT(x *examination, r *guardResult) bool {
	return r.metric == metric.VisibleTTFT && slices.ContainsFunc(x.guards, func(other *guardResult) bool {
		return other.metric == metric.TTFT && slices.Equal(other.Estimate.Figures, r.Estimate.Figures) &&
			other.Estimate.OneArmNulls == r.Estimate.OneArmNulls
	})
}

// boundsOf takes a share's from its cases alone where a study has launched the arm only once.
func (j *Judgement) boundsOf(e estimate.Estimate, alpha float64) stats.Range {
	if j.screening && len(e.Values) == 1 && e.Floor != nil {
		return e.FloorBounds(alpha)
	}
	return e.Bounds(stats.BothSides(alpha))
}

// loosen lets a gate on ttft allow as much to the other figures of the wait for a first token. It does not lift their
// guards: a gate on the mean says nothing of a tail, nor of the time spent on reasoning.
func (j *Judgement) loosen(r *guardResult) {
	m := r.metric
	if m != metric.VisibleTTFT && m != metric.Stall {
		return
	}
	factor := allowedFactor(r.examination, metric.TTFT)
	if m == metric.Stall && len(estimate.Change(r.Pairs, metric.TTFT, metric.Mean).Values) == 0 {
		// A response of one document is all wait.
		factor = allowedFactor(r.examination, metric.E2E)
	}
	if m == metric.Stall && longestGap(r.Runs) > (1+r.limit/100)*r.Estimate.Means.A {
		return
	}
	if m == metric.Stall {
		r.limit = (100+r.limit)*factor - 100
		r.slight = r.limit
		return
	}
	r.limit = max(r.limit, 100*(factor-1))
	r.slight = max(r.slight, 100*(factor-1))
}

// allowedFactor is how many times the baseline's time the lane's gates let the candidate take, and at least 1.
func allowedFactor(x *examination, m *metric.Metric) float64 {
	factor := 1.0
	for _, gate := range gatesOn(x.Lane, m) {
		if bound, absolute := gate.Limit.(*pb.Gate_Max); absolute {
			factor = math.Max(factor, bound.Max/cmp.Or(estimate.Change(x.Pairs, m, gate.Stat).Means.A, math.Inf(1)))
		}
		factor = math.Max(factor, 1+gate.GetMaxRegressionPercent()/100)
	}
	if math.IsNaN(factor) {
		return 1
	}
	return factor
}

// longestGap is the mean over launches of the p99 of stall, counting only what follows the first output.
func longestGap(runs []*tally.Run) float64 {
	var ofLaunches tally.Sample
	for _, run := range runs {
		var gaps tally.Sample
		for c := range run.CompletedCases() {
			gaps.Add(float64(c.B.LongestGap), metric.Null)
		}
		ofLaunches.Add(gaps.Figure("p99"), metric.Null)
	}
	return ofLaunches.Figure(metric.Mean)
}

// gatesOn lists the lane's gates that limit a loss in a metric, and have a part in the verdict.
func gatesOn(lane *tally.Lane, m *metric.Metric) []*pb.Gate {
	gates := lane.Gates()
	if m == metric.KL && lane.CanaryKind != "" {
		// The plan has said how far the answers may diverge.
		gates = lane.Collector.Schedule.Gates
	}
	return slices.DeleteFunc(slices.Clone(gates), func(gate *pb.Gate) bool {
		_, isMin := gate.Limit.(*pb.Gate_Min)
		_, isMax := gate.Limit.(*pb.Gate_Max)
		limitsAGain := isMin && m.Better == metric.Lower || isMax && m.Better == metric.Higher
		return gate.WarnOnly || gate.Metric != m.Name || limitsAGain
	})
}

func (j *Judgement) judgeGuard(r *guardResult) {
	e := r.Estimate
	harm := e.Harm(e.Centre())
	if r.metric == metric.Stall && !(e.Means.B >= feltStall) {
		return
	}
	switch {
	case r.Limit.Decide(r.bounds) == document.Regress && !r.couldHideAPass():
		r.Result.Verdict = document.Regress
	case harm > r.limit+1e-9 && !mayBeNoise(r):
		r.Result.Verdict = document.Inconclusive
		r.WantsBlocks = true
	}
	r.pastLimit = r.Result.Verdict != document.Pass
	r.worse = r.pastLimit || j.isSlightlyWorse(r, 0)
}

// mayBeNoise excuses a share that is past its limit on too little: one question of the canary, or a fault that the
// baseline has too, and not clearly less often.
func mayBeNoise(r *guardResult) bool {
	e := r.Estimate
	if !e.Metric.Quality || !e.Metric.Share {
		return false
	}
	ofBaseline, own := e.OfBaseline, e.OfCandidate
	if e.Metric.Better == metric.Higher {
		ofBaseline.Count = ofBaseline.Of - ofBaseline.Count
		own.Count = own.Of - own.Count
	}
	if r.Lane.CanaryKind != "" && own.Count-ofBaseline.Count < 1.5 {
		return true
	}
	ofBaseline.Count = math.Round(ofBaseline.Count)
	own.Count = math.Round(own.Count)
	return ofBaseline.Count > 0 && stats.FisherP(ofBaseline, own) > 2*plainAlpha
}

// isSlightlyWorse takes a loss that is surely past slight, or well past it and likely so. bias is allowed for.
func (j *Judgement) isSlightlyWorse(r *guardResult, bias float64) bool {
	e := r.Estimate
	least := func(alpha float64) float64 {
		bounds := j.boundsOf(e, alpha)
		return e.HarmRange(stats.Range{Low: e.Worsened(bounds.Low, bias), High: e.Worsened(bounds.High, bias)}).Low
	}
	harm, slight := e.Harm(e.Worsened(e.Centre(), bias)), r.slight
	switch {
	case !(harm > slight):
		return false
	case e.Metric == metric.KL:
		return least(plainAlpha) > 0
	}
	sharedAlpha := j.Alpha / float64(guardsInALane*len(j.Lanes))
	return least(sharedAlpha) > slight || harm > 2*slight && least(plainAlpha) > slight || hasBadLaunches(r)
}

// guardsInALane is about how many have a figure in most lanes.
const guardsInALane = 7

// hasBadLaunches sees a loss that comes and goes, and so widens the interval that should show it. The baseline's
// launches say what noise can do: the candidate's mean must be a whole limit beyond the worst of them, and not on
// account of one launch, which a hiccup of the host can spoil.
func hasBadLaunches(r *guardResult) bool {
	e := r.Estimate
	if e.Unit != document.UnitPercent {
		return false
	}
	worstOfBaseline := math.Inf(-1)
	for _, f := range e.Figures {
		worstOfBaseline = max(worstOfBaseline, e.Harm(f.A))
	}
	beyond := worstOfBaseline + math.Abs(worstOfBaseline)*r.limit/100
	bad := 0
	for _, f := range e.Figures {
		if e.Harm(f.B) > beyond {
			bad++
		}
	}
	return bad > 1 && e.Harm(e.Means.B) > beyond
}

// mayHideGrossLoss holds for a guard that passes on too little: it is halfway to its limit, and twice the limit is not
// ruled out. The run then goes on while it has blocks.
func (r *guardResult) mayHideGrossLoss() bool {
	e := r.Estimate
	unfelt := e.Metric == metric.Stall && !(e.Means.B >= feltStall)
	return r.Result.Verdict == document.Pass && !unfelt &&
		e.Harm(e.Centre()) > r.limit/2 && e.HarmRange(r.bounds).High > 2*r.limit
}
