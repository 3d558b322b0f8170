package analysis

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"

	. "github.com/orchestrator/orchestrator/internal/testkit"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// engine is a made-up server. Its times are in milliseconds.
type engine struct {
	name                           string
	queue, prefill, decode, beside float64
	cached, batch                  float64
	// omits holds the roles that its counters lack.
	omits []string
}

var healthy = engine{name: "vllm", queue: 20, prefill: 80, decode: 300, beside: 5, cached: 0.8, batch: 16}

func (e engine) with(change func(*engine)) engine {
	change(&e)
	return e
}

// inLaunch draws each stage's luck apart, on top of that of the whole launch.
func (e engine) inLaunch(seed uint64, at place, noise float64) engine {
	random := randomAt(seed, at, -1)
	whole := noise * random.NormFloat64()
	for _, figure := range []*float64{&e.queue, &e.prefill, &e.decode, &e.beside, &e.batch} {
		*figure *= math.Exp(whole + noise*random.NormFloat64())
	}
	e.cached *= math.Exp(-math.Abs(noise * random.NormFloat64()))
	return e
}

func (e engine) count(end *pb.PhaseEnd) {
	requests := float64(end.Started)
	roles := map[string]float64{
		metric.RoleRequests: requests, metric.RoleQueue: requests * e.queue / 1000,
		metric.RolePrefill: requests * e.prefill / 1000, metric.RoleDecode: requests * e.decode / 1000,
		metric.RoleCachedTokens: requests * 1000 * e.cached,
	}
	for _, role := range e.omits {
		delete(roles, role)
	}
	end.Counters = &pb.Counters{Roles: roles, Changes: map[string]float64{
		"engine_steps_total": requests * 256 / e.batch, "engine_batch_sum": 10 * e.batch, "engine_batch_count": 10,
	}}
	end.Processes = map[string]*pb.ProcessUsage{"": {
		Gauges: map[string]float64{metric.GaugeRunning: e.batch}, CpuSeconds: new(requests * e.decode / 1000),
	}}
}

// serving gives each arm an engine.
func serving(s *pb.Schedule, seed uint64, noise float64, engines ...engine) model {
	engineAt := func(at place) engine { return engines[at.arm].inLaunch(seed, at, noise) }
	return model{
		schedule: s,
		fill: func(at place, row *pb.Row) {
			e := engineAt(at)
			answer{ttftMs: e.beside + e.queue + e.prefill, tpotMs: e.decode / 15, tokens: 16}.write(row)
		},
		around: func(at place) []*pb.Record {
			return []*pb.Record{{Body: &pb.Record_Ready{Ready: &pb.Ready{Engine: engines[at.arm].name}}}}
		},
		finish: func(at place, end *pb.PhaseEnd) { engineAt(at).count(end) },
	}
}

const (
	diagnosedPlan = "blocks: 3\ngates: [{metric: ttft, max_regression: 5%}]"
	diagnosedLane = "requests: 4, warmup: 0, cache: as_is"
	loneRequest   = "requests: 1, warmup: 0, cache: as_is"
)

// stated spells a diagnosis's causes as "total: parts that explain it; counters".
func stated(d *document.Diagnosis) (causes []string) {
	for _, c := range d.Causes {
		var words []string
		for _, part := range c.Parts {
			if part.Explains(c.Total) && part.Change/c.Total.Change > 0.25 {
				words = append(words, string(part.Part))
			}
		}
		for _, part := range c.Upstream {
			words = append(words, "after "+string(part.Part))
		}
		for _, counter := range c.Counters {
			words = append(words, strings.TrimSpace(counter.Process+" "+counter.Name))
		}
		causes = append(causes, fmt.Sprintf("%s: %s", c.Total.Part, strings.Join(words, ", ")))
	}
	return causes
}

