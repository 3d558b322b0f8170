package analysis

import (
	"cmp"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/search"
	"github.com/orchestrator/orchestrator/internal/stats"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// starvedStreams is the share of their time between requests at which more streams can add no load.
const starvedStreams = 1.0 / 3

// searchRun is a lane's search in one launch. When it is over, the heaviest trial that passed takes the place of the
// measured phase, so every other rule sees a plain lane that ran at its capacity.
type searchRun struct {
	search.Search
	probes []*probeRun
	// history holds the outcome of each probe that has ended.
	history []search.Outcome

	result search.Result
	// chosen is the probe that gives the figures.
	chosen *probeRun
	// ceiling holds the rows of the probe that found it, if any did.
	ceiling *laneRun
}

// probeRun is one probe.
type probeRun struct {
	// run holds it as the measured phase of a run of its own, and is dropped once no figure can rest on it.
	run *laneRun
	// phase outlives run.
	phase      *phaseData
	tally      *search.Tally
	firstError string
}

// lastPhase is the measured one of a lane that searches.
func (r *laneRun) lastPhase() *phaseData { return &r.phases[len(r.phases)-1] }

// current returns the probe in progress, if it has that name.
func (s *searchRun) current(phase string) *probeRun {
	if len(s.probes) == len(s.history) || s.probes[len(s.history)].phase.Name != phase {
		return nil
	}
	return s.probes[len(s.history)]
}

// addToSearch takes a record if it is of a probe, and reports whether it was.
func (l *launch) addToSearch(record *pb.Record) bool {
	start, row, end := record.GetPhaseStart(), record.GetRow(), record.GetPhaseEnd()
	name := cmp.Or(row.GetPhase(), start.GetPhase(), end.GetPhase())
	if !search.IsProbe(name) {
		return false
	}
	run := l.runs[cmp.Or(row.GetLane(), start.GetLane(), end.GetLane())]
	if run == nil || run.search == nil {
		return false
	}
	s := run.search
	switch probe := s.current(name); {
	case start.GetProbe() != nil && len(s.probes) == len(s.history):
		s.begin(run, start)
	case probe == nil || start != nil:
		run.unaccounted = name + ": has records outside its start and end"
	case row != nil:
		probe.add(row)
	default:
		s.end(probe, end)
	}
	return true
}

func (s *searchRun) begin(of *laneRun, start *pb.PhaseStart) {
	run := newLaneRun(of.lane, of.launch)
	run.search = nil
	phase := run.lastPhase()
	phase.Phase = proto.CloneOf(phase.Phase)
	phase.Name = start.Phase
	phase.start = start
	tally := s.NewTally(search.Step{Probe: start.Probe, Requests: int(start.Cases)})
	s.probes = append(s.probes, &probeRun{run: run, phase: phase, tally: tally})
}

func (p *probeRun) add(row *pb.Row) {
	p.tally.Add(row)
	p.run.addRowTo(len(p.run.phases)-1, row)
	if !row.Ok && p.firstError == "" {
		p.firstError = text.Clip(row.Error, 300)
	}
}

func (s *searchRun) end(probe *probeRun, end *pb.PhaseEnd) {
	probe.phase.end = end
	outcome := probe.tally.Outcome(end.CutShort, s.history)
	s.history = append(s.history, outcome)
	probe.tally = nil
	mayCount := outcome.Kind == search.Ceiling || outcome.Kind == search.Trial && outcome.Passed()
	if len(s.history) > 1 && !mayCount {
		probe.run = nil
	}
}

func (s *searchRun) probeOf(outcome *search.Outcome) *probeRun {
	for i := range s.history {
		if &s.history[i] == outcome {
			return s.probes[i]
		}
	}
	return nil
}

// concludeSearch finds the capacity, and gives the run the rows of the chosen probe.
func (r *laneRun) concludeSearch() {
	s := r.search
	s.result = search.Result{Capacity: metric.Null, Seconds: metric.Null}
	if len(s.history) == 0 {
		return
	}
	r.unaccounted = cmp.Or(r.unaccounted, s.whyUnaccounted())
	if r.unaccounted == "" {
		s.result = s.Conclude(s.history)
	}
	if s.result.Pass != nil && s.isClientLimited() {
		s.result.LimitedBy = search.Client
	}
	s.chosen = cmp.Or(s.probeOf(s.result.Pass), s.probes[0])
	from := s.chosen.run
	*r.lastPhase() = *s.chosen.phase
	r.lastPhase().secondsAtCapacity = &s.result.Seconds
	from.phases = r.phases
	from.unaccounted = r.unaccounted
	from.search = s
	*r = *from
	from.search = nil
	from.gaps = stats.Durations{}
	if top := s.probeOf(s.result.Top); top != nil {
		s.ceiling = top.run
	}
	// The first probe stays, since it is the one that both launches of a pair send alike.
	for _, probe := range s.probes[1:] {
		probe.run = nil
	}
}

// whyUnaccounted checks every probe, since a lost row of any may have been the miss that should have failed it.
func (s *searchRun) whyUnaccounted() (why string) {
	for _, probe := range s.probes {
		unaccounted, tolerable := probe.phase.account()
		if issues := slices.Concat(unaccounted, tolerable); len(issues) > 0 && why == "" {
			why = probe.phase.Name + ": " + issues[0]
		}
	}
	if why == "" && !s.probes[len(s.probes)-1].phase.end.GetEndsSearch() {
		return "the search did not finish"
	}
	return why
}

// isClientLimited reports whether what stopped the search may have been the agent, and not the server.
func (s *searchRun) isClientLimited() bool {
	if s.result.Fail != nil && s.probeOf(s.result.Fail).phase.end.GetClientCpuShare() > busyClient {
		return true
	}
	if s.result.LimitedBy != search.Throughput {
		return false
	}
	top := s.probeOf(s.result.Top).phase.end
	return top.GetClientCpuShare() > busyClient || top.GetClientIdleShare() > starvedStreams
}

// isLowerBound reports whether the server may well take more than was found.
func (s *searchRun) isLowerBound() bool {
	return s.result.LimitedBy == search.Range || s.result.LimitedBy == search.Client
}

// pairProbes pairs the ceilings, and takes the pair's equality from its first probes. The others have nonces of their
// own, so their answers may differ for that alone.
func (p *pair) pairProbes() {
	if p.a.search.chosen == nil || p.b.search.chosen == nil {
		return
	}
	if p.a.search.ceiling != nil && p.b.search.ceiling != nil {
		p.ceilings = newPair(p.a.search.ceiling, p.b.search.ceiling)
	}
	p.Pair = newPair(p.a.search.probes[0].run, p.b.search.probes[0].run).Pair
	for i := range p.Mismatches {
		p.Mismatches[i].Phase = search.PhaseName(0)
	}
}

// searched names the load that the lane varies, if any.
func (l *laneData) searched() string {
	switch {
	case l.Search == nil:
		return ""
	case l.Search.OpenLoop:
		return document.SearchRate
	}
	return document.SearchConcurrency
}

// describe lists every probe in place of the measured phase.
func (s *searchRun) describe(d *document.Incarnation) {
	if s.chosen == nil {
		return
	}
	d.Search = &document.Search{
		Capacity: document.Number(s.result.Capacity), LimitedBy: s.result.LimitedBy, Ceiling: document.Null,
		FiguresFrom: s.chosen.phase.Name,
	}
	if s.result.Top != nil {
		d.Search.Ceiling = document.Number(s.result.Top.Throughput)
	}
	d.Phases = d.Phases[:len(d.Phases)-1]
	for _, probe := range s.probes {
		d.Phases = append(d.Phases, probe.phase.document())
	}
	for i, outcome := range s.history {
		probe := s.probes[i]
		d.Search.Probes = append(d.Search.Probes, document.Probe{
			Phase: probe.phase.Name, Kind: search.KindName(outcome.Kind), Concurrency: outcome.Streams,
			Rate: outcome.Rate, Passed: outcome.Passed(), Strain: document.Number(math.Exp(outcome.Margin)),
			Worst: outcome.Worst, Attainment: document.Number(outcome.Attainment),
			Throughput: document.Number(outcome.Throughput), CutShort: probe.phase.end.CutShort,
			FirstError: probe.firstError,
		})
	}
}
