package measure

import (
	"context"
	"fmt"
	"hash/fnv"
	"sync"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/load"
	"github.com/orchestrator/orchestrator/internal/experiment/search"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// prober follows a lane's search through one launch.
type prober struct {
	search search.Search
	// arrivalSeed is equal within a pair, and new for each, so that one sequence's luck averages out.
	arrivalSeed uint64
	history     []search.Outcome
	// step is the probe in progress, or the next one. It is nil at the end.
	step *search.Step

	mu       sync.Mutex
	tally    *search.Tally
	patience *search.Patience
	cutShort bool
}

// runSearch sends probes in place of a measured phase, whose cases they take.
func (s *Session) runSearch(ctx context.Context, lane *pb.Lane, measured *pb.Phase) error {
	seed := fnv.New64a()
	fmt.Fprintln(seed, s.schedule.Seed, s.block.Assignment.Block.Number, s.Launch.Half)
	plan := search.Of(search.Sharing(s.schedule.Lanes, lane)...)
	p := &prober{search: plan, arrivalSeed: seed.Sum64(), step: plan.Next(nil), patience: plan.NewPatience()}
	for p.step != nil {
		phase := &pb.Phase{Name: search.PhaseName(len(p.history)), Kind: measured.Kind, Requests: measured.Requests}
		if err := s.sendPhase(ctx, lane, phase, p); err != nil {
			return err
		}
	}
	if load, hung := search.HungAfter(p.history); hung {
		// Every later lane would wait out its timeouts too.
		return fmt.Errorf("its server hung in lane %s: after %s it stopped answering, even one request at a time",
			lane.Name, load)
	}
	return nil
}

// shape gives a phase the load of the next probe.
func (p *prober) shape(phase *load.Phase, lane *pb.Lane) {
	p.tally = p.search.NewTally(*p.step)
	p.cutShort = false
	phase.Count = p.step.Requests
	phase.Streams = int(p.step.Streams)
	if lane.Frontier != nil {
		phase.Cases = search.Rotated(phase.Cases, p.arrivalSeed)
	}
	if p.step.Rate > 0 {
		phase.Arrivals = load.StretchedArrivals(p.arrivalSeed, p.step.Rate, lane.ArrivalCv, phase.Count)
	}
	phase.Transport = load.Impatient{Transport: phase.Transport, Patience: p.patienceFor}
	phase.Enough = p.hasSeenEnough
}

func (p *prober) patienceFor(maxTokens uint32) (time.Duration, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.patience.For(maxTokens)
}

func (p *prober) hasSeenEnough() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cutShort = p.cutShort || p.tally.CannotPass()
	return p.cutShort
}

func (p *prober) add(row *pb.Row) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tally.Add(row)
	p.patience.Learn(row)
}

// finish judges the probe that has been sent, and chooses the next.
func (p *prober) finish(end *pb.PhaseEnd) {
	p.history = append(p.history, p.tally.Outcome(p.cutShort, p.history))
	p.step = p.search.Next(p.history)
	end.CutShort = p.cutShort
	end.EndsSearch = p.step == nil
}
