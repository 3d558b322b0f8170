package search

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func searchOf(openLoop bool) Search {
	slo := &pb.Slo{Limits: map[string]float64{"ttft": 1, "tpot": 0.1}, Attainment: 0.99}
	return Search{slo: slo, openLoop: openLoop}
}

// run gives each probe the outcome of a server that completes 10 requests a second in each of 8 slots, as changed.
func run(s Search, change func(*Outcome)) (history []Outcome) {
	for step := s.Next(nil); step != nil; step = s.Next(history) {
		o := Outcome{
			Probe: step.Probe, Planned: step.Requests, Cases: step.Requests, Served: step.Requests, Margin: -1,
			Worst: "ttft", Attainment: 1, Throughput: 10 * float64(min(8, step.Streams)),
		}
		change(&o)
		history = append(history, o)
	}
	return history
}

func lose(o *Outcome) {
	o.Margin = math.Inf(1)
	o.Worst = Failures
	o.losing = true
}

func TestWhatASearchFinds(t *testing.T) {
	linearTo := func(level float64) func(*Outcome) { return func(o *Outcome) { o.Margin = o.Level()/level - 1 } }
	losesPast := func(streams uint32) func(*Outcome) {
		return func(o *Outcome) {
			if o.Streams > streams {
				lose(o)
			}
		}
	}
	for name, c := range map[string]struct {
		openLoop  bool
		change    func(*Outcome)
		capacity  float64
		limitedBy string
	}{
		"a rate near the ceiling":    {true, linearTo(61), 61, "ttft"},
		"a rate far under it":        {true, linearTo(7), 7, "ttft"},
		"a loose slo":                {true, func(*Outcome) {}, 80 * 31 / 32.0, Throughput},
		"a rate, with 5 admitted":    {true, losesPast(5), 50 * 31 / 32.0, Throughput},
		"streams":                    {false, linearTo(100.5), 100.5, "ttft"},
		"streams, with 100 admitted": {false, losesPast(100), 100, Failures},
		"streams without end":        {false, func(*Outcome) {}, MaxStreams, Range},
	} {
		s := searchOf(c.openLoop)
		result := s.Conclude(run(s, c.change))
		Near(t, name, result.Capacity, c.capacity, 1e-9)
		Equal(t, name+": limited by", result.LimitedBy, c.limitedBy)
	}
}

func TestAnOverloadIsDrainedAndAHangEndsTheSearch(t *testing.T) {
	for drainsNeeded, want := range map[int]string{2: "4 true", 99: "NaN false"} {
		s := searchOf(false)
		stuck := 0
		history := run(s, func(o *Outcome) {
			switch {
			case o.Kind == Drain:
				stuck--
			case stuck > 0:
				t.Errorf("%v was sent before the server had drained", o.Probe)
			case o.Streams > 4:
				stuck = drainsNeeded
			}
			if o.Abandoned = stuck > 0; o.Abandoned {
				lose(o)
			}
		})
		load, hung := HungAfter(history)
		Equal(t, "capacity, and recovery", fmt.Sprint(s.Conclude(history).Capacity, !hung), want)
		if hung {
			Equal(t, "the load that hung it", load, "8 streams")
		}
	}
}

func TestAnyServerEndsItsSearchAtALoadThatPassed(t *testing.T) {
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := searchOf(seed%2 == 0)
		history := run(s, func(o *Outcome) {
			o.Margin = random.NormFloat64() - 0.5
			o.Throughput *= 0.5 + random.Float64()
			if o.Abandoned = random.IntN(10) == 0; o.Abandoned {
				lose(o)
			}
		})
		AtMost(t, "probes", len(history), MaxProbes)
		r := s.Conclude(history)
		Equal(t, "a capacity goes with a pass", math.IsNaN(r.Capacity), r.Pass == nil)
		if r.Pass != nil && (r.Pass.Kind != Trial || !r.Pass.Passed() || r.Fail != nil && r.Capacity > r.Fail.Level()) {
			t.Errorf("seed %d: %g rests on %+v and %+v", seed, r.Capacity, r.Pass, r.Fail)
		}
	}
}

func TestPatienceFollowsTheSLOAndTheSlowestAnswer(t *testing.T) {
	p := searchOf(true).NewPatience()
	_, bounded := p.For(10)
	Equal(t, "bounded before any answer", bounded, false)
	p.Learn(&pb.Row{Ok: true, FirstOutputUs: new(int64(1000)), EndUs: 2000})
	wait, _ := p.For(10)
	Equal(t, "ten times the slo", wait, 20*time.Second)
	p.Learn(&pb.Row{Ok: true, FirstOutputUs: new(int64(3e6)), EndUs: 3e6})
	wait, _ = p.For(10)
	Equal(t, "ten times the slowest", wait, 40*time.Second)
	_, bounded = p.For(0)
	Equal(t, "bounded for an answer of any length", bounded, false)
}
