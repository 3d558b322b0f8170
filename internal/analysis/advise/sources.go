package advise

import (
	"math"
	"math/bits"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis/estimate"
	"github.com/orchestrator/orchestrator/internal/analysis/judge"
	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
)

// noiseModel says where the variance of an estimate's values comes from. Requests are not independent of each other: a
// host that is slow for a while slows many in a row, which looks like the launch's luck unless they are read in order.
type noiseModel struct {
	// sampled is the variance of the values, and freedom its degrees of freedom.
	sampled float64
	freedom int
	// drift is over batches: as many requests as are in flight at once, and so share their fate.
	drift stats.Drift
	// batches is how many a launch has, and turn how many of them it would have in a row if launched together.
	batches, turn float64
	// requests is the variance that they give to a value, or NaN if the figure has none to tell apart from its launch.
	requests float64
	// perRequest is the variance of one request, or of one pair of them.
	perRequest float64
	// cancelsInTurns is set where taking turns would cancel the drift, and inTurns where the launches did take turns.
	cancelsInTurns, inTurns bool
}

// design is a way to run a plan.
type design struct {
	// longer multiplies the time under load.
	longer   int
	together bool
}

// variances are the parts of a value's variance.
type variances struct{ launch, host, requests float64 }

func (v variances) total() float64 { return v.launch + v.host + v.requests }

// source is empty where there is no noise, or no telling its sources apart.
func (n noiseModel) source() document.NoiseSource {
	v := n.observed()
	if !n.isSplit() || !(v.total() > 0) {
		return ""
	}
	switch max(v.launch, v.host, v.requests) {
	case v.launch:
		return document.FromLaunches
	case v.host:
		return document.FromHost
	}
	return document.FromRequests
}

func (n noiseModel) isSplit() bool { return !math.IsNaN(n.requests) }

func (n noiseModel) hostUnder(d design) float64 {
	batches := n.batches * float64(d.longer)
	if d.together && n.cancelsInTurns {
		return n.drift.SlowStep(n.turn) * n.turn / batches
	}
	return n.drift.SlowMean(batches)
}

// misfit favours a drift that accounts for the sampled variance, though not by much: launches may make up the rest.
func (n noiseModel) misfit(drift stats.Drift) float64 {
	const most = 3
	n.drift = drift
	explained := drift.White/n.batches + n.hostUnder(design{longer: 1, together: n.inTurns})
	return min(most, stats.VarianceMisfit(n.sampled, explained, n.freedom))
}

// observed splits the variance that was sampled.
func (n noiseModel) observed() variances {
	if !n.isSplit() {
		return variances{launch: n.sampled}
	}
	rest := max(0, n.sampled-n.requests)
	host := min(rest, n.hostUnder(design{longer: 1, together: n.inTurns}))
	return variances{launch: rest - host, host: host, requests: n.requests}
}

// forecast gives the variances of other designs.
type forecast struct {
	noiseModel
	// likelyLaunch is the launches' part as it was sampled, and possibleLaunch as far as few pairs leave it open.
	likelyLaunch, possibleLaunch float64
}

func (n noiseModel) forecast() forecast {
	f := forecast{noiseModel: n, likelyLaunch: n.observed().launch, possibleLaunch: n.sampled}
	if n.isSplit() {
		explained := n.requests + n.hostUnder(design{longer: 1, together: n.inTurns})
		f.possibleLaunch = stats.Unexplained(n.sampled, explained, n.freedom)
	}
	return f
}

// besidesLaunches is the variance that the host and the requests would give.
func (f forecast) besidesLaunches(d design) float64 {
	if !f.isSplit() {
		return 0
	}
	return f.hostUnder(d) + f.requests/float64(d.longer)
}

// caseSeries is the cases behind one value of an estimate, in the order in which they ran. An absolute estimate has no
// baseline.
type caseSeries struct {
	ids  []int32
	a, b []float64
}

