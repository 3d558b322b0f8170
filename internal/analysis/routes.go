package analysis

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/metric"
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
	// mostFixedRepeats is as far as the error that early looks spend is worth more than the blocks that they save.
	mostFixedRepeats = 4
)

// planner forecasts new experiments from an inconclusive one.
type planner struct {
	*judgement
	// forecasts is of the trials that have a part in the verdict.
	forecasts map[*trial]forecast
	// lengthened holds the lanes of the plan in which measuring for longer could help, by name.
	lengthened map[string]*laneData
	// repeatMinutes is what a repeat took, and lengthenedMinutes the part of it in those lanes' measured phases.
	repeatMinutes, lengthenedMinutes float64
}

// routes lists the ways to a decision, cheapest first.
func (j *judgement) routes(snapshot *pb.Snapshot, d *document.Document) []document.Route {
	repeatMinutes := minutesPerBlock(snapshot) * float64(experiment.BlocksPerRepeat(j.schedule))
	isStep := snapshot.Experiment.Study != ""
	if !d.Finished() || d.Verdict != document.Inconclusive || isStep || math.IsNaN(repeatMinutes) {
		return nil
	}
	p := j.newPlanner(repeatMinutes)
	routes := p.changedPlans()
	if extend := d.Extend; extend != nil && extend.Likely {
		routes = append(routes, p.extending(extend))
	}
	for i := range routes {
		routes[i].GPUs = j.agentGPUs()
		p.creditRequests(routes[i])
	}
	slices.SortStableFunc(routes, func(a, b document.Route) int { return cmp.Compare(a.Minutes, b.Minutes) })
	return routes
}

func (j *judgement) newPlanner(repeatMinutes float64) *planner {
	p := &planner{
		judgement: j, repeatMinutes: repeatMinutes,
		forecasts: map[*trial]forecast{}, lengthened: map[string]*laneData{},
	}
	for _, t := range j.trials {
		if t.spec.WarnOnly {
			continue
		}
		noise := t.noiseModel()
		p.forecasts[t] = noise.forecast()
		if t.wantsBlocks && noise.isSplit() {
			p.lengthened[t.lane.nameInPlan()] = t.lane
		}
	}
	for _, lane := range j.lanes {
		if p.lengthened[lane.nameInPlan()] != nil {
			p.lengthenedMinutes += lane.measuredSeconds() / 60 / float64(j.repeats())
		}
	}
	return p
}

// nameInPlan leaves out the segments that a lane's sweep, caches and levels add.
func (l *laneData) nameInPlan() string {
	name, _, _ := strings.Cut(l.Name, "/")
	return name
}

func (l *laneData) measuredSeconds() float64 {
	var microseconds int64
	for _, run := range l.runs {
		for phase := range run.measuredPhases() {
			switch {
			case phase.end != nil && phase.end.WallUs != nil:
				microseconds += *phase.end.WallUs
			case l.ReplayOf == "":
				// It ran among its replay's requests, and stands for both.
				microseconds += phase.whole.lastUs
			}
		}
	}
	return float64(microseconds) / 1e6
}

// agentGPUs is how many a block keeps from other work.
func (c *collector) agentGPUs() int {
	gpus := int(c.schedule.Placement.GetGpus())
	for _, l := range c.launches {
		gpus = max(gpus, len(l.record.GetHost().GetGpus()))
	}
	return gpus
}

func (p *planner) extending(extend *document.Extend) document.Route {
	likely := 1
	for !p.decidedAfter(likely, noMargin) {
		likely++
	}
	return document.Route{
		Way: document.MoreBlocks, Blocks: extend.Blocks, HalfWidth: document.Null,
		Minutes: float64(likely) * p.repeatMinutes, MaxMinutes: float64(extend.Minutes),
	}
}

// changedPlans gives the cheapest of each kind that is worth its change, even with bad luck.
func (p *planner) changedPlans() (routes []document.Route) {
	asItIs := design{longer: 1, together: p.schedule.Together}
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
	needsGPUFigures := func(lane *laneData) bool { return lane.asks(metric.JoulesPerToken) }
	return !p.schedule.Together && len(p.schedule.Arms) > 1 && !experiment.SetupsDiffer(p.schedule.Arms) &&
		!slices.ContainsFunc(p.lanes, needsGPUFigures)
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
		if longer*lane.iterations() > experiment.MaxIterations {
			return false
		}
	}
	return len(p.lengthened) > 0
}

