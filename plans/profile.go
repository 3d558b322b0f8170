package plans

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The limits on a profile.
const (
	MaxProfileLaunches = 100
	MaxProfileSteps    = 10_000
)

// leastProfiledRequests gives a lane of one stream and short answers more than a step or two.
const leastProfiledRequests = 4

// shrinkToProfile leaves the baseline, one candidate and a few requests of one lane, if the selection asks for a
// profile. It comes after the plan's own credentials have been noted, since the key that it adds deserves no warning.
func (l *loader) shrinkToProfile() {
	p := l.plan.GetSelection().GetProfile()
	if p == nil {
		return
	}
	s := l.schedule
	if err := checkProfile(s, p); err != nil {
		l.FaultInFile("%v", err)
		return
	}
	withoutVerdict(s, "profile", (p.Launches+1)/2)
	s.Part = true
	s.Together = false
	s.DropFailedArms = false
	s.ProfileSteps = p.Steps
	s.Arms = []*pb.Arm{s.Arms[0], s.Arms[p.Candidate]}
	for i, arm := range s.Arms {
		if err := profileArm(arm, p.Engines[i], p); err != nil {
			l.FaultInFile("arm %s cannot be profiled: %v", arm.Name, err)
			return
		}
	}
	if isNewKey(p.AdminKey) {
		all := credential.Set{}
		maps.Copy(all, s.Credentials)
		all.Add(credential.Found{Name: "PROFILER_KEY", Value: p.AdminKey})
		s.Credentials = all
	}
	l.keepLanes(withTwin(s.Lanes, p.Lane))
	for _, lane := range s.Lanes {
		shrinkToRound(lane, p.Concurrency)
	}
	order := mirroredOrder
	if p.Launches == 1 {
		order = orderAsListed
	}
	s.Blocks = layOutBlocks(s, laneGroups(s.Lanes, ""), nil, order)
}

func checkProfile(s *pb.Schedule, p *pb.Profile) error {
	switch {
	case p.Launches == 0 || p.Launches > MaxProfileLaunches || p.Launches > 1 && p.Launches%2 == 1:
		return fmt.Errorf("a profile launches each arm once, or an even number of times up to %d", MaxProfileLaunches)
	case p.Steps == 0 || p.Steps > MaxProfileSteps:
		return fmt.Errorf("a profile traces from 1 to %d steps", MaxProfileSteps)
	case p.Candidate == 0 || int(p.Candidate) >= len(s.Arms) || len(p.Engines) != 2 || p.Concurrency > maxConcurrency:
		return errors.New("a profile needs one of the plan's candidates, two engines and an allowed concurrency")
	case len(withTwin(s.Lanes, p.Lane)) == 0:
		return fmt.Errorf("no lane is named %q", text.Clip(p.Lane, maxNameBytes))
	}
	return nil
}

func isNewKey(key string) bool { return key != "" && len(vars.Names(key)) == 0 }

// withTwin names a lane, and those that it cannot run without.
func withTwin(lanes []*pb.Lane, name string) map[string]bool {
	chosen := map[string]bool{}
	for _, lane := range lanes {
		if lane.Name == name {
			chooseWithCompanions(chosen, lanes, lane)
		}
	}
	return chosen
}

// shrinkToRound sends a request on each stream. A rate would trace only the first seconds, in which batches still grow.
func shrinkToRound(lane *pb.Lane, streams uint32) {
	cache := lane.Cache
	isPrime := func(phase *pb.Phase) bool { return phase.Kind == pb.PhaseKind_PHASE_KIND_PRIME }
	primes := slices.ContainsFunc(lane.Phases, isPrime)
	shrinkLane(lane)
	lane.Cache = cache
	lane.Concurrency = max(1, streams)
	lane.MaxInFlight = 0
	lane.ScrapeEachRequest = false
	lane.EqualOutput = false
	lane.EqualWork = false
	measured := lane.Phases[0]
	measured.Requests = max(leastProfiledRequests, lane.Concurrency)
	lane.Phases = []*pb.Phase{{Name: "warmup", Kind: pb.PhaseKind_PHASE_KIND_WARMUP, Requests: lane.Concurrency}}
	if primes {
		lane.Phases = append(lane.Phases, &pb.Phase{Name: "prime", Kind: pb.PhaseKind_PHASE_KIND_PRIME})
	}
	lane.Phases = append(lane.Phases, measured)
}
