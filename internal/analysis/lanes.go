package analysis

import (
	"cmp"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/analysis/advise"
	"github.com/orchestrator/orchestrator/internal/analysis/estimate"
	"github.com/orchestrator/orchestrator/internal/analysis/judge"
	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

// allMetrics lists the built-in metrics that apply to the lane, then its scores and imported fields.
func allMetrics(l *tally.Lane) []*metric.Metric {
	builtIn := slices.DeleteFunc(slices.Clone(metric.All), func(m *metric.Metric) bool {
		if !m.YieldedBy(l.Divergence) {
			return true
		}
		return m.NeedsSLO && l.Slo == nil || m == metric.SessionE2E && !l.MultiTurn && !l.Asks(m)
	})
	isBuiltIn := func(m *metric.Metric) bool { return slices.Contains(metric.All, m) }
	own := slices.DeleteFunc(slices.Clone(l.Metrics), isBuiltIn)
	slices.SortFunc(own, func(a, b *metric.Metric) int { return cmp.Compare(a.Name, b.Name) })
	return append(builtIn, own...)
}

func describeLane(j *judge.Judgement, lane *tally.Lane) *document.Lane {
	d := outlineLane(lane)
	d.Issues = j.IssuesOf(lane)
	d.Valid = len(d.Issues) == 0
	d.Flips = flipsIn(lane)
	for _, run := range lane.Runs {
		d.Incarnations = append(d.Incarnations, describeRun(run))
	}
	for _, p := range lane.Pairs {
		d.Pairs = append(d.Pairs, describePair(p, j.HasProblems(lane, p.B.Launch.Arm)))
	}
	for arm := range uint32(len(j.Schedule.Arms)) {
		described := describeArm(lane, arm)
		described.Doubts = ownConfounders(j, lane, arm, described)
		described.Timeline = lane.TimelineOf(arm)
		d.Arms[experiment.Letter(arm)] = described
		if arm > 0 && len(lane.Pairs) > 0 {
			addEffects(j, d, lane.Comparison(arm))
		}
	}
	if lane.Frontier != nil {
		d.Frontier = rankAtSpeed(j, lane)
	}
	return d
}

// ownConfounders marks those of an arm's means that are biased, with no other arm to go by.
func ownConfounders(j *judge.Judgement, lane *tally.Lane, arm uint32, d *document.LaneArm) map[string]*document.Doubt {
	var confounders map[string]*document.Doubt
	for _, m := range allMetrics(lane) {
		if !d.Metrics[m.Name].Stat(metric.Mean).Known() {
			continue
		}
		if confounder := j.ConfounderOfMean(lane, arm, m); confounder != nil {
			if confounders == nil {
				confounders = map[string]*document.Doubt{}
			}
			confounders[m.Name] = confounder
		}
	}
	return confounders
}

func outlineLane(l *tally.Lane) *document.Lane {
	d := &document.Lane{
		PrimaryMetric: l.PrimaryMetric, Family: l.Family, Concurrency: l.Concurrency, Rate: l.Rate,
		Search: l.Searched(), MultiTurn: l.MultiTurn,
		Cache:  strings.ToLower(strings.TrimPrefix(l.Cache.String(), "CACHE_")),
		Issues: []string{}, Errors: l.RowErrors(), Arms: map[string]*document.LaneArm{},
		Incarnations: []*document.Incarnation{}, Pairs: []*document.Pair{}, Effects: []*document.Effect{},
		Noise: []*document.Noise{}, ByAgent: []*document.GroupEffect{}, ByGPUModel: []*document.GroupEffect{},
	}
	d.Divergence = l.Divergence
	if l.Slo != nil && l.Frontier == nil {
		d.SLO = &document.SLO{Limits: l.Slo.Limits, Attainment: l.Slo.Attainment}
	}
	d.Alongside = experiment.Alongside(l.Collector.Schedule.Lanes, l.Lane)
	if l.EqualOutput {
		d.Equal = append(d.Equal, "output")
	}
	if l.EqualWork {
		d.Equal = append(d.Equal, "work")
	}
	return d
}

func addEffects(j *judge.Judgement, d *document.Lane, c tally.Comparison) {
	effects := effectsOf(c)
	d.Effects = append(d.Effects, effects...)
	if j.HasProblems(c.Lane, c.Arm) || slices.Contains(j.DroppedArms, c.Arm) {
		// The cases that survive are no fair sample.
		for _, effect := range effects {
			effect.Interval = document.Unknown(effect.Unit)
		}
		return
	}
	for _, effect := range effects {
		effect.Change = j.Change(c, effect.Metric, effect.Stat)
		effect.Doubt = j.ConfounderOfEffect(c, metric.Find(effect.Metric), effect.Stat)
	}
	primary := metric.Find(c.Lane.PrimaryMetric)
	d.Noise = append(d.Noise, advise.Noise(c, primary))
	agentName := func(l *tally.Launch) string { return l.Attempt.AgentName }
	d.ByAgent = append(d.ByAgent, estimate.GroupEffects(c, primary, agentName)...)
	gpuModel := func(l *tally.Launch) string { return l.Attempt.AgentLabels[experiment.GPUModelLabel] }
	for _, effect := range estimate.GroupEffects(c, primary, gpuModel) {
		// GPU models are expected to differ.
		effect.Odd = false
		d.ByGPUModel = append(d.ByGPUModel, effect)
	}
}

// effectsOf covers the primary metric first, then what is gated, then the mean of every other metric that is known.
func effectsOf(c tally.Comparison) (effects []*document.Effect) {
	wanted := []tally.FigureKey{{Metric: c.Lane.PrimaryMetric, Stat: metric.Mean}}
	for _, gate := range c.Lane.Gates() {
		wanted = append(wanted, tally.FigureKey{Metric: gate.Metric, Stat: gate.Stat})
	}
	judged := len(wanted)
	for _, m := range allMetrics(c.Lane) {
		compares := m.Better != metric.Neither && (c.Lane.Search == nil || m.ComparesAtCapacity())
		if compares || m == metric.CompletionTokens {
			wanted = append(wanted, tally.FigureKey{Metric: m.Name, Stat: metric.Mean})
		}
	}
	for i, key := range wanted {
		if slices.Index(wanted, key) < i {
			continue
		}
		m := metric.Find(key.Metric)
		effect := estimate.Effect(c, m, key.Stat)
		if i < judged {
			effect.Figures = figuresByPair(c, m, key.Stat)
		}
		if effect.Pairs > 0 || c.Lane.Asks(m) {
			effects = append(effects, effect)
		}
	}
	return effects
}

func figuresByPair(c tally.Comparison, m *metric.Metric, stat string) (figures []document.PairFigures) {
	for _, f := range estimate.Change(c.Pairs, m, stat).Figures {
		figures = append(figures, document.PairFigures{Baseline: document.Number(f.A), Candidate: document.Number(f.B)})
	}
	return figures
}

func describePair(p *tally.Pair, invalid bool) *document.Pair {
	reason := p.Inequality.Message
	failed := tally.Unexcused(p.A.Measured) + tally.Unexcused(p.B.Measured)
	incomplete := p.A.Unaccounted+p.B.Unaccounted != "" || failed > 0
	if reason == "" && incomplete && invalid {
		reason = "measured rows failed or are missing"
	}
	if reason == "" {
		p.PercentDelta, reason = p.Deltas(metric.Find(p.Lane.PrimaryMetric))
	}
	if reason != "" {
		p.DeltaReason = &reason
	}
	return &p.Pair
}

func describeRun(r *tally.Run) *document.Incarnation {
	l := r.Launch
	launch := &document.Incarnation{
		Incarnation: l.Name, Arm: experiment.Letter(l.Arm), Agent: l.Attempt.AgentName, Block: l.Block.Number,
		Launched: moment(l.Record.GetUnixUs()), Issues: r.Issues, Measured: r.Measured, Metrics: document.Metrics{},
	}
	for _, m := range allMetrics(r.Lane) {
		launch.Metrics[m.Name] = r.Summary(m)
	}
	for i := range r.Phases {
		launch.Phases = append(launch.Phases, r.Phases[i].Describe())
	}
	if r.Search != nil {
		r.Search.Describe(launch)
	}
	return launch
}
