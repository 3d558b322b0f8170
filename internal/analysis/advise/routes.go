package advise

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/orchestrator/orchestrator/internal/analysis/judge"
	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// worthwhile is the most that a changed plan may cost, as a share of the plan without that change. Otherwise the
	// advice would come to rolling the dice again.
	worthwhile = 0.8
	// leastNewRepeats gives an interval that says something.
	leastNewRepeats = 2
	// mostFixedRepeats is as far as interim analyses spend more error than the blocks that they save are worth.
	mostFixedRepeats = 4
)

// planner forecasts new experiments from an inconclusive one.
type planner struct {
	*judge.Judgement
	// forecasts is of the trials that have a part in the verdict.
	forecasts map[*judge.Trial]forecast
	// lengthened holds the lanes of the plan in which measuring for longer could help, by name.
	lengthened map[string]*tally.Lane
	// repeatMinutes is what a repeat took, and lengthenedMinutes the part of it in those lanes' measured phases.
	repeatMinutes, lengthenedMinutes float64
}

// Routes lists the ways to a decision, cheapest first.
func Routes(j *judge.Judgement, snapshot *pb.Snapshot, d *document.Document) []document.Route {
	repeatMinutes := minutesPerBlock(snapshot) * float64(experiment.BlocksPerRepeat(j.Schedule))
	isStep := snapshot.Experiment.Study != ""
	if !d.Finished() || d.Verdict != document.Inconclusive || isStep || math.IsNaN(repeatMinutes) {
		return nil
	}
	p := newPlanner(j, repeatMinutes)
	routes := p.changedPlans()
	if extend := d.Extend; extend != nil && extend.Likely {
		routes = append(routes, p.extending(extend))
	}
	for i := range routes {
		routes[i].GPUs = agentGPUs(j.Collector)
		p.creditRequests(routes[i])
	}
	slices.SortStableFunc(routes, func(a, b document.Route) int { return cmp.Compare(a.Minutes, b.Minutes) })
	return routes
}

func newPlanner(j *judge.Judgement, repeatMinutes float64) *planner {
	p := &planner{
		Judgement: j, repeatMinutes: repeatMinutes,
		forecasts: map[*judge.Trial]forecast{}, lengthened: map[string]*tally.Lane{},
	}
	for _, candidate := range j.Candidates() {
		for _, t := range j.DecidingTrials(candidate) {
			noise := noiseModelOf(subjectOf(t))
			p.forecasts[t] = noise.forecast()
			if t.WantsBlocks && noise.isSplit() {
				p.lengthened[nameInPlan(t.Lane)] = t.Lane
			}
		}
	}
	for _, lane := range j.Lanes {
		if p.lengthened[nameInPlan(lane)] != nil {
			p.lengthenedMinutes += measuredSeconds(lane) / 60 / float64(j.Repeats())
		}
	}
	return p
}

// nameInPlan leaves out the segments that a lane's sweep, caches and levels add.
func nameInPlan(l *tally.Lane) string {
	name, _, _ := strings.Cut(l.Name, "/")
	return name
}

func measuredSeconds(l *tally.Lane) float64 {
	var microseconds int64
	for _, run := range l.Runs {
		for phase := range run.MeasuredPhases() {
			switch {
			case phase.End != nil && phase.End.WallUs != nil:
				microseconds += *phase.End.WallUs
			case l.ReplayOf == "":
				// It ran among its replay's requests, and stands for both.
				microseconds += phase.Whole.LastUs
			}
		}
	}
	if l.Alongside != "" {
		// Their times overlap.
		microseconds /= int64(len(experiment.WithCompanions(l.Collector.Schedule.Lanes, l.Lane)))
	}
	return float64(microseconds) / 1e6
}

// agentGPUs is how many a block keeps from other work.
func agentGPUs(c *tally.Collector) int {
	gpus := int(c.Schedule.Placement.GetGpus())
	for _, l := range c.Launches {
		gpus = max(gpus, len(l.Record.GetHost().GetGpus()))
	}
	return gpus
}

