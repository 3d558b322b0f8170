// Package scheduler keeps the agents' sessions and leases, and commits what placement decides.
//
// The store is the truth. Each round reads it, has placement compare it with what the agents last said, and commits the
// difference before any agent hears of it. A round that fails is simply made again, and a restart is only one more.
//
// scheduler.go runs the rounds. sessions.go admits agents and takes their heartbeats, leases.go expires the silent
// ones, fleet.go lists, drains and forgets them, and copies.go refuses a second agent with the same identity.
// endpoints.go tells a gang's leader how to reach its nodes, and service.go a webhook of agents that leave service.
package scheduler

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/orchestrator/orchestrator/controller/internal/placement"
	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/controller/internal/webhook"
	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Scheduler gives a controller's blocks to its agents.
type Scheduler struct {
	// AttemptsLost counts since the start.
	AttemptsLost atomic.Int64

	store    *store.Store
	lease    time.Duration
	log      *slog.Logger
	roundDue chan struct{}
	// lastErr and live are kept from one round to the next, and only rounds use them.
	lastErr error
	live    store.LiveReader
	// roster is held from a change in an agent's stored record until the change is in agents.
	roster sync.RWMutex

	mu     sync.Mutex
	agents map[string]*member
	// decided is what the last round committed. It is replaced, never changed.
	decided placement.Decisions
	// roundDone is closed and replaced after each round.
	roundDone chan struct{}
}

// New returns a scheduler in which every lease starts afresh.
func New(data *store.Store, lease time.Duration, log *slog.Logger) (*Scheduler, error) {
	s := &Scheduler{
		store:     data,
		lease:     lease,
		log:       log,
		roundDue:  make(chan struct{}, 1),
		agents:    map[string]*member{},
		roundDone: make(chan struct{}),
	}
	var state placement.State
	if err := data.View(func(tx *store.Tx) error {
		for _, agent := range tx.Agents() {
			s.agents[agent.Id] = &member{record: agent}
		}
		state = s.readState(tx)
		return nil
	}); err != nil {
		return nil, err
	}
	// An agent that reconnects must hear at once that its block is still wanted.
	s.publish(placement.Standing(state))
	return s, nil
}

// Run makes rounds until ctx ends.
func (s *Scheduler) Run(ctx context.Context) {
	var leases sync.WaitGroup
	defer leases.Wait()
	leases.Go(func() { s.countSilence(ctx) })
	for {
		s.logOutcome(s.makeRound())
		select {
		case <-ctx.Done():
			return
		case <-s.roundDue:
		}
	}
}

// logOutcome logs a round's error, unless the round before had the same.
func (s *Scheduler) logOutcome(err error) {
	if err != nil && (s.lastErr == nil || s.lastErr.Error() != err.Error()) {
		s.log.Error("cannot schedule", "cause", err)
	}
	s.lastErr = err
}

// Wake asks for a round, after a change to the store that may call for one.
func (s *Scheduler) Wake() { signal(s.roundDue) }

func signal(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// Changed is closed after the next round.
func (s *Scheduler) Changed() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.roundDone
}

// Decided returns what the last round committed. It is shared and must not be changed.
func (s *Scheduler) Decided() placement.Decisions {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.decided
}

// makeRound reads, decides and writes in one transaction, so that nothing comes in between.
func (s *Scheduler) makeRound() error {
	var decisions placement.Decisions
	if err := s.store.Update(func(tx *store.Tx) error {
		decisions = placement.Decide(s.readState(tx))
		tx.PutAll(decisions.Experiments, decisions.Attempts)
		for _, e := range decisions.Experiments {
			tx.Announce(webhook.OfExperiment(e, "")...)
		}
		return nil
	}); err != nil {
		return err
	}
	s.logChanges(decisions.Changes)
	s.publish(decisions)
	return errors.Join(s.noteService(), s.forgetAbsent())
}

func (s *Scheduler) readState(tx *store.Tx) placement.State {
	state := placement.State{Now: time.Now(), Lease: s.lease, Agents: s.fleet()}
	last := s.Decided()
	state.LastServedUs = last.LastServedUs
	state.PassedOverSinceUs = last.PassedOverSinceUs
	state.Live = s.live.Read(tx)
	return state
}

func (s *Scheduler) publish(decisions placement.Decisions) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, agent := range s.agents {
		if !experiment.SameKey(s.decided.Orders[id].GetKey(), decisions.Orders[id].GetKey()) {
			agent.resendOrders()
		}
	}
	s.decided = decisions
	close(s.roundDone)
	s.roundDone = make(chan struct{})
}

func (s *Scheduler) logChanges(changes placement.Changes) {
	for _, attempt := range changes.Attempts {
		if experiment.IsOpen(attempt) {
			s.logOf(attempt).Info("block assigned")
		} else {
			s.NoteEnd(attempt)
		}
	}
	for _, e := range changes.Experiments {
		if e.State == experiment.Failed {
			s.log.Error("experiment failed", "experiment", e.Id, "reason", e.Reason)
		}
	}
}

// NoteEnd logs and counts an attempt whose closing has been committed.
func (s *Scheduler) NoteEnd(attempt *pb.Attempt) {
	if attempt.State == experiment.AttemptLost {
		s.AttemptsLost.Add(1)
	}
	s.logOf(attempt).Info("attempt ended", "state", attempt.State, "reason", attempt.Reason)
}

func (s *Scheduler) logOf(attempt *pb.Attempt) *slog.Logger {
	key := attempt.Key
	return s.log.With("experiment", key.Experiment, "block", key.Block, "attempt", key.Attempt,
		"agent", attempt.AgentName)
}
