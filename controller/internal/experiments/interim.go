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

// maxKeptRows bounds what the interim analyses of several experiments keep between them. One alone may keep more,
// since it needs as much during each analysis.
const maxKeptRows = 2_000_000

// decided makes an interim analysis, going on from the experiment's last. The caller is its only judge.
func (s *Service) decided(ctx context.Context, snapshot *pb.Snapshot, repeats uint32) (decided bool, err error) {
	id := snapshot.Experiment.Id
	interim := cmp.Or(s.takeInterim(id), &analysis.Interim{})
	err = s.analysisSlots.run(ctx, forInterim, func() (err error) {
		decided, err = interim.Decided(snapshot, s.records(ctx), repeats)
		return err
	})
	if err == nil && !decided {
		s.keepInterim(id, interim)
	}
	return decided, err
}

func (s *Service) takeInterim(id string) *analysis.Interim {
	s.mu.Lock()
	defer s.mu.Unlock()
	interim := s.interims[id]
	delete(s.interims, id)
	return interim
}

func (s *Service) keepInterim(id string, interim *analysis.Interim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rows := interim.Rows()
	for other, kept := range s.interims {
		if rows+kept.Rows() > maxKeptRows {
			delete(s.interims, other)
		} else {
			rows += kept.Rows()
		}
	}
	s.interims[id] = interim
}

// forgetInterims lets go of the experiments that are no longer running.
func (s *Service) forgetInterims() {
	s.mu.Lock()
	kept := slices.Collect(maps.Keys(s.interims))
	s.mu.Unlock()
	for _, id := range kept {
		running := false
		// If the store cannot say, the next analysis only has more to read.
		_ = s.store.View(func(tx *store.Tx) error {
			running = tx.Experiment(id).GetState() == experiment.Running
			return nil
		})
		if !running {
			s.takeInterim(id)
		}
	}
}
