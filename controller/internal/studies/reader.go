package studies

import (
	"context"
	"fmt"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/study"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// reader gathers what a study's next steps depend on. It reads a finished step's results once.
type reader struct {
	*Service
	subject study.Subject
	steps   []study.Step
}

func (s *Service) newReader(of *pb.Study) (*reader, error) {
	spec, err := s.Spec(of.Id)
	if err != nil {
		return nil, err
	}
	subject, err := study.NewSubject(spec, of.Seed)
	return &reader{Service: s, subject: subject}, err
}

func (r *reader) read(ctx context.Context, current *pb.Study) (study.State, error) {
	snapshots, err := r.snapshots(current)
	if err != nil {
		return study.State{}, err
	}
	for i, snapshot := range snapshots {
		if i == len(r.steps) {
			r.steps = append(r.steps, study.Step{StudyStep: current.Steps[i]})
		}
		if err := r.update(ctx, i, snapshots); err != nil {
			return study.State{}, fmt.Errorf("reading step %s: %w", snapshot.Experiment.Id, err)
		}
	}
	return study.State{Subject: r.subject, Study: current, Steps: r.steps, Agents: 1}, nil
}

func (r *reader) snapshots(current *pb.Study) (snapshots []*pb.Snapshot, err error) {
	err = r.store.View(func(tx *store.Tx) error {
		for _, step := range current.Steps {
			e := tx.Experiment(step.Experiment)
			if e == nil {
				return fmt.Errorf("its step %s is no longer in the database", step.Experiment)
			}
			snapshots = append(snapshots, tx.Snapshot(e))
		}
		return nil
	})
	return snapshots, err
}

func (r *reader) update(ctx context.Context, at int, snapshots []*pb.Snapshot) (err error) {
	step, snapshot := &r.steps[at], snapshots[at]
	step.State = snapshot.Experiment.State
	step.Launches = experiment.LaunchesEnded(snapshot.Attempts)
	if step.State != experiment.Finished {
		return nil
	}
	if step.Analysis == nil {
		stored, err := r.store.Analysis(step.Experiment)
		if err != nil {
			return err
		}
		if step.Analysis, err = document.Decode(stored); err != nil {
			return err
		}
	}
	if !step.Selection.Once || step.Screenings != nil {
		return nil
	}
	if reference, known := r.subject.ReferenceOf(r.steps, at); known {
		step.Screenings, err = r.experiments.Screen(ctx, snapshot, snapshots[reference])
	}
	return err
}
