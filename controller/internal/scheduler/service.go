package scheduler

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/controller/internal/webhook"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const maxReasonLength = 2000

// noteService stores which agents of the fleet have left service or come back, so that each departure is announced
// once, whatever restarts meanwhile.
func (s *Scheduler) noteService() error {
	if !s.roster.TryLock() {
		return nil
	}
	defer s.roster.Unlock()
	changed, events := s.changesOfService()
	if len(changed) == 0 {
		return nil
	}
	if err := s.store.Update(func(tx *store.Tx) error {
		for _, record := range changed {
			tx.PutAgent(record)
		}
		tx.Announce(events...)
		return nil
	}); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, record := range changed {
		s.agents[record.Id].record = record
	}
	return nil
}

func (s *Scheduler) changesOfService() (changed []*pb.Agent, events [][]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, agent := range s.agents {
		cause, reason := agent.whyLeftService(s.lease)
		hasLeft := cause != "" && !agent.record.LeftService
		isBack := cause == "" && agent.record.LeftService && agent.isPresent(s.lease)
		if agent.record.Hello.OnlyExperiment != "" || !hasLeft && !isBack {
			continue
		}
		record := proto.CloneOf(agent.record)
		record.LeftService = hasLeft
		changed = append(changed, record)
		if hasLeft {
			events = append(events, webhook.OfAgent(record, cause, reason))
		}
	}
	return changed, events
}

// whyLeftService waits out the lease, so that a quick restart is no news. Nor is the silence of a drained agent.
func (m *member) whyLeftService(lease time.Duration) (cause webhook.Cause, reason string) {
	switch {
	case m.heartbeat.GetOutOfService() != "":
		return webhook.OutOfService, text.Clip(m.heartbeat.OutOfService, maxReasonLength)
	case m.silence <= lease || m.record.Drained:
		return "", ""
	case m.heartbeat.GetLeaving():
		return webhook.Stopped, fmt.Sprintf("it exited, and has not come back within %s", lease)
	}
	return webhook.Disconnected, fmt.Sprintf("it was silent for its whole lease of %s", lease)
}
