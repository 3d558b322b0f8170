package analysis

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/metric"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// maxBreakdown is the most categories or turns that get figures of their own.
const maxBreakdown = 64

// allMetrics lists the built-in metrics that apply to the lane, then its scores and imported fields.
func (l *laneData) allMetrics() []*metric.Metric {
	all := slices.DeleteFunc(slices.Clone(metric.All), func(m *metric.Metric) bool {
		return m.NeedsSLO && l.Slo == nil || m == metric.SessionE2E && !l.talks && !l.asked[m.Name]
	})
	own := slices.DeleteFunc(slices.Clone(l.metrics), func(m *metric.Metric) bool { return slices.Contains(metric.All, m) })
	slices.SortFunc(own, func(a, b *metric.Metric) int { return cmp.Compare(a.Name, b.Name) })
	return append(all, own...)
}

func (l *laneData) document() *Lane {
	issues, primary := l.issues(), metric.Find(l.PrimaryMetric)
	lane := &Lane{
		PrimaryMetric: l.PrimaryMetric, Valid: len(issues) == 0, Issues: issues, Family: l.Family, Concurrency: l.Concurrency, Rate: l.Rate,
		Cache: strings.ToLower(strings.TrimPrefix(l.Cache.String(), "CACHE_")), Errors: l.rowErrors(), Arms: map[string]*LaneArm{},
		Incarnations: []*Incarnation{}, Pairs: []*Pair{}, Effects: []*Effect{}, Noise: []*Noise{}, ByAgent: []*GroupEffect{}, ByGPUModel: []*GroupEffect{},
	}
	if l.EqualOutput {
		lane.Equal = append(lane.Equal, "output")
	}
	if l.EqualWork {
		lane.Equal = append(lane.Equal, "work")
	}
	for _, p := range l.passes {
		lane.Incarnations = append(lane.Incarnations, p.document())
	}
	for _, p := range l.pairs {
		lane.Pairs = append(lane.Pairs, p.document(primary, lane.Valid))
	}
	for arm := range uint32(len(l.c.schedule.Arms)) {
		if lane.Arms[Letter(arm)] = l.armDocument(arm); arm == 0 || len(l.pairs) == 0 {
			continue
		}
		lane.Effects = append(lane.Effects, l.effects(arm, lane.Valid)...)
		if lane.Valid {
			lane.Noise = append(lane.Noise, l.noise(arm, primary))
			lane.ByAgent = append(lane.ByAgent, l.groupEffects(arm, primary, func(r *run) string { return r.attempt.AgentName })...)
			lane.ByGPUModel = append(lane.ByGPUModel, l.groupEffects(arm, primary, func(r *run) string { return r.attempt.AgentLabels["gpu_model"] })...)
		}
	}
	// GPU models are expected to differ.
	for _, effect := range lane.ByGPUModel {
		effect.Odd = false
	}
	return lane
}

func (p *pair) document(primary *metric.Metric, laneIsValid bool) *Pair {
	reason := p.unequal
	if incomplete := p.a.broken || p.b.broken || p.a.measured.lost()+p.b.measured.lost() > 0; reason == "" && incomplete && !laneIsValid {
		reason = "measured rows failed or are missing"
	}
	if reason == "" {
		p.PercentDelta, reason = p.percentDelta(primary)
	}
	if reason != "" {
		p.DeltaReason = &reason
	}
	return &p.Pair
}

// effects covers the primary metric first, then what is gated, then the mean of every other metric that is known.
func (l *laneData) effects(arm uint32, valid bool) (effects []*Effect) {
	wanted := [][2]string{{l.PrimaryMetric, metric.Mean}}
	for _, gate := range l.c.schedule.Gates {
		if gate.Lane == l.Name {
			wanted = append(wanted, [2]string{gate.Metric, gate.Stat})
		}
	}
	for _, m := range l.allMetrics() {
		if m.Better != metric.Neither || m == metric.CompletionTokens {
			wanted = append(wanted, [2]string{m.Name, metric.Mean})
		}
	}
	pairs := l.pairsOf(arm)
	for i, want := range wanted {
		m := metric.Find(want[0])
		effect := l.effect(pairs, arm, m, want[1])
		if slices.Index(wanted, want) < i || effect.Pairs == 0 && !l.asked[m.Name] {
			continue
		}
		if !valid {
			// The cases that survive are no fair sample.
			effect.Interval = unknown(effect.Unit)
		} else if i == 0 {
			effect.Change = l.change(pairs, m)
		}
		effects = append(effects, effect)
	}
	return effects
}

func (l *laneData) effect(pairs []*pair, arm uint32, m *metric.Metric, stat string) *Effect {
	e, oneSided := compare(pairs, m, stat), alpha(l.c.schedule)
	return &Effect{
		Candidate: Letter(arm), Metric: m.Name, Stat: stat, Better: string(m.Better), Pairs: len(e.values),
		Interval: e.interval(oneSided, oneSided), Level: 1 - 2*oneSided, Baseline: Number(e.baseline), Value: Number(e.candidate),
	}
}

