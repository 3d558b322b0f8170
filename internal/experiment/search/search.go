// Package search finds the highest load at which one launch of a server meets an slo, or its frontier: the highest
// throughput at each of some speeds for a user. It does no I/O: the outcomes of the probes so far go in, and the next
// probe or the result comes out.
//
// An agent asks for probes and sends them. The analysis works the outcomes out again from their rows, so a capacity
// rests on observations, as every other figure does.
package search

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The kinds of probe.
const (
	Ceiling = pb.ProbeKind_PROBE_KIND_CEILING
	Scout   = pb.ProbeKind_PROBE_KIND_SCOUT
	Trial   = pb.ProbeKind_PROBE_KIND_TRIAL
	Drain   = pb.ProbeKind_PROBE_KIND_DRAIN
)

// The bounds of a search.
const (
	MaxProbes  = 40
	MaxStreams = 4096
)

const (
	// shortPerStream is the fewest requests for each stream that leave a closed loop a steady part.
	shortPerStream = 8
	// Where a plan gives no size, a trial has trialPerStream requests for each stream, and at least minTrial.
	trialPerStream = 16
	minTrial       = 256
	// minRateTrial is larger, since a queue takes as many arrivals to build up before few slots as before many.
	minRateTrial = 1000

	drainRequests = 4
	maxDrains     = 3
)

// Search is what a lane asks for.
type Search struct {
	slo      *pb.Slo
	openLoop bool
	// requests and perStream are zero where the plan leaves a trial's size open.
	requests, perStream int
	// speeds is set for a frontier. Outcomes and the result are about the first.
	speeds []float64
}

// Of returns the search of a lane that has one, or the one search that serves several lanes of a frontier.
func Of(lanes ...*pb.Lane) Search {
	lane := lanes[0]
	s := Search{
		slo: lane.Slo, openLoop: lane.Search.OpenLoop, perStream: int(lane.Search.PerStream),
		requests: int(lane.Phases[len(lane.Phases)-1].Requests),
	}
	if lane.Frontier != nil {
		s.slo = &pb.Slo{Attainment: FrontierShare}
		for _, each := range lanes {
			s.speeds = append(s.speeds, each.Frontier.Speed)
		}
	}
	return s
}

// Step is a probe to send.
type Step struct {
	*pb.Probe
	Requests int
	// verdictOnly is set where it does not matter by how much the probe fails.
	verdictOnly bool
}

func closedLoop(kind pb.ProbeKind, streams, requests int) *Step {
	return &Step{Probe: &pb.Probe{Kind: kind, Streams: uint32(streams)}, Requests: requests}
}

// Next returns the probe to send after those given, or nil when the search is over.
func (s Search) Next(history []Outcome) *Step {
	switch {
	case len(history) >= MaxProbes || isHung(history):
		return nil
	case len(history) > 0 && history[len(history)-1].Abandoned:
		return closedLoop(Drain, 1, drainRequests)
	case s.speeds != nil:
		return s.nextOnFrontier(history)
	case isHopeless(history):
		return nil
	case s.openLoop:
		return s.nextRate(history)
	}
	return s.nextConcurrency(history)
}

// isHung reports whether the server has stopped answering, even one request at a time.
func isHung(history []Outcome) bool {
	recovered := func(o Outcome) bool { return o.Kind != Drain || !o.Abandoned }
	return len(history) >= maxDrains && !slices.ContainsFunc(history[len(history)-maxDrains:], recovered)
}

// HungAfter reports whether the server has stopped answering, and after what load.
func HungAfter(history []Outcome) (load string, hung bool) {
	if !isHung(history) || len(history) == maxDrains {
		return "", false
	}
	last := history[len(history)-maxDrains-1]
	words := text.WordsOfLoad(last.requests > last.Cases)
	if last.Rate > 0 {
		return words.Rate(fmt.Sprintf("%.3g", last.Rate)), true
	}
	return text.Count(int(last.Streams), words.Stream), true
}

// isHopeless reports whether not one request met the slo in the first two probes, which hardly load the server.
func isHopeless(history []Outcome) bool {
	loads := ofKinds(history, Ceiling, Scout, Trial)
	return len(loads) >= 2 && loads[0].Attainment == 0 && loads[1].Attainment == 0
}

func ofKinds(history []Outcome, kinds ...pb.ProbeKind) []*Outcome {
	var kept []*Outcome
	for i := range history {
		if slices.Contains(kinds, history[i].Kind) {
			kept = append(kept, &history[i])
		}
	}
	return kept
}

// bracket is the lightest load that failed and the heaviest below it that did not. Either may be nil.
type bracket struct{ pass, fail *Outcome }

// latestAtEachLoad lists the lightest first.
func latestAtEachLoad(probes []*Outcome) []*Outcome {
	latest := slices.Clone(probes)
	slices.Reverse(latest)
	slices.SortStableFunc(latest, func(x, y *Outcome) int { return cmp.Compare(x.Level(), y.Level()) })
	return slices.CompactFunc(latest, func(x, y *Outcome) bool { return x.Level() == y.Level() })
}

func bracketOf(probes []*Outcome, passes func(*Outcome) bool) (b bracket) {
	for _, probe := range latestAtEachLoad(probes) {
		if !passes(probe) {
			b.fail = probe
			break
		}
		b.pass = probe
	}
	return b
}

// middle returns the streams halfway between the ends, unless they are neighbours or within one part in so many.
func (b bracket) middle(parts uint32) (streams int, wide bool) {
	if b.pass == nil || b.fail == nil {
		return 0, false
	}
	return int(b.pass.Streams + b.gap()/2), b.gap() > max(1, b.pass.Streams/parts)
}

func (b bracket) gap() uint32 { return b.fail.Streams - b.pass.Streams }
