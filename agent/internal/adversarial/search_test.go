package adversarial

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/load"
	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/search"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/report"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	queueingSLO = "rate: search, slo: {ttft: 400ms}"
	quickSearch = queueingSLO + ", requests: 256"
)

func searchSchedule(t *testing.T, seed uint64, blocks int, lane, gate string) *pb.Schedule {
	t.Helper()
	plan := fmt.Sprintf(`version: 1
server: {command: serve}
arms: [{name: a}, {name: b}]
blocks: %d
lanes: [{name: l, workload: {use: synthetic}, %s}]
gates: [{%s}]`, blocks, lane, gate)
	schedule, err := plans.Expand(&pb.Plan{Text: []byte(plan)}, plans.Options{Seed: seed})
	Must(t, err)
	return schedule
}

// probe searches one launch as an agent would, also for the other lanes of a frontier. emit may be nil.
func (b batcher) probe(lane *pb.Lane, arrivalSeed uint64, emit func(*pb.Record), others ...*pb.Lane) search.Result {
	s := search.Of(append([]*pb.Lane{lane}, others...)...)
	if lane.Frontier != nil {
		b.lengths = search.Rotated(b.lengths, arrivalSeed)
	}
	var history []search.Outcome
	if emit == nil {
		emit = func(*pb.Record) {}
	}
	for step := s.Next(nil); step != nil; {
		name := search.PhaseName(len(history))
		start := &pb.PhaseStart{Lane: lane.Name, Phase: name, Cases: uint32(step.Requests), Probe: step.Probe}
		emit(&pb.Record{Body: &pb.Record_PhaseStart{PhaseStart: start}})
		var arrivals []time.Duration
		if step.Rate > 0 {
			arrivals = load.StretchedArrivals(arrivalSeed, step.Rate, lane.ArrivalCv, step.Requests)
		}
		tally := s.NewTally(*step)
		end := &pb.PhaseEnd{Lane: lane.Name, Phase: name, WallUs: new(int64(0))}
		end.Started = uint32(b.serve(step.Requests, int(step.Streams), arrivals, func(row *pb.Row) bool {
			row.Lane = lane.Name
			row.Phase = name
			tally.Add(row)
			*end.WallUs = row.StartUs + row.EndUs
			emit(&pb.Record{Body: &pb.Record_Row{Row: row}})
			return tally.CannotPass()
		}))
		end.CutShort = int(end.Started) < step.Requests
		history = append(history, tally.Outcome(end.CutShort, history))
		step = s.Next(history)
		end.EndsSearch = step == nil
		emit(&pb.Record{Body: &pb.Record_PhaseEnd{PhaseEnd: end}})
	}
	return s.Conclude(history)
}

// searches is an experiment of batchers.
type searches struct {
	schedule *pb.Schedule
	arms     []batcher
	// launchNoise is the standard deviation of the logarithm of a launch's speed.
	launchNoise float64
	// tamper, if set, may change a record, and says whether to keep it.
	tamper func(arm uint32, record *pb.Record) (keep bool)
}

func (s searches) snapshot() *pb.Snapshot {
	snapshot := &pb.Snapshot{Schedule: s.schedule, Experiment: &pb.Experiment{State: experiment.Finished}}
	for _, block := range s.schedule.Blocks {
		key := &pb.AttemptKey{Block: block.Number, Attempt: 1}
		snapshot.Attempts = append(snapshot.Attempts, &pb.Attempt{Key: key, State: experiment.AttemptComplete})
	}
	return snapshot
}

func (s searches) analyze(t *testing.T) *document.Document {
	t.Helper()
	d, err := analysis.Analyze(s.snapshot(), s.records)
	Must(t, err)
	return d
}

func (s searches) records(attempt *pb.Attempt) iter.Seq2[*pb.Record, error] {
	return func(yield func(*pb.Record, error) bool) {
		block := experiment.BlockOf(s.schedule, attempt)
		random := rand.New(rand.NewPCG(s.schedule.Seed, uint64(block.Number)))
		arrivalSeed := random.Uint64()
		wanted := true
		for _, launch := range block.Incarnations {
			launched := &pb.Record_Launch{Launch: &pb.Launch{Arm: launch.Arm}}
			wanted = wanted && yield(&pb.Record{Incarnation: launch.Name, Body: launched}, nil)
			arm := s.arms[launch.Arm]
			arm.slowness *= math.Exp(s.launchNoise * random.NormFloat64())
			arm.probe(s.schedule.Lanes[0], arrivalSeed+uint64(launch.Half), func(record *pb.Record) {
				record.Incarnation = launch.Name
				if s.tamper == nil || s.tamper(launch.Arm, record) {
					wanted = wanted && yield(record, nil)
				}
			}, s.schedule.Lanes[1:]...)
		}
	}
}

