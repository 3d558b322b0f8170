package tally

import (
	"cmp"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/experiment/search"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// BusyClient is the share of its cores at which the agent may itself be the limit.
const BusyClient = 0.85

// StarvedStreams is the share of their time between requests at which more streams can add no load.
const StarvedStreams = 1.0 / 3

// searchRun is a lane's search in one launch. When it is over, the heaviest trial that passed takes the place of the
// measured phase, so every other rule sees a plain lane that ran at its capacity.
type searchRun struct {
	search.Search
	probes []*probeRun
	// history holds the outcome of each probe that has ended.
	history []search.Outcome

	Result search.Result
	// chosen is the probe that gives the figures.
	chosen *probeRun
	// ceiling holds the rows of the probe that found it, if any did.
	ceiling *Run
}

// probeRun is one probe.
type probeRun struct {
	// run holds it as the measured phase of a run of its own, and is dropped once no figure can rest on it.
	run *Run
	// phase outlives run.
	phase      *Phase
	tally      *search.Tally
	FirstError string
}

// lastPhase is the measured one of a lane that searches.
func (r *Run) lastPhase() *Phase { return &r.Phases[len(r.Phases)-1] }

// current returns the probe in progress, if it has that name.
func (s *searchRun) current(phase string) *probeRun {
	if len(s.probes) == len(s.history) || s.probes[len(s.history)].phase.Name != phase {
		return nil
	}
	return s.probes[len(s.history)]
}

// addToSearch takes a record if it is of a probe, and reports whether it was.
func (r *Run) addToSearch(record *pb.Record) bool {
	if r.Search == nil {
		return false
	}
	start, row, end := record.GetPhaseStart(), record.GetRow(), record.GetPhaseEnd()
	name := cmp.Or(row.GetPhase(), start.GetPhase(), end.GetPhase())
	if !search.IsProbe(name) {
		return false
	}
	s := r.Search
	switch probe := s.current(name); {
	case start.GetProbe() != nil && len(s.probes) == len(s.history):
		s.begin(r, start)
	case probe == nil || start != nil:
		r.Unaccounted = name + ": has records outside its start and end"
	case row != nil:
		probe.add(row)
	default:
		s.end(probe, end)
	}
	return true
}

func (s *searchRun) begin(of *Run, start *pb.PhaseStart) {
	run := newLaneRun(of.Lane, of.Launch)
	run.Search = nil
	phase := run.lastPhase()
	phase.Phase = proto.CloneOf(phase.Phase)
	phase.Name = start.Phase
	phase.Start = start
	tally := s.NewTally(search.Step{Probe: start.Probe, Requests: int(start.Cases)})
	s.probes = append(s.probes, &probeRun{run: run, phase: phase, tally: tally})
}

func (p *probeRun) add(row *pb.Row) {
	p.tally.Add(row)
	p.run.addRowTo(len(p.run.Phases)-1, row)
	if !row.Ok && p.FirstError == "" {
		p.FirstError = text.Clip(row.Error, 300)
	}
}

func (s *searchRun) end(probe *probeRun, end *pb.PhaseEnd) {
	probe.phase.End = end
	outcome := probe.tally.Outcome(end.CutShort, s.history)
	s.history = append(s.history, outcome)
	probe.tally = nil
	mayCount := outcome.Kind == search.Ceiling || outcome.Kind == search.Trial && outcome.Passed()
	if len(s.history) > 1 && !mayCount {
		probe.run = nil
	}
}

func (s *searchRun) ProbeOf(outcome *search.Outcome) *probeRun {
	for i := range s.history {
		if &s.history[i] == outcome {
			return s.probes[i]
		}
	}
	return nil
}

// HasRowsAt reports whether a load is that of the first probe, which gives the figures where no load met the slo.
func (r *Run) HasRowsAt(level float64) bool { return r.Search.history[0].Level() == level }

// concludeSearch finds the capacity, and gives the run the rows of the chosen probe.
func (r *Run) concludeSearch() {
	s := r.Search
	s.Result = search.Result{Capacity: metric.Null, Seconds: metric.Null}
	if len(s.history) == 0 {
		return
	}
	r.Unaccounted = cmp.Or(r.Unaccounted, s.whyUnaccounted())
	if r.Unaccounted == "" {
		s.Result = s.Conclude(s.history)
	}
	if s.Result.Pass != nil && s.isClientLimited() {
		s.Result.LimitedBy = search.Client
	}
	s.chosen = cmp.Or(s.ProbeOf(s.Result.Pass), s.probes[0])
	from := s.chosen.run
	*r.lastPhase() = *s.chosen.phase
	r.lastPhase().secondsAtCapacity = &s.Result.Seconds
	from.Phases = r.Phases
	from.Unaccounted = r.Unaccounted
	from.Search = s
	*r = *from
	from.Search = nil
	from.gaps = stats.Durations{}
	if top := s.ProbeOf(s.Result.Top); top != nil {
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
	if why == "" && !s.probes[len(s.probes)-1].phase.End.GetEndsSearch() {
		return "the search did not finish"
	}
	return why
}

// isClientLimited reports whether what stopped the search may have been the agent, and not the server.
func (s *searchRun) isClientLimited() bool {
	last := cmp.Or(s.Result.Fail, s.Result.Heaviest)
	if last != nil && s.ProbeOf(last).phase.End.GetClientCpuShare() > BusyClient {
		return true
	}
	if s.Result.LimitedBy != search.Throughput {
		return false
	}
	top := s.ProbeOf(cmp.Or(s.Result.Top, s.Result.Heaviest)).phase.End
	return top.GetClientCpuShare() > BusyClient || top.GetClientIdleShare() > StarvedStreams
}

// IsLowerBound reports whether the server may well take more than was found.
func (s *searchRun) IsLowerBound() bool {
	return s.Result.LimitedBy == search.Range || s.Result.LimitedBy == search.Client
}

// LossIfSlower is search.Search's, for this launch's probes.
func (s *searchRun) LossIfSlower(logFactor float64) float64 {
	return s.Search.LossIfSlower(s.history, logFactor)
}

// pairProbes pairs the ceilings, and takes the pair's equality from its first probes. The others have nonces of their
// own, so their answers may differ for that alone.
func (p *Pair) pairProbes() {
	if p.A.Search.chosen == nil || p.B.Search.chosen == nil {
		return
	}
	if p.A.Search.ceiling != nil && p.B.Search.ceiling != nil {
		p.ceilings = newPair(p.A.Search.ceiling, p.B.Search.ceiling)
	}
	p.Pair = newPair(p.A.Search.probes[0].run, p.B.Search.probes[0].run).Pair
	for i := range p.Mismatches {
		p.Mismatches[i].Phase = search.PhaseName(0)
	}
}

// Searched names the load that the lane varies, if any.
func (l *Lane) Searched() string {
	switch {
	case l.Search == nil:
		return ""
	case l.Search.OpenLoop:
		return document.SearchRate
	}
	return document.SearchConcurrency
}

// Describe lists every probe in place of the measured phase.
func (s *searchRun) Describe(d *document.Incarnation) {
	if s.chosen == nil {
		return
	}
	d.Search = &document.Search{
		Capacity: document.Number(s.Result.Capacity), LimitedBy: s.Result.LimitedBy, Ceiling: document.Null,
		FiguresFrom: s.chosen.phase.Name,
	}
	if s.Result.Top != nil {
		d.Search.Ceiling = document.Number(s.Result.Top.Throughput)
	}
	d.Phases = d.Phases[:len(d.Phases)-1]
	for _, probe := range s.probes {
		d.Phases = append(d.Phases, probe.phase.Describe())
	}
	for i, outcome := range s.history {
		probe := s.probes[i]
		d.Search.Probes = append(d.Search.Probes, document.Probe{
			Phase: probe.phase.Name, Kind: search.KindName(outcome.Kind), Concurrency: outcome.Streams,
			Rate: outcome.Rate, Passed: outcome.Passed(), Strain: document.Number(math.Exp(outcome.Margin)),
			Worst: outcome.Worst, Attainment: document.Number(outcome.Attainment),
			Throughput: document.Number(outcome.Throughput), CutShort: probe.phase.End.CutShort,
			FirstError: probe.FirstError,
		})
		if outcome.TokenRate > 0 {
			d.Search.Probes[i].UserTPS = 1 / outcome.Pace
			d.Search.Probes[i].OutputTPS = outcome.TokenRate
		}
	}
}
