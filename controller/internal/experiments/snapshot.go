package experiments

import (
	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Snapshot returns all that is shown of an experiment but its plan and records. Its schedule must not be changed.
func (s *Service) Snapshot(id string) (snapshot *pb.Snapshot, err error) {
	err = s.View(id, func(tx *store.Tx, e *pb.Experiment) { snapshot = tx.Snapshot(e) })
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
	err = s.View(id, func(tx *store.Tx, e *pb.Experiment) {
		snapshot = tx.Snapshot(e)
		snapshot.Plan = tx.Plan(e.Id)
		snapshot.Schedule = tx.ScheduleToRun(e)
	})
	return snapshot, err
}