func TestTheCauseOfAChangeIsStated(t *testing.T) {
	queueing := func(e *engine) { e.queue, e.batch = 620, 2 }
	uncounted := []string{metric.RoleQueue, metric.RolePrefill, metric.RoleDecode}
	for name, c := range map[string]struct {
		both, candidate func(*engine)
		causes, note    string
	}{
		"a batch limit": {candidate: queueing,
			causes: "e2e: queue, running_requests | before_first_token: queue, running_requests"},
		"a cache that is off": {candidate: func(e *engine) { e.prefill, e.cached = 400, 0 },
			causes: "e2e: prefill, cache_hit_rate | before_first_token: prefill, cache_hit_rate"},
		"a faster decode": {candidate: func(e *engine) { e.decode = 150 },
			causes: "e2e: decode | after_first_token: decode"},
		"a slow proxy": {candidate: func(e *engine) { e.beside = 200 },
			causes: "e2e: outside | before_first_token: outside"},
		"a queue behind a slow decode": {candidate: func(e *engine) { e.queue, e.decode = 320, 600 },
			causes: "e2e: queue, decode | before_first_token: queue, after decode | after_first_token: decode"},
		"a cache that missed, while decode slowed": {candidate: func(e *engine) { e.decode, e.cached = 600, 0 },
			causes: "e2e: decode | after_first_token: decode"},
		"a counter that moved, and no time": {candidate: func(e *engine) { e.cached = 0 }},
		"an engine that does not time its queue": {
			both: func(e *engine) { e.omits = uncounted[:1] }, candidate: queueing,
			causes: "e2e: queue_or_outside, running_requests | before_first_token: queue_or_outside, running_requests"},
		"no counters of time": {
			both: func(e *engine) { e.omits = uncounted }, candidate: func(e *engine) { e.queue = 620 },
			causes: "e2e: before_first_token", note: "no counters time"},
		"counters in one arm": {candidate: func(e *engine) { e.queue, e.omits = 620, uncounted },
			causes: "e2e: before_first_token", note: "some launches have no counters"},
		"two engines": {candidate: func(e *engine) { e.queue, e.name = 620, "sglang" },
			causes: "e2e: before_first_token", note: "do not time the same things"},
		"counters of more time than passed": {candidate: func(e *engine) { e.queue, e.beside = 1000, -400 },
			causes: "e2e: before_first_token", note: "add up to more"},
	} {
		baseline := healthy
		if c.both != nil {
			baseline = healthy.with(c.both)
		}
		d := serving(schedule(t, 1, 2, diagnosedPlan, diagnosedLane), 1, 0.02, baseline, baseline.with(c.candidate)).
			analyze(t)
		Equal(t, name, strings.Join(stated(d.Diagnosis), " | "), c.causes)
		if c.note != "" {
			Says(t, d.Diagnosis.Notes, "split only at the first token in l0", c.note)
		}
		var sum document.Number
		for _, part := range d.Diagnosis.Time {
			sum += part.Change
		}
		arms := d.Lanes["l0"].Arms
		whole := arms["B"].Metrics["e2e"].Mean - arms["A"].Metrics["e2e"].Mean
		Near(t, name+": the sum of the parts", sum, float64(whole), 1e-9)
	}
}

func TestCountersAreListedLargestFirst(t *testing.T) {
	limited := healthy.with(func(e *engine) { e.queue, e.batch, e.cached = 620, 2, 0.5 })
	d := serving(schedule(t, 1, 2, diagnosedPlan, diagnosedLane), 1, 0.01, healthy, limited).analyze(t)
	var names []string
	for _, c := range d.Diagnosis.Counters {
		names = append(names, c.Name)
		AtLeast(t, c.Name+" over its lower bound", c.Value-c.Baseline, c.Low)
		AtMost(t, c.Name+" under its upper bound", c.Value-c.Baseline, c.High)
	}
	Equal(t, "indicators", strings.Join(names[:2], " "), "running_requests cache_hit_rate")
	Says(t, names[2:], "engine_batch", "engine_steps_total")
	Equal(t, "counters", len(names), 4)
}

func TestCountersThatVanishLeaveTheVerdict(t *testing.T) {
	m := serving(schedule(t, 1, 2, diagnosedPlan, diagnosedLane), 1, 0.02,
		healthy, healthy.with(func(e *engine) { e.queue = 620 }))
	count := m.finish
	m.finish = func(at place, end *pb.PhaseEnd) {
		if at.block.Number != 2 || at.position != 1 {
			count(at, end)
		}
	}
	d := m.analyze(t)
	Equal(t, "verdict", d.Verdict, document.Regress)
	Equal(t, "causes", strings.Join(stated(d.Diagnosis), " | "), "e2e: before_first_token")
	Says(t, d.Diagnosis.Notes, "some launches have no counters")
}