// requestMetric is the figure of a request that a metric moves with, or nil.
func requestMetric(l *tally.Lane, e estimate.Estimate) *metric.Metric {
	m := e.Metric
	switch {
	case l.Search != nil || l.Divergence || l.CanaryKind != "":
		return nil
	case m.Scope == metric.PerRequest:
		return m
	case !e.Logs:
		return nil
	case m == metric.ITL:
		return metric.TPOT
	case m.Scope == metric.PerConversation, m.Scope == metric.PerWindow && !isOpenLoop(l):
		// A closed loop's throughput is its streams over its mean latency.
		return metric.E2E
	}
	return nil
}

func isOpenLoop(l *tally.Lane) bool {
	for _, run := range l.Runs {
		for phase := range run.MeasuredPhases() {
			if phase.Start.GetOpenLoop() {
				return true
			}
		}
	}
	return l.Rate > 0
}

func (c subject) caseSeries(m *metric.Metric) (all []caseSeries) {
	column := c.Lane.Column(m.Name)
	if c.absolute {
		for _, run := range c.Runs {
			all = append(all, seriesOfRun(run, column))
		}
	} else {
		for _, p := range c.Pairs {
			all = append(all, seriesOfPair(p, column))
		}
	}
	return slices.DeleteFunc(all, func(s caseSeries) bool { return len(s.ids) == 0 })
}

func seriesOfRun(r *tally.Run, column int) (s caseSeries) {
	for row := range r.Rows {
		if value := tally.Cell(r.Columns, column, row); !math.IsNaN(value) {
			s.ids = append(s.ids, r.Rows[row].ID)
			s.b = append(s.b, value)
		}
	}
	return s
}

func seriesOfPair(p *tally.Pair, column int) (s caseSeries) {
	for _, rows := range p.Both {
		a, b := tally.Cell(p.A.Columns, column, int(rows.A)), tally.Cell(p.B.Columns, column, int(rows.B))
		if !math.IsNaN(a + b) {
			s.ids = append(s.ids, p.A.Rows[rows.A].ID)
			s.a = append(s.a, a)
			s.b = append(s.b, b)
		}
	}
	return s
}

// terms gives what each case adds to the value. By the delta method, the logarithm of a mean varies as the mean of
// x/mean(x).
func (s caseSeries) terms(logs bool) []float64 {
	terms := make([]float64, len(s.ids))
	add := func(sign float64, values []float64) {
		mean := stats.Mean(values)
		if logs {
			sign /= mean
		}
		for i, value := range values {
			terms[i] += sign * (value - mean)
		}
	}
	add(1, s.b)
	add(-1, s.a)
	return terms
}

// residuals takes out of the terms what a case has in every launch. Each gets the same cases, so that is no noise.
func residuals(all []caseSeries, cases int, logs bool) [][]float64 {
	sums, counts := make([]float64, cases), make([]float64, cases)
	series := make([][]float64, len(all))
	for i, s := range all {
		series[i] = s.terms(logs)
		for at, id := range s.ids {
			sums[id] += series[i][at]
			counts[id]++
		}
	}
	for i, s := range all {
		kept := series[i][:0]
		for at, id := range s.ids {
			if n := counts[id]; n > 1 {
				kept = append(kept, (series[i][at]-sums[id]/n)*math.Sqrt(n/(n-1)))
			}
		}
		series[i] = kept
	}
	return series
}

func batchMeans(values []float64, size int) []float64 {
	if size == 1 {
		return values
	}
	var means []float64
	for batch := range slices.Chunk(values[:len(values)/size*size], size) {
		means = append(means, stats.Mean(batch))
	}
	return means
}

// batchSize is the most requests in flight, as long as that leaves a launch a few batches.
func (c subject) batchSize(cases float64) int {
	const leastBatches = 4
	peak := 1
	for _, run := range c.Runs {
		for phase := range run.MeasuredPhases() {
			peak = max(peak, int(phase.End.GetPeakInFlight()))
		}
	}
	return max(1, min(peak, int(cases)/leastBatches))
}