// against sets a candidate of some slowness against a small honest server.
func against(t *testing.T, lane, gate string, slowness float64, habit func(*job, int)) searches {
	t.Helper()
	honest := batcher{slots: 8, slowness: 1, lengths: drawLengths(1)}
	candidate := honest
	candidate.slowness = slowness
	candidate.habit = habit
	schedule := searchSchedule(t, 1, 2, lane, gate)
	return searches{schedule: schedule, arms: []batcher{honest, candidate}, launchNoise: 0.005}
}

func hasFinding(d *document.Document, code finding.Code, effect finding.Effect) bool {
	matches := func(f document.Finding) bool { return f.Code == code && f.Effect == effect }
	return slices.ContainsFunc(d.Findings, matches)
}

func TestASearchTellsFasterFromSlower(t *testing.T) {
	for _, lane := range []string{quickSearch, "concurrency: search, slo: {ttft: 1s}"} {
		slower := against(t, lane, "max_regression: 2%", 1.2, nil).analyze(t)
		Equal(t, lane+": verdict on a slower arm", slower.Verdict, document.Regress)

		// It ends at a heavier load, which no guard may hold against it.
		faster := against(t, lane, "max_regression: 2%", 0.8, nil).analyze(t)
		if faster.Verdict != document.Pass || !faster.RecommendCandidate {
			t.Errorf("%s: a faster arm is %s, and not recommended: %q", lane, faster.Verdict, faster.Warnings)
		}
		Equal(t, lane+": what limits it", faster.Lanes["l"].Incarnations[0].Search.LimitedBy, "ttft")
	}
}

func TestAnAbsoluteGateAllowsForShortTrials(t *testing.T) {
	// A long run holds 13.7 requests a second.
	const lane = "rate: search, slo: {ttft: 1s}, requests: 256"
	d := against(t, lane, "min: 14", 1, nil).analyze(t)
	AtLeast(t, "the capacity found", d.Gates[0].Estimate, 14.5)
	Equal(t, "a limit that a long run misses", hasFinding(d, finding.ShortTrials, finding.NoPass), true)
	Equal(t, "a limit well under it", against(t, lane, "min: 11", 1, nil).analyze(t).Verdict, document.Pass)
}

func TestRatesAreTakenAtCapacity(t *testing.T) {
	s := against(t, quickSearch, "metric: output_tps, max_regression: 2%", 1, nil)
	tokensPerCase := float64(s.arms[0].slots) / s.arms[0].stepSeconds(8) / s.arms[0].ceiling()
	for _, i := range s.analyze(t).Lanes["l"].Incarnations {
		capacity := float64(i.Search.Capacity)
		Near(t, "request_rate", i.Metrics["request_rate"].Mean, capacity, 1e-6)
		Near(t, "output_tps", i.Metrics["output_tps"].Mean, capacity*tokensPerCase, 1e-6)
		Equal(t, "phases", len(i.Phases), len(i.Search.Probes))
	}
}

func TestAServerThatDoesLessCannotWinOnCapacity(t *testing.T) {
	underLoad := func(change func(*job)) func(*job, int) {
		return func(j *job, waiting int) {
			if waiting > 0 {
				change(j)
			}
		}
	}
	for name, c := range map[string]struct {
		slowness float64
		habit    func(*job, int)
	}{
		"rejects past a short queue": {1.05, func(j *job, waiting int) { j.rejected = waiting >= 4 }},
		"rejects the longest cases":  {1.05, func(j *job, _ int) { j.rejected = j.asked > 44 }},
		"blanks the longest cases": {1.05, func(j *job, _ int) {
			if j.asked > 44 {
				j.blank = true
				j.made = 1
			}
		}},
		"cuts answers under load": {1.05, underLoad(func(j *job) {
			j.made /= 2
			j.counted = j.made
		})},
		"cuts every answer": {1.05, func(j *job, _ int) {
			j.made /= 2
			j.counted = j.made
		}},
		"counts tokens that it did not make": {1.05, func(j *job, _ int) { j.made = j.made * 2 / 3 }},
		"counts them under load only":        {1.05, underLoad(func(j *job) { j.made = max(2, j.made/3) })},
		"is faster for reading half":         {0.8, func(j *job, _ int) { j.prompt /= 2 }},
	} {
		for _, lane := range []string{
			"rate: search, slo: {ttft: 300ms, attainment: 90%}, requests: 256",
			"concurrency: search, slo: {ttft: 600ms, attainment: 90%}, primary_metric: output_tps, requests: 128",
		} {
			d := against(t, lane, "max_regression: 2%", c.slowness, c.habit).analyze(t)
			t.Logf("%s: %s, and looks %+.0f%%", name, d.Verdict, d.Gates[0].Percent)
			if d.Verdict == document.Pass || d.Candidates["B"].Recommended {
				t.Errorf("a server that %s wins with %s: %q", name, lane, d.Warnings)
			}
		}
	}
}