func TestAnInvalidLaneIsNotDiagnosed(t *testing.T) {
	m := serving(schedule(t, 1, 2, diagnosedPlan, diagnosedLane), 1, 0.02,
		healthy, healthy.with(func(e *engine) { e.queue = 620 }))
	fill := m.fill
	m.fill = func(at place, row *pb.Row) {
		fill(at, row)
		if at.arm == 1 && at.index == 0 {
			fail(row, pb.Cause_CAUSE_SERVER_ERROR)
		}
	}
	d := m.analyze(t)
	Equal(t, "verdict", d.Verdict, document.Invalid)
	Equal(t, "what is said of time", len(d.Diagnosis.Time)+len(d.Diagnosis.Causes)+len(d.Diagnosis.Counters), 0)
}

func TestEqualArmsRarelyGetACause(t *testing.T) {
	for _, c := range []struct {
		blocks      string
		noise       float64
		arms, lanes int
	}{
		{"2", 0.02, 2, 1}, {"2", 0.15, 2, 1}, {sequential, 0.05, 2, 1}, {"2", 0.05, 3, 2},
	} {
		name := fmt.Sprintf("blocks %s, noise %g, %d arms, %d lanes", c.blocks, c.noise, c.arms, c.lanes)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			plan := "blocks: " + c.blocks + "\ngates: [{metric: ttft, max_regression: 5%}]"
			s := schedule(t, 1, c.arms, plan, slices.Repeat([]string{loneRequest}, c.lanes)...)
			count := *experiments / 2
			var withCause, withCounter float64
			for seed := range uint64(count) {
				d := serving(s, seed, c.noise, healthy, healthy, healthy).stoppingEarly(t).Diagnosis
				withCause += float64(min(1, len(d.Causes)))
				withCounter += float64(min(1, len(d.Counters)))
			}
			t.Logf("of %d, %.2f%% state a cause and %.2f%% list a counter",
				count, 100*withCause/float64(count), 100*withCounter/float64(count))
			AtMost(t, "the share that state a cause", withCause/float64(count), 0.05)
			AtMost(t, "the share that list a counter", withCounter/float64(count), 0.05)
		})
	}
}

func TestThePartsIntervalsCoverTheTruth(t *testing.T) {
	slower := healthy.with(func(e *engine) { e.queue, e.decode = 320, 330 })
	truth := map[document.Part]document.Number{document.PartQueue: 0.3, document.PartDecode: 0.03}
	s := schedule(t, 1, 2, "blocks: 2", loneRequest)
	count := *experiments / 2
	var covered, named float64
	for seed := range uint64(count) {
		d := serving(s, seed, 0.05, healthy, slower).analyze(t).Diagnosis
		isMissed := func(c document.TimeChange) bool { return truth[c.Part] < c.Low || truth[c.Part] > c.High }
		if !slices.ContainsFunc(d.Time, isMissed) {
			covered++
		}
		if slices.Contains(stated(d), "before_first_token: queue") {
			named++
		}
	}
	t.Logf("of %d, %.1f%% cover all four parts and %.1f%% name the queue alone",
		count, 100*covered/float64(count), 100*named/float64(count))
	AtLeast(t, "the share that cover every part at once", covered/float64(count), 0.93)
	AtLeast(t, "the share that name the queue", named/float64(count), 0.9)
}

func TestAQueueThatFormsInTheFirstRoundIsNoSlowingDown(t *testing.T) {
	for name, c := range map[string]struct {
		ttftMs func(index int) float64
		slows  bool
	}{
		"two slots for eight streams": {func(index int) float64 { return 20 + 100*float64(min(index, 7)/2) }, false},
		"a leak":                      {func(index int) float64 { return 20 + 20*float64(index) }, true},
	} {
		m := model{schedule: schedule(t, 1, 2, "blocks: 2", "concurrency: 8, requests: 24")}
		m.fill = func(at place, row *pb.Row) {
			a := usual.times(noiseAt(1, at, 0.01, 0.01))
			if at.arm == 1 {
				a.ttftMs += c.ttftMs(at.index)
			}
			a.write(row)
		}
		_, slows := effectsByCode(m.analyze(t))[finding.SlowsDown]
		Equal(t, name, slows, c.slows)
	}
}
