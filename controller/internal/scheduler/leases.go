package scheduler

import (
	"context"
	"time"

	"github.com/orchestrator/orchestrator/controller/internal/store"
)

// absenceLimit is how long an agent stays listed after its last word.
const absenceLimit = 24 * time.Hour

func (s *Scheduler) heartbeatInterval() time.Duration { return min(s.lease/6, 5*time.Second) }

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
		s.Wake()
	}
}

// forgetAbsent keeps the list from growing with every batch job and local run.
func (s *Scheduler) forgetAbsent() error {
	if !s.roster.TryLock() {
		return nil
	}
	defer s.roster.Unlock()
	var gone []string
	s.mu.Lock()
	for id, agent := range s.agents {
		if agent.isGone() && s.decided.Orders[id].Assignment == nil {
			gone = append(gone, id)
			delete(s.agents, id)
		}
	}
	s.mu.Unlock()
	if len(gone) == 0 {
		return nil
	}
	return s.forgetStored(gone)
}

func (s *Scheduler) forgetStored(agentIDs []string) error {
	return s.store.Update(func(tx *store.Tx) error {
		for _, id := range agentIDs {
			tx.ForgetAgent(id)
		}
		return nil
	})
}

// isGone never holds for a drained agent of the fleet, which must still be drained when it comes back.
func (m *member) isGone() bool {
	isLocal := m.record.Hello.OnlyExperiment != ""
	return m.session == nil && (isLocal || m.silence > absenceLimit && !m.record.Drained)
}