func (p *planner) extending(extend *document.Extend) document.Route {
	likely := 1
	for !decidedAfter(p.Judgement, likely, noMargin) {
		likely++
	}
	return document.Route{
		Way: document.MoreBlocks, Blocks: extend.Blocks, HalfWidth: document.Null,
		Minutes: float64(likely) * p.repeatMinutes, MaxMinutes: float64(extend.Minutes),
	}
}

// changedPlans gives the cheapest of each kind that is worth its change, even with bad luck.
func (p *planner) changedPlans() (routes []document.Route) {
	asItIs := design{longer: 1, together: p.Schedule.Together}
	toBeat := p.route(asItIs).MaxMinutes
	if longer := p.cheapest(asItIs.together); longer.MaxMinutes < worthwhile*toBeat {
		routes = append(routes, longer)
		toBeat = longer.MaxMinutes
	}
	if !p.mayLaunchTogether() {
		return routes
	}
	if together := p.cheapest(true); together.MaxMinutes < worthwhile*toBeat {
		routes = append(routes, together)
	}
	return routes
}

func (p *planner) mayLaunchTogether() bool {
	needsGPUFigures := func(lane *tally.Lane) bool { return lane.Asks(metric.JoulesPerToken) }
	return !p.Schedule.Together && len(p.Schedule.Arms) > 1 && !experiment.SetupsDiffer(p.Schedule.Arms) &&
		!slices.ContainsFunc(p.Lanes, needsGPUFigures)
}

func (p *planner) cheapest(together bool) document.Route {
	best := p.route(design{longer: 1, together: together})
	for longer := 2; p.mayLengthen(longer); longer *= 2 {
		// The further a forecast reaches beyond what was measured, the more it has to save.
		if route := p.route(design{longer: longer, together: together}); route.MaxMinutes < 0.95*best.MaxMinutes {
			best = route
		}
	}
	return best
}

func (p *planner) mayLengthen(longer int) bool {
	for _, lane := range p.lengthened {
		if longer*iterationsOf(lane) > experiment.MaxIterations {
			return false
		}
	}
	return len(p.lengthened) > 0
}

// scenario is a new experiment at one of its interim analyses.
type scenario struct {
	design
	repeats, maxRepeats int
	// cautious allows for launch noise that few pairs cannot rule out, and unlucky for a sample that falls badly.
	cautious, unlucky bool
}

// route sizes a new experiment. Its minutes are infinite where no number of blocks would do.
func (p *planner) route(d design) document.Route {
	most, found := p.repeatsToDecide(d)
	if !found {
		return document.Route{MaxMinutes: math.Inf(1)}
	}
	likely := scenario{design: d, repeats: firstAnalysis(most), maxRepeats: most}
	for likely.repeats < most && !p.decides(likely) {
		likely.repeats++
	}
	route := document.Route{Way: document.LongerPhases, MinBlocks: firstAnalysis(most), Blocks: most}
	route.HalfWidth = p.halfWidth(scenario{design: d, repeats: most, maxRepeats: most, cautious: true})
	minutes := p.repeatMinutes + float64(d.longer-1)*p.lengthenedMinutes
	if d.together && !p.Schedule.Together {
		route.Way = document.LaunchTogether
		minutes -= p.minutesSavedByStartingAtOnce()
	}
	route.Minutes = float64(likely.repeats) * minutes
	route.MaxMinutes = float64(most) * minutes
	if d.longer > 1 {
		route.Iterations = map[string]int{}
		for name, lane := range p.lengthened {
			route.Iterations[name] = d.longer * iterationsOf(lane)
		}
	}
	return route
}

