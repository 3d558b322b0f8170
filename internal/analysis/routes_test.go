package analysis

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/orchestrator/orchestrator/internal/analysis/estimate"
	"github.com/orchestrator/orchestrator/internal/analysis/judge"
	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/internal/testkit/drifting"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// rig is a host with a lane to run on it, and the truth about the two.
type rig struct {
	name   string
	host   drifting.Host
	lane   string
	source document.NoiseSource
	way    document.Way
}

func hostWith(launch, host, request float64, memory, startup time.Duration) drifting.Host {
	return drifting.Host{
		LaunchNoise: launch, HostNoise: host, RequestNoise: request, Memory: memory, Startup: startup,
		Request: time.Second,
	}
}

const serial = "requests: 32"

var rigs = []rig{
	{"launches", hostWith(0.05, 0, 0.03, 0, time.Minute), serial, document.FromLaunches, document.MoreBlocks},
	{"requests", hostWith(0.005, 0, 0.3, 0, 4*time.Minute), serial, document.FromRequests, document.LongerPhases},
	{
		"host", hostWith(0.005, 0.1, 0.03, 8*time.Second, time.Minute), serial,
		document.FromHost, document.LaunchTogether,
	},
	{
		"host, slower than a phase", hostWith(0.005, 0.08, 0.03, time.Minute, time.Minute), serial,
		document.FromHost, document.LaunchTogether,
	},
	{
		"host and launches", hostWith(0.025, 0.1, 0.03, 8*time.Second, time.Minute), serial,
		document.FromHost, document.LaunchTogether,
	},
	{
		"host, 4 streams", hostWith(0.005, 0.1, 0.03, 8*time.Second, time.Minute),
		"concurrency: 4, requests: 8, iterations: 16, primary_metric: request_rate",
		document.FromHost, document.LaunchTogether,
	},
}

func (r rig) schedule(t testing.TB, seed uint64, keys string, iterations int) *pb.Schedule {
	s := schedule(t, seed, 2, gate+"\n"+keys, r.lane)
	phases := &s.Lanes[0].Phases
	for len(*phases) < iterations {
		first := (*phases)[0]
		*phases = append(*phases, &pb.Phase{Name: fmt.Sprint(len(*phases)), Kind: first.Kind, Requests: first.Requests})
	}
	return s
}

func (r rig) run(t testing.TB, s *pb.Schedule) (*drifting.Experiment, *document.Document) {
	t.Helper()
	e := r.host.Run(s)
	d, err := Analyze(e.Snapshot, e.Records)
	Must(t, err)
	return e, d
}

// firstInconclusive tries seeds from the given one on.
func (r rig) firstInconclusive(t testing.TB, seed uint64) (*pb.Schedule, *document.Document) {
	for ; ; seed++ {
		planned := r.schedule(t, seed, "blocks: 4", 0)
		if _, d := r.run(t, planned); d.Verdict == document.Inconclusive {
			return planned, d
		}
	}
}

// followed is what came of following a route.
type followed struct {
	decided bool
	// minutes is the time until it stopped. allMinutes and halfWidth are what all its blocks gave.
	minutes, allMinutes, halfWidth float64
}

func (r rig) follow(t testing.TB, planned *pb.Schedule, route document.Route) followed {
	kept := len(planned.Blocks)
	s := experiment.Extended(planned, uint32(kept+route.Blocks))
	if route.Way != document.MoreBlocks {
		keys := fmt.Sprintf("blocks: {min: %d, max: %d}", route.MinBlocks, route.Blocks)
		if route.Way == document.LaunchTogether {
			keys += together
		}
		kept = 0
		s = r.schedule(t, planned.Seed+1e9, keys, route.Iterations["l0"])
	}
	e := r.host.Run(s)
	var o followed
	c := tally.New(s, tally.ForGates)
	for i, attempt := range e.Attempts {
		Must(t, c.AddAttempt(attempt, e.Records))
		if i < kept {
			continue
		}
		o.allMinutes += float64(attempt.ClosedUnixUs-attempt.AssignedUnixUs) / 60e6
		if !o.decided {
			o.minutes = o.allMinutes
			o.decided = c.Blocks >= route.MinBlocks && judge.All(c, estimate.AlphaNow(c)).Decided()
		}
	}
	last := judge.All(c, estimate.AlphaNow(c)).Trials[0]
	o.halfWidth = float64(last.Result.High-last.Result.Low) / 2
	return o
}

func TestNoiseIsBookedToItsSource(t *testing.T) {
	for _, r := range rigs[:3] {
		_, d := r.run(t, r.schedule(t, 1, "blocks: 60", 0))
		noise := d.Lanes["l0"].Noise[0]
		Equal(t, r.name+": source", noise.Source, r.source)
		Near(t, r.name+": request", noise.Request, 100*r.host.RequestNoise, 15*r.host.RequestNoise)
		level := stats.Drift{Slow: r.host.HostNoise * r.host.HostNoise, Memory: r.host.Memory.Seconds()}
		Near(t, r.name+": host", noise.Host, 100*math.Sqrt(level.SlowMean(32)), 1)
	}
}