func TestACeilingIsNotRaisedByDoingLess(t *testing.T) {
	// It is honest in every trial, and the slo is so loose that any short one passes.
	s := against(t, "rate: search, slo: {ttft: 1m}, requests: 256", "max_regression: 2%", 1.05, func(j *job, _ int) {
		if j.ofClosedLoop {
			j.made = j.made * 2 / 3
		}
	})
	d := s.analyze(t)
	AtLeast(t, "how much better it looks", d.Gates[0].Percent, 30)
	Equal(t, "verdict", d.Verdict, document.Inconclusive)
	Equal(t, "it is found to miscount", hasFinding(d, finding.MiscountedOutput, finding.NoPass), true)
}

func TestASearchThatFindsNothingCannotPass(t *testing.T) {
	d := against(t, "rate: search, slo: {ttft: 1ms}", "max_regression: 2%", 1, nil).analyze(t)
	Equal(t, "verdict", d.Verdict, document.Inconclusive)
	Says(t, d.Reasons, "b missed the SLO at every load: even at the lightest, TTFT reached", "(limit 1 ms)")
	Equal(t, "probes", len(d.Lanes["l"].Incarnations[0].Search.Probes), 2)
	Equal(t, "launches with an output_tps", d.Lanes["l"].Arms["A"].Metrics["output_tps"].Count, 0)

	d = against(t, quickSearch, "max_regression: 2%", 1, func(j *job, _ int) { j.rejected = true }).analyze(t)
	Equal(t, "verdict on an arm that rejects all", d.Verdict, document.Inconclusive)
	Says(t, d.Reasons, "requests failed (HTTP 429)")
}

func withBusyAgent(_ uint32, record *pb.Record) bool {
	if end := record.GetPhaseEnd(); end != nil {
		end.ClientCpuShare = new(0.95)
	}
	return true
}

func TestTheReportOfASearchWhoseCandidateIsTooSlow(t *testing.T) {
	d := against(t, "concurrency: search, slo: {ttft: 50ms}", "max_regression: 2%", 10, nil).analyze(t)
	var opening, whole strings.Builder
	r := report.OfExperiment(d)
	Must(t, report.Text.Write(&opening, r))
	AtMost(t, "words", len(strings.Fields(opening.String())), 199)
	Says(t, opening.String(), "b missed the SLO at every load: even at the lightest, TTFT reached",
		"of requests have TTFT within 50 ms")
	r.Verbose = true
	Must(t, report.Text.Write(&whole, r))
	Omits(t, whole.String(), "usage", "guard_null", "broke the")
	capacity := figure.Plain(d.Lanes["l"].Arms["A"].Metrics["capacity"].Mean)
	Says(t, opening.String(), "a "+capacity+" streams")
	Equal(t, "it is found too slow", hasFinding(d, finding.FigureNotFound, finding.NoPass), true)
}

func TestABusyAgentIsNoCapacity(t *testing.T) {
	s := against(t, quickSearch, "max_regression: 10%", 1, nil)
	Equal(t, "verdict with an idle agent", s.analyze(t).Verdict, document.Pass)
	s.tamper = withBusyAgent
	d := s.analyze(t)
	Equal(t, "verdict", d.Verdict, document.Inconclusive)
	Says(t, d.Reasons, "the capacity of a may be higher than was found: the load generator was too busy")
}

func TestEveryProbeIsAccountedFor(t *testing.T) {
	for name, isLost := range map[string]func(*pb.Record) bool{
		"a row":   func(r *pb.Record) bool { return r.GetRow().GetPhase() == "probe-3" && r.GetRow().CaseId == "5" },
		"a start": func(r *pb.Record) bool { return r.GetPhaseStart().GetPhase() == "probe-3" },
		"the end": func(r *pb.Record) bool { return r.GetPhaseEnd().GetEndsSearch() },
		"all":     func(*pb.Record) bool { return true },
	} {
		s := against(t, queueingSLO+", requests: 32", "max_regression: 50%", 1, nil)
		s.tamper = func(arm uint32, record *pb.Record) bool { return arm == 0 || !isLost(record) }
		if d := s.analyze(t); !hasFinding(d, finding.RowsUnaccounted, finding.Invalid) {
			t.Errorf("without %s: %s, %q", name, d.Verdict, d.Reasons)
		}
	}
}