func (p *planner) repeatsToDecide(d design) (repeats int, found bool) {
	suffice := func(repeats int) bool {
		return p.decides(scenario{design: d, repeats: repeats, maxRepeats: repeats, cautious: true, unlucky: true})
	}
	for repeats = leastNewRepeats; repeats <= mostFixedRepeats; repeats++ {
		if suffice(repeats) {
			return repeats, true
		}
	}
	most := min(maxMoreRepeats, experiment.MaxBlocks/experiment.BlocksPerRepeat(p.Schedule))
	repeats = sort.Search(most+1, func(repeats int) bool { return repeats > mostFixedRepeats && suffice(repeats) })
	return repeats, repeats <= most
}

// firstAnalysis lets a long experiment stop early, so that its allowance for bad luck costs nothing without it.
func firstAnalysis(repeats int) int {
	if repeats > mostFixedRepeats {
		return leastNewRepeats
	}
	return repeats
}

// minutesSavedByStartingAtOnce is for a repeat, in each half of whose blocks only the slowest start would count.
func (p *planner) minutesSavedByStartingAtOnce() float64 {
	if !experiment.FitSideBySide(p.Schedule.Arms, int(p.Schedule.Placement.GetGpus())) {
		return 0
	}
	totalsUs := make([]int64, len(p.Schedule.Arms))
	var allUs int64
	for _, l := range p.Launches {
		if !experiment.IsDiscarded(l.Name) {
			totalsUs[l.Arm] += l.Ready.GetStartupUs()
			allUs += l.Ready.GetStartupUs()
		}
	}
	return float64(allUs-slices.Max(totalsUs)) / 60e6 / float64(p.Repeats())
}

func (p *planner) decides(o scenario) bool {
	return p.DecidesEveryCandidate(func(t *judge.Trial) document.Verdict { return t.VerdictWithin(p.bounds(t, o)) })
}

// bounds are those that a gate would have.
func (p *planner) bounds(t *judge.Trial, o scenario) stats.Range {
	if p.lengthened[nameInPlan(t.Lane)] == nil {
		o.longer = 1
	}
	looser := stats.Alpha(1+o.maxRepeats-firstAnalysis(o.maxRepeats)) / p.Alpha
	alphas := stats.Alphas{Low: looser * t.Alphas.Low, High: looser * t.Alphas.High}
	count := len(t.Estimate.Values) * o.repeats / p.Repeats()
	f := p.forecasts[t]
	variance := f.likelyLaunch + f.besidesLaunches(o.design)
	if o.cautious {
		variance = f.possibleLaunch + f.besidesLaunches(o.design)
	}
	if o.unlucky {
		variance = withMargin(variance, alphas, count, missProbability)
	}
	return offTheLimit(t).Forecast(alphas, count, variance, float64(o.longer))
}

// offTheLimit moves an estimate that is on its limit by chance. The truth is then as likely as not to be two thirds of
// a standard error away, and a forecast that took the estimate at its word would call every plan hopeless.
func offTheLimit(t *judge.Trial) stats.Estimate {
	const medianError = 0.67
	e := t.Estimate.Estimate
	distance := stats.Mean(e.Values) - e.Unshown(t.Limit.Value)
	shift := medianError*math.Sqrt(stats.Variance(e.Values)/float64(len(e.Values))) - math.Abs(distance)
	if !(shift > 0) || e.Floor != nil {
		return e
	}
	e.Values = []float64{stats.Mean(e.Values) + math.Copysign(shift, distance)}
	return e
}

// halfWidth is that of the widest interval among the gates that are undecided now.
func (p *planner) halfWidth(o scenario) document.Number {
	widest := 0.0
	for t := range p.forecasts {
		if t.WantsBlocks {
			bounds := p.bounds(t, o)
			widest = max(widest, t.Estimate.InPercent((bounds.High-bounds.Low)/2))
		}
	}
	return document.Number(widest)
}

// creditRequests keeps a gate from saying that more requests would not help, where they are worth their time.
func (p *planner) creditRequests(route document.Route) {
	for t := range p.forecasts {
		if _, longer := route.Iterations[nameInPlan(t.Lane)]; longer && t.WantsBlocks {
			t.Result.MoreRequestsHelp = true
		}
	}
}