// change claims an improvement only beyond what saying less would explain.
func (l *laneData) change(pairs []*pair, m *metric.Metric) string {
	e, shared := compare(pairs, m, metric.Mean), alpha(l.c.schedule)/float64(len(l.c.lanes)*len(l.c.candidates()))
	leastGain, mostGain := e.bounds(shared, shared, len(e.values))
	if m.Better == metric.Lower {
		leastGain, mostGain = -mostGain, -leastGain
	}
	excess := 0
	for _, p := range pairs {
		excess += p.b.measured.Misses - p.a.measured.Misses
	}
	switch {
	case leastGain > flattery(m, pairs)+1e-9 && e.nulls+e.lopsided == 0 && (excess <= 0 || m.NeedsSLO):
		return Better
	case mostGain < -1e-9:
		return Worse
	}
	return ""
}

func launchTime(launch *pb.Launch) time.Time {
	if launch.GetUnixUs() == 0 {
		return time.Time{}
	}
	return time.UnixMicro(launch.UnixUs).UTC()
}

func (p *pass) document() *Incarnation {
	incarnation := &Incarnation{
		Incarnation: p.run.Name, Arm: Letter(p.run.Arm), Agent: p.run.attempt.AgentName, Block: p.run.block.Number,
		Launched: launchTime(p.run.launch), Issues: p.issues, Measured: p.measured, Metrics: Metrics{},
	}
	for _, m := range p.lane.allMetrics() {
		incarnation.Metrics[m.Name] = p.summary(m)
	}
	for i := range p.phases {
		incarnation.Phases = append(incarnation.Phases, p.phases[i].document())
	}
	return incarnation
}

func (phase *phaseData) document() *Phase {
	d := &Phase{
		Phase: phase.Name, Counts: phase.counts, Workload: phase.start.GetWorkloadVersion(), WorkloadSHA256: phase.start.GetWorkloadSha256(),
		Seconds: null, PeakInFlight: null, MeanInFlight: null, SendRate: null, ClientCPUShare: null, GPUs: []GPUUsage{},
	}
	end, whole := phase.end, phase.whole
	if end == nil || end.PeakInFlight == 0 {
		return d
	}
	d.Seconds, d.PeakInFlight, d.ClientCPUShare = Optional(end.WallUs)/1e6, Number(end.PeakInFlight), Optional(end.ClientCpuShare)
	d.MeanInFlight = Number(whole.busyUs) / Optional(end.WallUs)
	d.SendRate = Number(whole.rows-1) / (Number(whole.lastSendUs-whole.firstUs) / 1e6)
	d.Server, d.Counters = end.Counters.GetRoles(), end.Counters.GetChanges()
	for _, g := range end.Gpus {
		usage := GPUUsage{
			UUID: g.Uuid, Samples: g.Samples, MeanSMClock: Optional(g.MeanSmClockMhz), MinSMClock: Optional(g.MinSmClockMhz),
			MeanMemoryClock: Optional(g.MeanMemoryClockMhz), MaxTemperature: Optional(g.MaxTemperatureC), MeanPower: Optional(g.MeanPowerW),
			PowerLimit: Optional(g.PowerLimitW), MaxMemory: Optional(g.MaxMemoryMib), MeanUtilization: Optional(g.MeanUtilizationPercent),
		}
		if g.ThrottleKnown {
			usage.ThrottleReasons = append([]string{}, g.ThrottleReasons...)
		}
		d.GPUs = append(d.GPUs, usage)
	}
	return d
}

func (l *laneData) armDocument(arm uint32) *LaneArm {
	passes := l.passesOf(arm)
	d := &LaneArm{Metrics: Metrics{metric.ITL.Name: l.gaps[arm].summarize()}, Quantiles: map[string][]Number{}}
	for _, p := range passes {
		d.Requests.add(p.measured)
	}
	for _, m := range l.allMetrics() {
		if m == metric.ITL {
			continue
		}
		var pooled sample
		for _, p := range passes {
			pooled.addAll(p.sample(m))
		}
		d.Metrics[m.Name] = pooled.summarize(m)
		if len(pooled.values) > 1 && (m == metric.TTFT || m == metric.TPOT || m == metric.E2E) {
			slices.Sort(pooled.values)
			for percentile := 0; percentile <= 100; percentile += 2 {
				d.Quantiles[m.Name] = append(d.Quantiles[m.Name], Number(pooled.values[nearestRank(percentile, len(pooled.values))-1]))
			}
		}
	}
	d.Categories = breakDown(l, passes, func(c caseInfo) string { return c.category })
	if l.talks {
		d.Turns = breakDown(l, passes, func(c caseInfo) uint32 { return c.turn })
	}
	return d
}

// breakDown summarises the per-request metrics by a property of the cases, leaving out those for which it is zero.
func breakDown[K cmp.Ordered](l *laneData, passes []*pass, property func(caseInfo) K) map[K]Metrics {
	var none K
	var keys []K
	for _, c := range l.cases {
		if key := property(c); key != none && (len(keys) == 0 || keys[len(keys)-1] != key) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)
	keys = keys[:min(len(keys), maxBreakdown)]
	result := map[K]Metrics{}
	for column := 0; column < len(l.metrics) && len(keys) > 0; column++ {
		samples := make([]sample, len(keys))
		for _, p := range passes {
			for row, facts := range p.rows {
				if value := cell(p.columns, column, row); !math.IsNaN(value) {
					if at, found := slices.BinarySearch(keys, property(l.cases[facts.id])); found {
						samples[at].add(value, cell(p.seconds, column, row))
					}
				}
			}
		}
		for at, s := range samples {
			if len(s.values) > 0 {
				if result[keys[at]] == nil {
					result[keys[at]] = Metrics{}
				}
				result[keys[at]][l.metrics[column].Name] = s.summarize(l.metrics[column])
			}
		}
	}
	return result
}
