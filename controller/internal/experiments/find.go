package experiments

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	"github.com/orchestrator/orchestrator/internal/study"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// find takes an id, a unique prefix of one, or "latest".
func find(tx *store.Tx, id string) (*pb.Experiment, error) {
	switch id {
	case "":
		return nil, status.Error(codes.InvalidArgument, "the id is empty")
	case "latest":
		return findLatest(tx)
	}
	if study.IsID(id) && len(tx.Studies(id)) == 1 {
		return nil, notAnExperiment(tx.Studies(id)[0])
	}
	found := tx.Experiments(id)
	if err := tx.MayHaveLost(id, len(found) > 0); err != nil {
		return nil, err
	}
	switch len(found) {
	case 0:
		return nil, status.Errorf(codes.NotFound, "no experiment has an id that starts with %.100q", id)
	case 1:
		return found[0], nil
	default:
		return nil, status.Errorf(codes.InvalidArgument,
			"%d experiments have an id that starts with %q, such as %s and %s",
			len(found), id, found[0].Id, found[1].Id)
	}
}

func findLatest(tx *store.Tx) (*pb.Experiment, error) {
	if err := tx.MayHaveLost("", true); err != nil {
		return nil, err
	}
	if latest := LatestStudy(tx); latest != nil {
		return nil, notAnExperiment(latest)
	}
	for e := range tx.Listed() {
		if !isStep(e) {
			return tx.Experiment(e.Id), nil
		}
	}
	return nil, status.Error(codes.NotFound, "there is no experiment yet")
}

// view reads what belongs to an experiment, whose state is the one that people are shown.
func (s *Service) view(id string, read func(*store.Tx, *pb.Experiment)) error {
	return s.store.View(func(tx *store.Tx) error {
		e, err := find(tx, id)
		if err != nil {
			return err
		}
		read(tx, s.shown(e))
		return nil
	})
}

// Find returns an experiment by its id, a unique prefix of that, or "latest".
func (s *Service) Find(id string) (found *pb.Experiment, err error) {
	err = s.view(id, func(_ *store.Tx, e *pb.Experiment) { found = e })
	return found, err
}

// Snapshot returns all that is shown of an experiment but its plan and records. Its schedule must not be changed.
func (s *Service) Snapshot(id string) (snapshot *pb.Snapshot, err error) {
	err = s.view(id, func(tx *store.Tx, e *pb.Experiment) { snapshot = tx.Snapshot(e) })
	return snapshot, err
}

// Exported is Snapshot with the plan, whose credentials are masked too.
func (s *Service) Exported(id string) (*pb.Snapshot, error) {
	snapshot, err := s.WithCredentials(id)
	if err != nil {
		return nil, err
	}
	snapshot.Plan = plans.Masked(snapshot.Plan, snapshot.Schedule.Credentials)
	snapshot.Schedule = credential.MaskedSchedule(snapshot.Schedule)
	return snapshot, nil
}

// WithCredentials is Snapshot with the plan as it was submitted, and the schedule as agents get it.
func (s *Service) WithCredentials(id string) (snapshot *pb.Snapshot, err error) {
	err = s.view(id, func(tx *store.Tx, e *pb.Experiment) {
		snapshot = tx.Snapshot(e)
		snapshot.Plan = tx.Plan(e.Id)
		snapshot.Schedule = tx.ScheduleToRun(e)
	})
	return snapshot, err
}
