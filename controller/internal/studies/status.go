package studies

import (
	"context"
	"encoding/json"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/study"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Spec returns what a study was asked to do. It takes a whole id.
func (s *Service) Spec(id string) (spec *pb.StudySpec, err error) {
	err = s.store.View(func(tx *store.Tx) error {
		spec = tx.StudySpec(id)
		if spec == nil {
			return store.ErrDeleted
		}
		return nil
	})
	return spec, err
}

// List returns the studies without their steps, newest first.
func (s *Service) List() (all []*pb.Study, err error) {
	err = s.store.View(func(tx *store.Tx) error {
		for _, found := range tx.Studies("") {
			found.Steps = nil
			all = append(all, s.Shown(found))
		}
		return nil
	})
	return all, err
}

// Status says how far a study has come.
func (s *Service) Status(id string) (*pb.StudyStatus, error) {
	found, err := s.Find(id)
	if err != nil {
		return nil, err
	}
	current := &pb.StudyStatus{Study: found}
	for _, step := range found.Steps {
		ofStep, err := s.experiments.Status(step.Experiment)
		if status.Code(err) == codes.NotFound {
			// A repair left it out.
			ofStep = &pb.Status{Experiment: &pb.Experiment{Id: step.Experiment}}
		} else if err != nil {
			return nil, err
		}
		current.Steps = append(current.Steps, ofStep)
		current.Launches += uint32(experiment.LaunchesEnded(ofStep.Attempts))
		if len(current.Waiting) == 0 {
			current.Waiting = ofStep.Waiting
			current.Stranded = ofStep.Stranded
		}
	}
	if obstacle := s.obstacleOf(found.Id); obstacle != "" && found.State == experiment.Running {
		current.Waiting = []string{"the first step is waiting: " + obstacle}
		current.Stranded = true
	}
	return current, nil
}

func (s *Service) obstacleOf(id string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.obstacles[id]
}

func (s *Service) setObstacle(id, obstacle string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.obstacles[id] = obstacle
	if obstacle == "" {
		delete(s.obstacles, id)
	}
}

// result returns the stored document of a finished study.
func (s *Service) result(id string) (encoded []byte, err error) {
	err = s.store.View(func(tx *store.Tx) error {
		if tx.Study(id) == nil {
			return store.ErrDeleted
		}
		encoded = tx.StudyResult(id)
		return nil
	})
	return encoded, err
}

// Report returns the document as JSON: the stored one of a finished study, or else one of what there is so far.
func (s *Service) Report(ctx context.Context, id string) (encoded []byte, err error) {
	found, err := s.Find(id)
	if err != nil {
		return nil, err
	}
	if found.State == experiment.Finished {
		return s.result(found.Id)
	}
	defer s.containPanic(&err)
	r, err := s.newReader(found)
	if err != nil {
		return nil, err
	}
	state, err := r.read(ctx, found)
	if err != nil {
		return nil, err
	}
	d, _, err := study.Advance(state)
	if err != nil {
		return nil, err
	}
	study.WithholdVerdict(d, found)
	return json.Marshal(d)
}
