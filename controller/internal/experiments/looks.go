package experiments

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// maxKeptRows bounds what the looks of several experiments keep between them. One alone may keep more, since it needs
// as much during each look.
const maxKeptRows = 2_000_000

// decided makes a look, going on from the experiment's last. The caller is its only judge.
func (s *Service) decided(ctx context.Context, snapshot *pb.Snapshot, repeats uint32) (decided bool, err error) {
	id := snapshot.Experiment.Id
	looks := cmp.Or(s.takeLooks(id), &analysis.Interim{})
	err = s.analysisSlots.run(ctx, forInterim, func() (err error) {
		decided, err = looks.Decided(snapshot, s.records(ctx), repeats)
		return err
	})
	if err == nil && !decided {
		s.keepLooks(id, looks)
	}
	return decided, err
}

func (s *Service) takeLooks(id string) *analysis.Interim {
	s.mu.Lock()
	defer s.mu.Unlock()
	looks := s.looks[id]
	delete(s.looks, id)
	return looks
}

func (s *Service) keepLooks(id string, looks *analysis.Interim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rows := looks.Rows()
	for other, kept := range s.looks {
		if rows+kept.Rows() > maxKeptRows {
			delete(s.looks, other)
		} else {
			rows += kept.Rows()
		}
	}
	s.looks[id] = looks
}

// forgetLooks lets go of the experiments that are no longer running.
func (s *Service) forgetLooks() {
	s.mu.Lock()
	kept := slices.Collect(maps.Keys(s.looks))
	s.mu.Unlock()
	for _, id := range kept {
		running := false
		// If the store cannot say, the next look only has more to read.
		_ = s.store.View(func(tx *store.Tx) error {
			running = tx.Experiment(id).GetState() == experiment.Running
			return nil
		})
		if !running {
			s.takeLooks(id)
		}
	}
}
