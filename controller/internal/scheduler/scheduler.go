// Package scheduler decides what runs where, and when an experiment has ended.
//
// The store is the truth. Each pass reads it, compares it with what the agents last said, and commits the difference
// before any agent hears of it. A pass that fails is simply made again, and a restart is only another pass.
package scheduler

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// concurrentAnalyses bounds the memory that reports can take.
	concurrentAnalyses = 2
	// concurrentDeliveries keeps commits short, so that agents come back in small waves and other calls get their turn.
	concurrentDeliveries = 64
)

// Scheduler runs a controller's experiments.
type Scheduler struct {
	// RowsStored and AttemptsLost count since the start.
	RowsStored, AttemptsLost atomic.Int64

	store      *store.Store
	lease      time.Duration
	log        *slog.Logger
	due        chan struct{}
	analyses   chan struct{}
	deliveries chan struct{}
	judges     sync.WaitGroup
	// roster is held from a change in an agent's stored record until the change is in agents.
	roster sync.RWMutex

	mu     sync.Mutex
	agents map[string]*presence
	// orders and waiting are what the last pass found, by agent and by experiment.
	orders  map[string]order
	waiting map[string][]string
	// owners counts the commands that run each local experiment.
	owners  map[string]int
	judging map[string]bool
	// passed is closed and replaced after each pass.
	passed chan struct{}
}

// order is an open attempt, for the boot that it was assigned to.
type order struct {
	*pb.Assignment
	boot string
}

// New returns a scheduler in which every lease starts afresh.
func New(data *store.Store, lease time.Duration, log *slog.Logger) (*Scheduler, error) {
	s := &Scheduler{
		store: data, lease: lease, log: log, due: make(chan struct{}, 1),
		analyses: make(chan struct{}, concurrentAnalyses), deliveries: make(chan struct{}, concurrentDeliveries),
		agents: map[string]*presence{}, owners: map[string]int{}, judging: map[string]bool{}, passed: make(chan struct{}),
	}
	return s, data.View(func(tx *store.Tx) error {
		for _, agent := range tx.Agents() {
			s.agents[agent.Id] = &presence{Agent: agent}
		}
		// An agent that reconnects must hear at once that its block is still wanted.
		s.publish(s.newPass(tx))
		return nil
	})
}

// Run makes passes until ctx ends.
func (s *Scheduler) Run(ctx context.Context) {
	defer s.judges.Wait()
	s.judges.Go(func() { s.countSilence(ctx) })
	for reported := ""; ; {
		if err := s.makePass(ctx); err != nil && err.Error() != reported {
			reported = err.Error()
			s.log.Error("cannot schedule", "cause", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-s.due:
		}
	}
}

func (s *Scheduler) wake() { signal(s.due) }

func signal(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

func (s *Scheduler) heartbeat() time.Duration { return min(s.lease/6, 5*time.Second) }

// countSilence counts ticks, not the clock, so that the time in which the controller did not run costs no lease.
func (s *Scheduler) countSilence(ctx context.Context) {
	tick := min(s.lease/10, time.Second)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(tick):
		}
		s.mu.Lock()
		for _, agent := range s.agents {
			agent.silence += tick
		}
		s.mu.Unlock()
		s.wake()
	}
}

func (s *Scheduler) makePass(ctx context.Context) error {
	var p *pass
	if err := s.store.Update(func(tx *store.Tx) error {
		p = s.newPass(tx)
		for _, e := range p.experiments {
			p.settle(e)
		}
		p.assign()
		return nil
	}); err != nil {
		return err
	}
	for _, event := range p.events {
		event()
	}
	s.publish(p)
	for _, e := range p.experiments {
		if e.State == pb.ExperimentState_EXPERIMENT_STATE_CONCLUDING || e.State == pb.ExperimentState_EXPERIMENT_STATE_RUNNING && e.lookIsDue() {
			s.startJudge(ctx, e.Id)
		}
	}
	return s.forgetAbsent()
}

func (s *Scheduler) publish(p *pass) {
	orders, waiting := map[string]order{}, map[string][]string{}
	for _, e := range p.experiments {
		waiting[e.Id] = e.waiting
		for _, attempt := range e.attempts {
			if isOpen(attempt) {
				orders[attempt.AgentId] = order{e.assignment(attempt), attempt.AgentBootId}
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.orders
	s.orders, s.waiting = orders, waiting
	for id, agent := range s.agents {
		if agent.session != nil && !sameKey(before[id].GetKey(), orders[id].GetKey()) {
			signal(agent.session.due)
		}
	}
	close(s.passed)
	s.passed = make(chan struct{})
}

// Changed is closed after the next pass.
func (s *Scheduler) Changed() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.passed
}

func sameKey(a, b *pb.AttemptKey) bool {
	return a.GetBlock() == b.GetBlock() && a.GetAttempt() == b.GetAttempt() && a.GetExperiment() == b.GetExperiment()
}
