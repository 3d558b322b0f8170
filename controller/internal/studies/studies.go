// Package studies stores a study and submits the steps that it asks for. What to ask is internal/study's business.
//
// The store is the truth. A step's experiment commits together with the study's list of steps, so a restart finds the
// study where it was, and repeats nothing.
package studies

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"log/slog"
	mathrand "math/rand/v2"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/controller/internal/experiments"
	"github.com/orchestrator/orchestrator/controller/internal/scheduler"
	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/study"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Service holds a controller's studies.
type Service struct {
	store       *store.Store
	scheduler   *scheduler.Scheduler
	experiments *experiments.Service
	log         *slog.Logger
	// started is signalled when a study may need a driver.
	started chan struct{}

	mu sync.Mutex
	// obstacles says, for each study that waits for its first agent, why it has none.
	obstacles map[string]string
}

// New returns the service. No study takes a step until Run is called.
func New(data *store.Store, fleet *scheduler.Scheduler, steps *experiments.Service, log *slog.Logger) *Service {
	return &Service{
		store: data, scheduler: fleet, experiments: steps, log: log,
		started: make(chan struct{}, 1), obstacles: map[string]string{},
	}
}

// Submit checks a study and stores it. A request that was made before gives the same study.
func (s *Service) Submit(request *pb.SubmitStudyRequest, submitter string) (*pb.Study, error) {
	subject, err := study.NewSubject(request.Spec, mathrand.Uint64N(1<<32))
	expected := 0
	if err == nil {
		expected, err = study.Check(subject)
	}
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	fresh := &pb.Study{
		Id: idOf(submitter, cmp.Or(request.IdempotencyKey, rand.Text())), Kind: request.Spec.Kind,
		Name: subject.Outline.Name, State: experiment.Running, SubmittedUnixUs: time.Now().UnixMicro(),
		Submitter: submitter, LocalDir: request.LocalDir, Seed: subject.Outline.Seed, ExpectedLaunches: uint32(expected),
		GpuModel: request.Spec.GpuModel,
	}
	var stored *pb.Study
	if err := s.store.Update(func(tx *store.Tx) error {
		stored = tx.Study(fresh.Id)
		if stored != nil {
			return nil
		}
		if err := s.experiments.CheckUploaded(subject.Outline.Files); err != nil {
			return err
		}
		stored = fresh
		tx.SubmitStudy(fresh, request.Spec)
		return nil
	}); err != nil {
		return nil, err
	}
	s.log.Info("study submitted", "study", stored.Id, "kind", stored.Kind, "name", stored.Name, "by", submitter)
	s.wake()
	return stored, nil
}

// idOf is as long as an experiment's.
func idOf(submitter, idempotencyKey string) string {
	return fmt.Sprintf("%s%x", study.IDPrefix, sha256.Sum256([]byte(submitter+"/"+idempotencyKey)))[:12]
}

func (s *Service) wake() {
	select {
	case s.started <- struct{}{}:
	default:
	}
}

// Cancel stops a study and its steps, and keeps their rows. One that has ended stays as it is.
func (s *Service) Cancel(id, by string) (*pb.Study, error) {
	return s.steer(id, func(tx *store.Tx, found *pb.Study) error {
		stop(tx, found, experiment.Cancelled, "cancelled by "+by)
		return nil
	})
}

func stop(tx *store.Tx, running *pb.Study, state pb.ExperimentState, reason string) {
	if running.State != experiment.Running {
		return
	}
	running.State = state
	running.Reason = reason
	running.EndedUnixUs = time.Now().UnixMicro()
	experiments.CancelSteps(tx, running, "its study was stopped")
	tx.PutStudy(running)
}

// Resume lets a stopped study go on. It never reopens a finished one.
func (s *Service) Resume(id string) (*pb.Study, error) {
	defer s.wake()
	return s.steer(id, func(tx *store.Tx, found *pb.Study) error {
		switch {
		case found.State == experiment.Running && s.experiments.IsOwned(found.Id):
			return status.Errorf(codes.FailedPrecondition, "study %s is running in another command", found.Id)
		case found.State == experiment.Finished:
			return nil
		}
		found.State = experiment.Running
		found.Reason = ""
		found.EndedUnixUs = 0
		experiments.ResumeSteps(tx, found)
		tx.PutStudy(found)
		return nil
	})
}

// Delete removes a study that nobody is running, with its steps, and returns its whole id.
func (s *Service) Delete(id string) (string, error) {
	found, err := s.Find(id)
	if err != nil {
		return "", err
	}
	switch found.State {
	case experiment.Running:
		return "", status.Errorf(codes.FailedPrecondition, "study %s is running; cancel it first", found.Id)
	case experiment.Interrupted:
		if _, err := s.Cancel(found.Id, "deletion"); err != nil {
			return "", err
		}
	}
	return found.Id, s.store.DeleteStudy(found.Id)
}

func (s *Service) steer(id string, change func(*store.Tx, *pb.Study) error) (changed *pb.Study, err error) {
	defer s.scheduler.Wake()
	err = s.store.Update(func(tx *store.Tx) error {
		changed, err = find(tx, id)
		if err != nil {
			return err
		}
		return change(tx, changed)
	})
	return changed, err
}
