package studies

import (
	"context"
	"encoding/json"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/controller/internal/experiments"
	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/study"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// find takes an id, a unique prefix of one, or "latest".
func find(tx *store.Tx, id string) (*pb.Study, error) {
	switch id {
	case "":
		return nil, status.Error(codes.InvalidArgument, "the id is empty")
	case "latest":
		if latest := experiments.LatestStudy(tx); latest != nil {
			return latest, nil
		}
		return nil, status.Error(codes.NotFound, "the latest submission is not a study")
	}
	found := tx.Studies(id)
	if err := tx.MayHaveLost(id, len(found) > 0); err != nil {
		return nil, err
	}
	switch len(found) {
	case 0:
		return nil, status.Errorf(codes.NotFound, "no study has an id that starts with %.100q", id)
	case 1:
		return found[0], nil
	}
	return nil, status.Errorf(codes.InvalidArgument, "%d studies have an id that starts with %q, such as %s and %s",
		len(found), id, found[0].Id, found[1].Id)
}

// shown sets the state that is reported and never stored.
func (s *Service) shown(found *pb.Study) *pb.Study {
	if found.LocalDir != "" && found.State == experiment.Running && !s.experiments.IsOwned(found.Id) {
		found.State = experiment.Interrupted
	}
	return found
}

// Find returns a study by its id, a unique prefix of that, or "latest".
func (s *Service) Find(id string) (found *pb.Study, err error) {
	if err := s.store.View(func(tx *store.Tx) error {
		found, err = find(tx, id)
		return err
	}); err != nil {
		return nil, err
	}
	return s.shown(found), nil
}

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
			all = append(all, s.shown(found))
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
