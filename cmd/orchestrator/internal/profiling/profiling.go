// Package profiling chooses what to profile of an experiment, says what that will cost, and checks that a profile ran
// the same servers (drift.go).
package profiling

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// change is how far a candidate is from the baseline in a lane.
type change struct {
	lane, candidate string
	regresses       bool
	// least is the smallest change that the interval allows, and size the estimate. Both are in percent.
	least, size float64
}

func (a change) compare(b change) int {
	if a.regresses != b.regresses {
		if a.regresses {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(a.least, b.least), cmp.Compare(a.size, b.size))
}

// Choose fills in the lane and the candidate that changed most, a failed gate's first. A name narrows the choice.
func Choose(d *document.Document, lane, arm string) (*pb.Profile, error) {
	var changes []change
	var lanes, arms []string
	for _, letter := range slices.Sorted(maps.Keys(d.Arms))[1:] {
		arms = append(arms, d.Arms[letter].Name)
		lanes = nil
		for _, name := range d.LaneOrder {
			if d.Lanes[name].Divergence {
				continue
			}
			lanes = append(lanes, name)
			if cmp.Or(lane, name) == name && cmp.Or(arm, d.Arms[letter].Name) == d.Arms[letter].Name &&
				engineOf(d, letter) != "" {
				changes = append(changes, changeIn(d, name, letter))
			}
		}
	}
	switch {
	case d.Simulated:
		return nil, errors.New("the simulator has no profiler; explain without --profile says what is known")
	case lane != "" && !slices.Contains(lanes, lane):
		return nil, fmt.Errorf("no timed lane is named %q%s", lane, text.Suggest(lane, lanes))
	case arm != "" && !slices.Contains(arms, arm):
		return nil, fmt.Errorf("no candidate is named %q%s", arm, text.Suggest(arm, arms))
	case len(changes) == 0:
		return nil, fmt.Errorf("experiment %s has no timed lane with a candidate that started", d.ID)
	}
	most := slices.MaxFunc(changes, change.compare)
	return &pb.Profile{
		Of: d.ID, Lane: most.lane, Concurrency: streams(d.Lanes[most.lane]),
		Candidate: uint32(experiment.ArmOf(most.candidate)),
		Engines:   []string{engineOf(d, "A"), engineOf(d, most.candidate)},
	}, nil
}

func changeIn(d *document.Document, lane, candidate string) change {
	c := change{lane: lane, candidate: candidate}
	for _, gate := range d.Gates {
		if gate.Lane == lane && gate.Candidate == candidate && gate.Verdict == document.Regress {
			c.regresses = true
		}
	}
	for _, effect := range d.Lanes[lane].Effects {
		watched := effect.Metric == d.Lanes[lane].PrimaryMetric || effect.Change != ""
		if effect.Candidate != candidate || !watched || !effect.Percent.Known() {
			continue
		}
		c.size = max(c.size, math.Abs(float64(effect.Percent)))
		if effect.Unit == document.UnitPercent && (effect.Low > 0 || effect.High < 0) {
			c.least = max(c.least, float64(effect.Low), float64(-effect.High))
		}
	}
	return c
}

func engineOf(d *document.Document, arm string) string {
	for _, launch := range d.Provenance.Incarnations {
		if launch.Arm == arm && launch.Engine != "" {
			return launch.Engine
		}
	}
	return ""
}

// streams is the lane's concurrency, or else how many requests the baseline had in flight in its last phase.
func streams(lane *document.Lane) uint32 {
	if lane.Concurrency > 0 {
		return lane.Concurrency
	}
	for _, launch := range lane.Incarnations {
		if launch.Arm == "A" && len(launch.Phases) > 0 {
			if inFlight := launch.Phases[len(launch.Phases)-1].MeanInFlight; inFlight.Known() {
				return uint32(max(1, math.Round(float64(inFlight))))
			}
		}
	}
	return 1
}

// Cost says what a profile's schedule will take, going by the experiment that it is of.
func Cost(d *document.Document, profile *pb.Profile, s *pb.Schedule) string {
	lane := s.Lanes[0]
	warmup, measured := lane.Phases[0].Requests, lane.Phases[len(lane.Phases)-1].Requests
	rounds := 1 + math.Ceil(float64(measured)/float64(lane.Concurrency))
	seconds := 0.0
	for _, letter := range []string{"A", experiment.Letter(profile.Candidate)} {
		if arm := d.Lanes[profile.Lane].Arms[letter]; arm != nil {
			seconds += rounds*mean(arm.Metrics, metric.E2E.Name) + startup(d, letter)
		}
	}
	least := time.Duration(max(1, seconds*float64(profile.Launches)) * float64(time.Second)).Round(time.Second)
	return fmt.Sprintf("profile of %s against %s in lane %s: %s, each tracing up to %s of %s after a warm-up of %d; "+
		"expect %s, and more to write the traces", s.Arms[1].Name, s.Arms[0].Name, profile.Lane,
		text.Count(2*profile.Launches, "launch"), text.Count(profile.Steps, "step"), text.Count(measured, "request"),
		warmup, least)
}

func startup(d *document.Document, arm string) (seconds float64) {
	for _, lane := range d.Lanes {
		if figures := lane.Arms[arm]; figures != nil {
			seconds = max(seconds, mean(figures.Metrics, metric.Startup.Name))
		}
	}
	return seconds
}

func mean(metrics document.Metrics, name string) float64 {
	if value := metrics[name].Stat(metric.Mean); value.Known() {
		return float64(value)
	}
	return 0
}