// outlook is a new experiment at one of its looks.
type outlook struct {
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
	likely := outlook{design: d, repeats: firstLook(most), maxRepeats: most}
	for likely.repeats < most && !p.decides(likely) {
		likely.repeats++
	}
	route := document.Route{Way: document.LongerPhases, MinBlocks: firstLook(most), Blocks: most}
	route.HalfWidth = p.halfWidth(outlook{design: d, repeats: most, maxRepeats: most, cautious: true})
	minutes := p.repeatMinutes + float64(d.longer-1)*p.lengthenedMinutes
	if d.together && !p.schedule.Together {
		route.Way = document.LaunchTogether
		minutes -= p.minutesSavedByStartingAtOnce()
	}
	route.Minutes = float64(likely.repeats) * minutes
	route.MaxMinutes = float64(most) * minutes
	if d.longer > 1 {
		route.Iterations = map[string]int{}
		for name, lane := range p.lengthened {
			route.Iterations[name] = d.longer * lane.iterations()
		}
	}
	return route
}

func (p *planner) repeatsToDecide(d design) (repeats int, found bool) {
	suffice := func(repeats int) bool {
		return p.decides(outlook{design: d, repeats: repeats, maxRepeats: repeats, cautious: true, unlucky: true})
	}
	for repeats = leastNewRepeats; repeats <= mostFixedRepeats; repeats++ {
		if suffice(repeats) {
			return repeats, true
		}
	}
	most := min(maxMoreRepeats, experiment.MaxBlocks/experiment.BlocksPerRepeat(p.schedule))
	repeats = sort.Search(most+1, func(repeats int) bool { return repeats > mostFixedRepeats && suffice(repeats) })
	return repeats, repeats <= most
}

// firstLook lets a long experiment stop early, so that its allowance for bad luck costs nothing without it.
func firstLook(repeats int) int {
	if repeats > mostFixedRepeats {
		return leastNewRepeats
	}
	return repeats
}

// minutesSavedByStartingAtOnce is for a repeat, in each half of whose blocks only the slowest start would count.
func (p *planner) minutesSavedByStartingAtOnce() float64 {
	if !experiment.FitSideBySide(p.schedule.Arms, int(p.schedule.Placement.GetGpus())) {
		return 0
	}
	totalsUs := make([]int64, len(p.schedule.Arms))
	var allUs int64
	for _, l := range p.launches {
		if !experiment.IsDiscarded(l.Name) {
			totalsUs[l.Arm] += l.ready.GetStartupUs()
			allUs += l.ready.GetStartupUs()
		}
	}
	return float64(allUs-slices.Max(totalsUs)) / 60e6 / float64(p.repeats())
}

func (p *planner) decides(o outlook) bool {
	return p.decidesEveryCandidate(func(t *trial) document.Verdict { return p.verdictWithin(t, p.bounds(t, o)) })
}

// bounds are those that a gate would have.
func (p *planner) bounds(t *trial, o outlook) stats.Range {
	if p.lengthened[t.lane.nameInPlan()] == nil {
		o.longer = 1
	}
	looser := stats.Alpha(1+o.maxRepeats-firstLook(o.maxRepeats)) / p.alpha
	alphas := stats.Alphas{Low: looser * t.alphas.Low, High: looser * t.alphas.High}
	count := len(t.estimate.Values) * o.repeats / p.repeats()
	f := p.forecasts[t]
	variance := f.likelyLaunch + f.besidesLaunches(o.design)
	if o.cautious {
		variance = f.possibleLaunch + f.besidesLaunches(o.design)
	}
	if o.unlucky {
		variance = withMargin(variance, alphas, count, missChance)
	}
	return t.offTheLimit().Forecast(alphas, count, variance, float64(o.longer))
}

// offTheLimit moves an estimate that is on its limit by chance. The truth is then as likely as not to be two thirds of
// a standard error away, and a forecast that took the estimate at its word would call every plan hopeless.
func (t *trial) offTheLimit() stats.Estimate {
	const medianError = 0.67
	e := t.estimate.Estimate
	distance := stats.Mean(e.Values) - e.Unshown(t.limit.threshold)
	shift := medianError*math.Sqrt(stats.Variance(e.Values)/float64(len(e.Values))) - math.Abs(distance)
	if !(shift > 0) || e.Floor != nil {
		return e
	}
	e.Values = []float64{stats.Mean(e.Values) + math.Copysign(shift, distance)}
	return e
}

// halfWidth is that of the widest interval among the gates that are undecided now.
func (p *planner) halfWidth(o outlook) document.Number {
	widest := 0.0
	for t := range p.forecasts {
		if t.wantsBlocks {
			bounds := p.bounds(t, o)
			widest = max(widest, t.estimate.inPercent((bounds.High-bounds.Low)/2))
		}
	}
	return document.Number(widest)
}

// creditRequests keeps a gate from saying that more requests would not help, where they are worth their time.
func (p *planner) creditRequests(route document.Route) {
	for t := range p.forecasts {
		if _, longer := route.Iterations[t.lane.nameInPlan()]; longer && t.wantsBlocks {
			t.MoreRequestsHelp = true
		}
	}
}
