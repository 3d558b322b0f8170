package analysis

import (
	"cmp"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// allMetrics lists the built-in metrics that apply to the lane, then its scores and imported fields.
func (l *laneData) allMetrics() []*metric.Metric {
	builtIn := slices.DeleteFunc(slices.Clone(metric.All), func(m *metric.Metric) bool {
		if !m.YieldedBy(l.Divergence) {
			return true
		}
		return m.NeedsSLO && l.Slo == nil || m == metric.SessionE2E && !l.multiTurn && !l.asks(m)
	})
	isBuiltIn := func(m *metric.Metric) bool { return slices.Contains(metric.All, m) }
	own := slices.DeleteFunc(slices.Clone(l.metrics), isBuiltIn)
	slices.SortFunc(own, func(a, b *metric.Metric) int { return cmp.Compare(a.Name, b.Name) })
	return append(builtIn, own...)
}

func (j *judgement) describeLane(lane *laneData) *document.Lane {
	d := lane.outline()
	for _, problem := range j.laneProblems[lane] {
		d.Issues = append(d.Issues, problem.Message)
	}
	d.Valid = len(d.Issues) == 0
	d.Flips = lane.flips()
	for _, run := range lane.runs {
		d.Incarnations = append(d.Incarnations, run.document())
	}
	for _, p := range lane.pairs {
		d.Pairs = append(d.Pairs, p.document(j.hasProblems(lane, p.b.launch.Arm)))
	}
	for arm := range uint32(len(j.schedule.Arms)) {
		described := lane.describeArm(arm)
		described.Doubts = j.ownDoubts(lane, arm, described)
		d.Arms[experiment.Letter(arm)] = described
		if arm > 0 && len(lane.pairs) > 0 {
			j.addEffects(d, lane.comparison(arm))
		}
	}
	return d
}

func (j *judgement) hasProblems(lane *laneData, candidate uint32) bool {
	return slices.ContainsFunc(j.laneProblems[lane], func(problem found) bool { return problem.concerns(candidate) })
}

func (l *laneData) outline() *document.Lane {
	d := &document.Lane{
		PrimaryMetric: l.PrimaryMetric, Family: l.Family, Concurrency: l.Concurrency, Rate: l.Rate,
		Search: l.searched(),
		Cache:  strings.ToLower(strings.TrimPrefix(l.Cache.String(), "CACHE_")),
		Issues: []string{}, Errors: l.rowErrors(), Arms: map[string]*document.LaneArm{},
		Incarnations: []*document.Incarnation{}, Pairs: []*document.Pair{}, Effects: []*document.Effect{},
		Noise: []*document.Noise{}, ByAgent: []*document.GroupEffect{}, ByGPUModel: []*document.GroupEffect{},
	}
	d.Divergence = l.Divergence
	if l.EqualOutput {
		d.Equal = append(d.Equal, "output")
	}
	if l.EqualWork {
		d.Equal = append(d.Equal, "work")
	}
	return d
}

func (j *judgement) addEffects(d *document.Lane, c comparison) {
	effects := c.effects()
	d.Effects = append(d.Effects, effects...)
	if j.hasProblems(c.lane, c.arm) || slices.Contains(j.droppedArms, c.arm) {
		// The cases that survive are no fair sample.
		for _, effect := range effects {
			effect.Interval = document.Unknown(effect.Unit)
		}
		return
	}
	effects[0].Change = j.change(c)
	for _, effect := range effects {
		effect.Doubt = j.doubtOn(c, metric.Find(effect.Metric), effect.Stat)
	}
	primary := metric.Find(c.lane.PrimaryMetric)
	d.Noise = append(d.Noise, c.noise(primary))
	d.ByAgent = append(d.ByAgent, c.groupEffects(primary, func(l *launch) string { return l.attempt.AgentName })...)
	gpuModel := func(l *launch) string { return l.attempt.AgentLabels[experiment.GPUModelLabel] }
	for _, effect := range c.groupEffects(primary, gpuModel) {
		// GPU models are expected to differ.
		effect.Odd = false
		d.ByGPUModel = append(d.ByGPUModel, effect)
	}
}

// effects covers the primary metric first, then what is gated, then the mean of every other metric that is known.
func (c comparison) effects() (effects []*document.Effect) {
	wanted := []figureKey{{metric: c.lane.PrimaryMetric, stat: metric.Mean}}
	for _, gate := range c.lane.gates() {
		wanted = append(wanted, figureKey{metric: gate.Metric, stat: gate.Stat})
	}
	judged := len(wanted)
	for _, m := range c.lane.allMetrics() {
		compares := m.Better != metric.Neither && (c.lane.Search == nil || m.ComparesAtCapacity())
		if compares || m == metric.CompletionTokens {
			wanted = append(wanted, figureKey{metric: m.Name, stat: metric.Mean})
		}
	}
	for i, key := range wanted {
		if slices.Index(wanted, key) < i {
			continue
		}
		m := metric.Find(key.metric)
		effect := c.effect(m, key.stat)
		if i < judged {
			effect.Figures = c.pairFigures(m, key.stat)
		}
		if effect.Pairs > 0 || c.lane.asks(m) {
			effects = append(effects, effect)
		}
	}
	return effects
}

func (c comparison) pairFigures(m *metric.Metric, stat string) (figures []document.PairFigures) {
	for _, f := range estimateChange(c.pairs, m, stat).figures {
		figures = append(figures, document.PairFigures{Baseline: document.Number(f.a), Candidate: document.Number(f.b)})
	}
	return figures
}

func (c comparison) effect(m *metric.Metric, stat string) *document.Effect {
	e := estimateChange(c.pairs, m, stat)
	oneSided, level := c.lane.collector.intervalError()
	return &document.Effect{
		Candidate: experiment.Letter(c.arm), Metric: m.Name, Stat: stat, Better: string(m.Better), Pairs: len(e.Values),
		Interval: e.interval(e.Bounds(stats.BothSides(oneSided))), Level: level,
		Baseline: document.Number(e.means.a), Value: document.Number(e.means.b),
	}
}

func (p *pair) document(invalid bool) *document.Pair {
	reason := p.inequality.message
	incomplete := p.a.unaccounted+p.b.unaccounted != "" || unexcused(p.a.measured)+unexcused(p.b.measured) > 0
	if reason == "" && incomplete && invalid {
		reason = "measured rows failed or are missing"
	}
	if reason == "" {
		p.PercentDelta, reason = p.percentDelta(metric.Find(p.lane.PrimaryMetric))
	}
	if reason != "" {
		p.DeltaReason = &reason
	}
	return &p.Pair
}

func (r *laneRun) document() *document.Incarnation {
	l := r.launch
	incarnation := &document.Incarnation{
		Incarnation: l.Name, Arm: experiment.Letter(l.Arm), Agent: l.attempt.AgentName, Block: l.block.Number,
		Launched: moment(l.record.GetUnixUs()), Issues: r.issues, Measured: r.measured, Metrics: document.Metrics{},
	}
	for _, m := range r.lane.allMetrics() {
		incarnation.Metrics[m.Name] = r.summary(m)
	}
	for i := range r.phases {
		incarnation.Phases = append(incarnation.Phases, r.phases[i].document())
	}
	if r.search != nil {
		r.search.describe(incarnation)
	}
	return incarnation
}

func (p *phaseData) document() *document.Phase {
	d := &document.Phase{
		Phase: p.Name, Counts: p.counts, Workload: p.start.GetWorkloadVersion(),
		WorkloadSHA256: p.start.GetWorkloadSha256(), GPUs: []document.GPUUsage{},
		Seconds: document.Null, PeakInFlight: document.Null, MeanInFlight: document.Null, SendRate: document.Null,
		ClientCPUShare: document.Null,
	}
	if p.end.GetPeakInFlight() == 0 {
		return d
	}
	wallUs := document.Optional(p.end.WallUs)
	d.Seconds = wallUs / 1e6
	d.PeakInFlight = document.Number(p.end.PeakInFlight)
	d.MeanInFlight = document.Number(p.whole.busyUs) / wallUs
	d.SendRate = document.Number(p.whole.rows-1) / (document.Number(p.whole.lastSendUs-p.whole.firstUs) / 1e6)
	d.ClientCPUShare = document.Optional(p.end.ClientCpuShare)
	d.Server = p.end.Counters.GetRoles()
	d.Counters = p.end.Counters.GetChanges()
	for _, usage := range p.end.Gpus {
		d.GPUs = append(d.GPUs, describeGPU(usage))
	}
	return d
}

func describeGPU(g *pb.GpuUsage) document.GPUUsage {
	usage := document.GPUUsage{
		UUID: g.Uuid, Samples: g.Samples,
		MeanSMClock:     document.Optional(g.MeanSmClockMhz),
		MinSMClock:      document.Optional(g.MinSmClockMhz),
		MeanMemoryClock: document.Optional(g.MeanMemoryClockMhz),
		MaxTemperature:  document.Optional(g.MaxTemperatureC),
		MeanPower:       document.Optional(g.MeanPowerW),
		PowerLimit:      document.Optional(g.PowerLimitW),
		MaxMemory:       document.Optional(g.MaxMemoryMib),
		MeanUtilization: document.Optional(g.MeanUtilizationPercent),
	}
	if g.ThrottleKnown {
		usage.ThrottleReasons = append([]string{}, g.ThrottleReasons...)
	}
	return usage
}