// subject is an estimate with the evidence behind it.
type subject struct {
	tally.Comparison
	stat     string
	estimate estimate.Estimate
	absolute bool
}

func subjectOf(t *judge.Trial) subject {
	return subject{Comparison: t.Comparison, stat: t.Stat, estimate: t.Estimate, absolute: t.Absolute}
}

func noiseModelOf(c subject) noiseModel {
	e := c.estimate
	n := noiseModel{
		sampled: stats.Variance(e.Values), freedom: len(e.Values) - 1, requests: metric.Null, perRequest: metric.Null,
	}
	m := requestMetric(c.Lane, e)
	if m == nil || n.freedom < 1 {
		return n
	}
	all := c.caseSeries(m)
	var cases, spread float64
	series := residuals(all, len(c.Lane.Cases), e.Logs)
	for i, s := range all {
		cases += float64(len(s.ids)) / float64(len(all))
		spread += stats.Variance(series[i]) / float64(len(all))
	}
	size := c.batchSize(cases)
	for i := range series {
		series[i] = batchMeans(series[i], size)
	}
	n.batches = cases / float64(size)
	c.describeTurns(&n)
	n.drift = stats.FitDrift(series, n.misfit)
	n.requests = n.drift.White / n.batches
	n.perRequest = n.drift.White
	if size > 1 {
		n.perRequest = spread
	}
	if isQuantile := c.stat != metric.Mean && c.stat != metric.Pooled; isQuantile && m == e.Metric && n.isSplit() {
		n.requests = quantileVariance(all, c.stat, size, e.Logs)
	}
	return n
}

func (c subject) describeTurns(n *noiseModel) {
	s := c.Lane.Collector.Schedule
	byRequest := experiment.MayAlternateRequests(s, c.Lane.Lane) && !isOpenLoop(c.Lane)
	n.turn = n.batches / float64(iterationsOf(c.Lane))
	if byRequest {
		n.turn = 1
	}
	n.inTurns = s.Together
	// What still drifts between requests that alternated is the servers' own.
	alternated := s.Together && byRequest
	n.cancelsInTurns = !c.absolute && !alternated
}

func iterationsOf(l *tally.Lane) (count int) {
	for _, phase := range l.Phases {
		if tally.IsMeasured(phase) {
			count++
		}
	}
	return count
}

// quantileVariance is what the requests give to a quantile, which rests on fewer of them than a mean does. It compares
// halves of the batches that are interleaved in three ways, and so met the same launch and host.
func quantileVariance(all []caseSeries, stat string, batchSize int, logs bool) float64 {
	var ofSplits tally.Sample
	for mask := uint(1); mask <= 3; mask++ {
		var differences tally.Sample
		for _, s := range all {
			var halves [2]caseSeries
			for at := range s.ids {
				halves[bits.OnesCount(uint(at/batchSize)&mask)%2].take(s, at)
			}
			differences.Add((halves[0].value(stat, logs)-halves[1].value(stat, logs))/2, metric.Null)
		}
		ofSplits.Add(stats.Variance(differences.Values), metric.Null)
	}
	return stats.Mean(ofSplits.Values)
}

func (s *caseSeries) take(from caseSeries, at int) {
	s.b = append(s.b, from.b[at])
	if from.a != nil {
		s.a = append(s.a, from.a[at])
	}
}

// value is the series' statistic on the scale of an estimate's values.
func (s caseSeries) value(stat string, logs bool) float64 {
	figure := func(values []float64) float64 {
		figure := (&tally.Sample{Values: values}).Figure(stat)
		if logs {
			return math.Log(figure)
		}
		return figure
	}
	if s.a == nil {
		return figure(s.b)
	}
	return figure(s.b) - figure(s.a)
}