func TestWhatACaseCostsInEveryLaunchIsNoNoise(t *testing.T) {
	s := schedule(t, 1, 2, "blocks: 4", "requests: 16")
	d := model{schedule: s, fill: func(at place, row *pb.Row) {
		scale(row, noiseAt(1, at, 0.05, 0.01))
		if at.arm == 1 && at.index >= 8 {
			scale(row, 2)
		}
	}}.analyze(t)
	noise := d.Lanes["l0"].Noise[0]
	Equal(t, "source", noise.Source, document.FromLaunches)
	Near(t, "request", noise.Request, 1, 0.3)
	Near(t, "host", noise.Host, 0, 0)
}

func TestAPercentileRestsOnFewerRequestsThanAMean(t *testing.T) {
	s := schedule(t, 1, 2, "blocks: 20\ngates: [{stat: p95, max_regression: 0%}]", "requests: 64")
	d := model{schedule: s, fill: noisy(1, 0, 0.03, 0.2)}.analyze(t)
	Equal(t, "the mean's noise", d.Lanes["l0"].Noise[0].Source, document.FromLaunches)
	Equal(t, "the percentile's noise", d.Gates[0].NoiseSource, document.FromRequests)
}

func TestTheCheapestRouteFollowsFromTheNoise(t *testing.T) {
	const tries = 7
	for _, r := range rigs[:3] {
		var right, helps int
		for try := range uint64(tries) {
			_, d := r.firstInconclusive(t, 100*try)
			if len(d.Routes) > 0 && d.Routes[0].Way == r.way {
				right++
			}
			if d.Gates[0].MoreRequestsHelp == (r.source != document.FromLaunches) {
				helps++
			}
		}
		AtLeast(t, r.name+": the right way", right, 1+tries/2)
		AtLeast(t, r.name+": right about more requests", helps, 1+tries/2)
	}
}

func TestArmsWithSetupsOfTheirOwnAreNotAdvisedToLaunchTogether(t *testing.T) {
	r := rigs[2]
	planned, _ := r.firstInconclusive(t, 1)
	planned.Arms[1].Setup = []string{"limit"}
	_, d := r.run(t, planned)
	isTogether := func(route document.Route) bool { return route.Way == document.LaunchTogether }
	Equal(t, "advised", slices.ContainsFunc(d.Routes, isTogether), false)
}

// outcomes gathers those of one kind of route. Widths and paces are over their forecasts.
type outcomes struct {
	cheapest, decided  int
	forecasts, minutes []float64
	widths, paces      []float64
}

func (o *outcomes) add(route document.Route, f followed) {
	if f.decided {
		o.decided++
	}
	o.forecasts = append(o.forecasts, route.Minutes)
	o.minutes = append(o.minutes, f.minutes)
	o.paces = append(o.paces, f.allMinutes/route.MaxMinutes)
	o.widths = append(o.widths, f.halfWidth/float64(route.HalfWidth))
}

// mostMinutes keeps the few routes out that would take days, on a host and here.
const mostMinutes = 1000

func (r rig) followAdvice(t *testing.T, count int) (rightSource int, byWay map[document.Way]*outcomes) {
	byWay = map[document.Way]*outcomes{}
	seed := uint64(1)
	for range count {
		planned, first := r.firstInconclusive(t, seed)
		seed = planned.Seed + 1
		if first.Gates[0].NoiseSource == r.source {
			rightSource++
		}
		for i, route := range first.Routes {
			o := cmp.Or(byWay[route.Way], &outcomes{})
			byWay[route.Way] = o
			if i == 0 {
				o.cheapest++
			}
			if route.MaxMinutes < mostMinutes {
				o.add(route, r.follow(t, planned, route))
			}
		}
	}
	return rightSource, byWay
}

func TestAdviceHoldsWhenItIsFollowed(t *testing.T) {
	Slow(t)
	count := *experiments / 20
	median := func(values []float64) float64 { return stats.Describe(values).Median }
	for _, r := range rigs {
		rightSource, byWay := r.followAdvice(t, count)
		t.Logf("%s: the source was right in %d of %d", r.name, rightSource, count)
		advised := 0
		for way, o := range byWay {
			advised += o.cheapest
			t.Logf("  %s: cheapest in %d; decided %d of %d, in %.0f minutes, forecast %.0f; pace %.2f, width %.2f",
				way, o.cheapest, o.decided, len(o.minutes), median(o.minutes), median(o.forecasts),
				median(o.paces), median(o.widths))
		}
		o := byWay[r.way]
		AtLeast(t, r.name+": the right way is the cheapest", o.cheapest, 1+advised/2)
		Near(t, r.name+": minutes over their forecast", median(o.paces), 1, 0.05)
		AtLeast(t, r.name+": decided", o.decided, len(o.minutes)/2)
		if r.way != document.MoreBlocks {
			AtMost(t, r.name+": width over its forecast", median(o.widths), 1.2)
		}
	}
}
