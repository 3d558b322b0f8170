package analysis

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/metric"
)

const (
	// oddAlpha is the one-sided chance of flagging, among ordinary agents or launches, any as odd.
	oddAlpha = 0.005
	// oddMinimum is the least difference in logarithms that is worth a flag.
	oddMinimum = 0.03
)

// splitNoise divides the variance of the pairs' log ratios into what the requests explain, and the rest.
func splitNoise(pairs []*pair, m *metric.Metric, stat string, e estimate) (launch, request, launchShare float64) {
	var ofPair, ofRequest sample
	for _, p := range pairs {
		f := p.figuresOf(m, stat)
		ofPair.add(f.requestVariance, metric.Null)
		ofRequest.add(f.perRequest, metric.Null)
	}
	total, explained := variance(e.values), mean(ofPair.values)
	if !e.logs {
		return metric.Null, metric.Null, metric.Null
	} else if math.IsNaN(explained) {
		// A figure of a whole phase has no requests to tell apart from its launch.
		return 100 * math.Sqrt(total/2), metric.Null, metric.Null
	}
	unexplained := max(0, total-explained)
	return 100 * math.Sqrt(unexplained/2), 100 * math.Sqrt(mean(ofRequest.values)), unexplained / (unexplained + explained)
}

func (l *laneData) noise(arm uint32, m *metric.Metric) *Noise {
	pairs, oneSided := l.pairsOf(arm), alpha(l.c.schedule)
	e := compare(pairs, m, metric.Mean)
	launch, request, launchShare := splitNoise(pairs, m, metric.Mean, e)
	noise := &Noise{
		Candidate: Letter(arm), Metric: m.Name, Launch: Number(launch), Request: Number(request), LaunchShare: Number(launchShare),
		Drift: unknown(UnitPercent), Order: unknown(UnitPercent), Resolvable: null,
	}
	if !e.logs {
		return noise
	}
	noise.Resolvable = Number(e.shown(criticalT(oneSided, len(e.values)-1) * math.Sqrt(variance(e.values)/float64(len(e.values)))))
	drift := estimate{logs: true, scale: 100, offset: 1, unit: UnitPercent}
	order := drift
	for i := 0; i+1 < len(pairs); i++ {
		first, second := pairs[i], pairs[i+1]
		if first.b.run.block != second.b.run.block {
			continue
		}
		// In a mirrored block the arms cancel out of both sums.
		var slope, squares, later float64
		middle := float64(len(first.b.run.block.Incarnations)-1) / 2
		for _, p := range []*pair{first, second} {
			f := p.figuresOf(m, metric.Mean)
			atA, atB := float64(p.a.run.position)-middle, float64(p.b.run.position)-middle
			slope, squares = slope+atA*math.Log(f.a)+atB*math.Log(f.b), squares+atA*atA+atB*atB
			later += math.Copysign(1, atB-atA) * math.Log(f.b/f.a) / 2
		}
		mirrored := float64(first.a.run.position+second.a.run.position) == 2*middle
		if mirrored && !math.IsNaN(slope+later) {
			drift.values, order.values = append(drift.values, slope/squares), append(order.values, later)
		}
	}
	drift.percent, order.percent = drift.shown(mean(drift.values)), order.shown(mean(order.values))
	noise.Drift, noise.Order = drift.interval(0.025, 0.025), order.interval(0.025, 0.025)
	return noise
}

// groupEffects gives the effect within each group of agents, and flags a group whose effect or speed stands out.
func (l *laneData) groupEffects(arm uint32, m *metric.Metric, groupOf func(*run) string) (effects []*GroupEffect) {
	groups := map[string][]*pair{}
	for _, p := range l.pairsOf(arm) {
		if name := groupOf(p.b.run); name != "" {
			groups[name] = append(groups[name], p)
		}
	}
	ratios, speeds := map[string][]float64{}, map[string][]float64{}
	for name, pairs := range groups {
		for _, p := range pairs {
			if f := p.figuresOf(m, metric.Mean); f.a > 0 && f.b > 0 {
				ratios[name], speeds[name] = append(ratios[name], math.Log(f.b/f.a)), append(speeds[name], math.Log(f.a*f.b)/2)
			}
		}
	}
	oddRatio, oddSpeed := standOut(ratios), standOut(speeds)
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		effects = append(effects, &GroupEffect{Group: name, Effect: *l.effect(groups[name], arm, m, metric.Mean), Odd: oddRatio[name] || oddSpeed[name]})
	}
	return effects
}

// pooledSpread is the standard deviation within groups.
func pooledSpread(groups [][]float64) (spread float64, freedom int) {
	squares := 0.0
	for _, values := range groups {
		if len(values) > 1 {
			squares, freedom = squares+variance(values)*float64(len(values)-1), freedom+len(values)-1
		}
	}
	return math.Sqrt(squares / float64(freedom)), freedom
}

// standOut finds the groups whose mean is further from the median group's than the noise within groups explains.
func standOut(groups map[string][]float64) map[string]bool {
	names := slices.Sorted(maps.Keys(groups))
	var all [][]float64
	var means []float64
	for _, name := range names {
		all, means = append(all, groups[name]), append(means, mean(groups[name]))
	}
	spread, freedom := pooledSpread(all)
	odd := map[string]bool{}
	for i, name := range names {
		// With few groups, the median would be drawn towards the one under test.
		others := slices.Delete(slices.Clone(means), i, i+1)
		typical := Summarize(means).Median
		if len(names) == 2 {
			typical = Number(others[0])
		}
		limit := criticalT(oddAlpha/float64(len(names)), freedom) * spread * math.Sqrt(2/float64(len(groups[name])))
		odd[name] = math.Abs(means[i]-float64(typical)) > max(limit, oddMinimum)
	}
	return odd
}

// oddFirstLaunch returns an arm's first launch on an agent that stands out from its later ones there, and by how many
// percent.
func (l *laneData) oddFirstLaunch(m *metric.Metric) (*run, float64) {
	type place struct {
		agent string
		arm   uint32
	}
	passes := slices.SortedStableFunc(slices.Values(l.passes), func(a, b *pass) int {
		return cmp.Compare(a.run.launch.GetUnixUs(), b.run.launch.GetUnixUs())
	})
	var firsts []*pass
	var later [][]float64
	index := map[place]int{}
	for _, p := range passes {
		at, figure := place{p.run.attempt.AgentId, p.run.Arm}, p.figure(m, metric.Mean)
		if i, seen := index[at]; !seen {
			index[at], firsts, later = len(firsts), append(firsts, p), append(later, nil)
		} else if figure > 0 {
			later[i] = append(later[i], math.Log(figure))
		}
	}
	spread, freedom := pooledSpread(later)
	for i, first := range firsts {
		distance := math.Log(first.figure(m, metric.Mean)) - mean(later[i])
		limit := criticalT(oddAlpha/float64(len(firsts)), freedom) * spread * math.Sqrt(1+1/float64(len(later[i])))
		if Number(distance).Known() && math.Abs(distance) > max(limit, oddMinimum) {
			return first.run, 100 * math.Expm1(distance)
		}
	}
	return nil, 0
}
