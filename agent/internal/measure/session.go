package measure

import (
	"context"
	"slices"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/agent/internal/telemetry/sampler"
	"github.com/orchestrator/orchestrator/agent/internal/telemetry/scrape"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	"github.com/orchestrator/orchestrator/internal/workload"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Target is a launch to measure. The fields after Sink may be left out.
type Target struct {
	Launch *pb.Incarnation
	// Endpoints is its arm, with the addresses and keys filled in.
	Endpoints *pb.Arm
	Sink      Sink

	// Replicas is set for an arm that runs on a gang, in the order of its roles. Endpoints then has the url of the
	// first that serves.
	Replicas []roles.Replica
	// Turns is set where other launches are measured in between.
	Turns Turns
	// AroundPhase encloses each measured phase. It calls settle after it has sent requests of its own.
	AroundPhase func(ctx context.Context, lane, phase string, measure func() error, settle func()) error
	// Watch observes the hosts for as long as a phase sends its load.
	Watch func(context.Context, Load) (hosts []sampler.Source, stop func() *pb.WatchPhaseResponse)
}

// Sink takes a launch's records.
type Sink interface {
	Record(*pb.Record)
	// Row may hold a row back, until Flush has returned.
	Row(context.Context, *pb.Row)
	Flush(context.Context)
}

// Load describes a phase to those that watch it.
type Load struct {
	Measured bool
	// SharesGPUs is set where they also serve another launch's turns, or another lane.
	SharesGPUs bool
}

// Session measures one launch.
type Session struct {
	Target
	// Log is to be told what the launch's processes write.
	Log sampler.Log

	block    *Block
	schedule *pb.Schedule
	// discarded is set for a launch that only fills caches.
	discarded bool
	// server is the arm's, or the first of the replicas that take its load. Its peers are the others.
	server *engine.Server
	peers  []*replica
	// takers send the load, one to each of those. They are known after Prepare.
	takers []*engine.Server
	// roles is empty for an arm that has none.
	roles    []*role
	scrapers scrape.Group
	// gauges has a source for each server whose pages have some.
	gauges []sampler.Source
	// measured holds the workloads whose measured cases this server has been sent.
	measured map[*workload.Source]bool
	traffic  traffic
}

// NewSession sends nothing yet. The caller must close it.
func (b *Block) NewSession(target Target) (*Session, error) {
	server, err := engine.New(target.Endpoints, b.omitted, b.Abort)
	if err != nil {
		return nil, err
	}
	schedule := b.Assignment.Schedule
	s := &Session{
		Target: target, block: b, schedule: schedule, server: server,
		discarded: experiment.IsDiscarded(target.Launch.Name), measured: map[*workload.Source]bool{},
	}
	if err := s.meetReplicas(); err != nil {
		return nil, err
	}
	s.server.KeepsModel = comparesModels(schedule.Arms)
	s.server.SharesURL = sharesURLWithOtherModel(schedule.Arms, schedule.Arms[target.Launch.Arm])
	return s, nil
}

// Close closes the connections to the servers.
func (s *Session) Close() { s.closeCalls() }

// Run sends every phase of the block, and then the canary. Prepare comes first.
func (s *Session) Run(ctx context.Context) error {
	for lanes := s.block.cases.lanes; len(lanes) > 0; {
		together := experiment.WithCompanions(lanes, lanes[0])
		if err := s.runLanes(ctx, together); err != nil {
			return err
		}
		lanes = lanes[len(together):]
	}
	s.askCanary(ctx)
	return nil
}

// runLanes runs a lane, or some that run alongside each other. Those warm up one by one.
func (s *Session) runLanes(ctx context.Context, lanes []*pb.Lane) error {
	var measured []*pb.Phase
	for _, lane := range lanes {
		first := slices.IndexFunc(lane.Phases, isMeasured)
		for _, phase := range lane.Phases[:first] {
			if err := s.runPhase(ctx, []*pb.Lane{lane}, phase, 0); err != nil {
				return err
			}
		}
		if len(lane.Phases)-first > len(measured) {
			measured = lane.Phases[first:]
		}
	}
	for iteration, phase := range measured {
		if err := s.runPhase(ctx, lanes, phase, iteration); err != nil {
			return err
		}
	}
	return nil
}

// runPhase counts the measured phases from 0 in iteration. Those before them go with the first.
func (s *Session) runPhase(ctx context.Context, lanes []*pb.Lane, phase *pb.Phase, iteration int) error {
	if s.discarded && phase.Kind != pb.PhaseKind_PHASE_KIND_WARMUP {
		return nil
	}
	s.awaitPhase(ctx, iteration)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	lane := lanes[0]
	if !isMeasured(phase) {
		return s.sendPhase(ctx, lane, phase, nil)
	}
	measure := s.underProfilers(ctx, func() error {
		switch {
		case len(lanes) > 1:
			return s.sendAlongside(ctx, lanes, phase.Name)
		case lane.Search != nil:
			return s.runSearch(ctx, lane, phase)
		}
		return s.sendPhase(ctx, lane, phase, nil)
	})
	if s.AroundPhase == nil {
		return measure()
	}
	return s.AroundPhase(ctx, lane.Name, phase.Name, measure, func() { s.forgetOtherRequests(ctx) })
}

func isMeasured(phase *pb.Phase) bool { return phase.Kind == pb.PhaseKind_PHASE_KIND_MEASURED }
