package experiments

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/analysis/timeline"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// forgetInterval is how long the timelines of a lost or cancelled attempt may be kept.
const forgetInterval = time.Minute

// LiveLaunch is how a launch of an open attempt has gone so far, through all its phases.
type LiveLaunch struct {
	Name string
	*document.Timeline
}

type attemptID struct {
	experiment     string
	block, attempt uint32
}

func idOf(key *pb.AttemptKey) attemptID {
	return attemptID{experiment: key.Experiment, block: key.Block, attempt: key.Attempt}
}

// liveAttempt follows an attempt's records as they come in, so that a page reads none. It is not stored: after a
// restart of the controller, a launch's time counts from the start of the phase that it is in.
type liveAttempt struct {
	mu       sync.Mutex
	launches map[string]*liveLaunch
}

type liveLaunch struct {
	*timeline.Timeline
	stopped bool
}

func (a *liveAttempt) add(record *pb.Record) {
	l := a.launches[record.Incarnation]
	if l == nil && (record.GetRow() != nil || record.GetSamples() != nil) {
		l = a.begin(record.Incarnation)
	}
	if l == nil {
		return
	}
	switch body := record.Body.(type) {
	case *pb.Record_Row:
		l.AddRow(metric.NewRequest(body.Row, nil))
	case *pb.Record_Samples:
		l.AddSamples(record.Incarnation, body.Samples)
	case *pb.Record_PhaseEnd:
		l.EndPhase()
	case *pb.Record_Stop:
		l.stopped = true
	}
}

// begin forgets the launches that have stopped, which stay on the page while the next one starts. It returns nil for
// more than a block can have.
func (a *liveAttempt) begin(name string) *liveLaunch {
	maps.DeleteFunc(a.launches, func(_ string, l *liveLaunch) bool { return l.stopped })
	if len(a.launches) >= experiment.MaxArms || name != text.Clip(name, maxNameLength) {
		return nil
	}
	a.launches[name] = &liveLaunch{Timeline: timeline.NewLive()}
	return a.launches[name]
}

// followLive takes the records that a delivery has added to an attempt.
func (s *Service) followLive(before, after *pb.Attempt, records []*pb.Record) {
	id := idOf(after.Key)
	s.mu.Lock()
	a := cmp.Or(s.live[id], &liveAttempt{launches: map[string]*liveLaunch{}})
	s.live[id] = a
	if !experiment.IsOpen(after) {
		delete(s.live, id)
	}
	s.mu.Unlock()

	a.mu.Lock()
	defer a.mu.Unlock()
	for _, record := range records {
		if record.Sequence > before.Cursor && record.Sequence <= after.Cursor {
			a.add(record)
		}
	}
}

// Live lists by name the launches of an open attempt that have been under load for a second or more.
func (s *Service) Live(key *pb.AttemptKey) (launches []LiveLaunch) {
	s.mu.Lock()
	a := s.live[idOf(key)]
	s.mu.Unlock()
	if a == nil {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(a.launches)) {
		if t := a.launches[name].Describe(); t != nil {
			launches = append(launches, LiveLaunch{Name: name, Timeline: t})
		}
	}
	return launches
}

// forgetLive lets go of the attempts that were closed with no word from their agents.
func (s *Service) forgetLive() {
	s.mu.Lock()
	kept := slices.Collect(maps.Keys(s.live))
	s.mu.Unlock()
	// If the store cannot say, they are kept until it can.
	_ = s.store.View(func(tx *store.Tx) error {
		for _, id := range kept {
			attempt := tx.Attempt(&pb.AttemptKey{Experiment: id.experiment, Block: id.block, Attempt: id.attempt})
			if attempt == nil || !experiment.IsOpen(attempt) {
				s.mu.Lock()
				delete(s.live, id)
				s.mu.Unlock()
			}
		}
		return nil
	})
}
