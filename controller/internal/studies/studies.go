// Package studies stores a study and submits the steps that it asks for. What to ask is internal/study's business.
//
// The store is the truth. A step's experiment commits together with the study's list of steps, so a restart finds the
// study where it was, and repeats nothing.
//
// studies.go submits, stops and resumes a study; when each is allowed is in package lifecycle. drive.go asks for the
// next steps whenever one has finished, from the results that reader.go gathers. status.go reports, and history.go
// reads the experiments of one name over time.
package studies

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"log/slog"
	mathrand "math/rand/v2"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/controller/internal/experiments"
	"github.com/orchestrator/orchestrator/controller/internal/lifecycle"
	"github.com/orchestrator/orchestrator/controller/internal/scheduler"
	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/controller/internal/webhook"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/study"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Service holds a controller's studies.
type Service struct {
	*lifecycle.Jobs[*pb.Study]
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
	s := &Service{
		store: data, scheduler: fleet, experiments: steps, log: log,
		started: make(chan struct{}, 1), obstacles: map[string]string{},
	}
	s.Jobs = lifecycle.New(s.kind(), data, steps.Owners, func() {
		fleet.Wake()
		s.wake()
	})
	return s
}

// Submit checks a study and stores it. A request that was made before gives the same study.
func (s *Service) Submit(request *pb.SubmitStudyRequest, submitter string) (*pb.Study, error) {
	subject, err := study.NewSubject(request.Spec, mathrand.Uint64N(1<<32))
	expected := 0
	if err == nil {
		expected, err = study.Check(subject)
	}
	if err := cmp.Or(err, lifecycle.CheckRequest(request)); err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	fresh := &pb.Study{
		Id: idOf(lifecycle.SubmissionKey(submitter, request.IdempotencyKey)), Kind: request.Spec.Kind,
		Name: subject.Outline.Name, State: experiment.Running, SubmittedUnixUs: time.Now().UnixMicro(),
		Submitter: submitter, LocalDir: request.LocalDir, Seed: subject.Outline.Seed,
		ExpectedLaunches: uint32(expected), GpuModel: request.Spec.GpuModel,
		RerunOf: request.RerunOf, Priority: request.Priority,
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
	return s.AsChanged(stored), nil
}

// idOf is as long as an experiment's.
func idOf(submissionKey string) string {
	return fmt.Sprintf("%s%x", study.IDPrefix, sha256.Sum256([]byte(submissionKey)))[:12]
}

func (s *Service) wake() {
	select {
	case s.started <- struct{}{}:
	default:
	}
}

func (s *Service) kind() lifecycle.Kind[*pb.Study] {
	return lifecycle.Kind[*pb.Study]{
		Noun:    "study",
		Find:    lifecycle.FindStudy,
		StudyOf: func(*pb.Study) string { return "" },
		Show:    s.show,
		Stop:    stop,
		Reopen:  resume,
		Delete:  (*store.Store).DeleteStudy,
	}
}

func (s *Service) show(found *pb.Study, state pb.ExperimentState) {
	work, hasLiveStep := s.scheduler.Decided().Work[found.Id]
	// A study has a GPU model from when an agent could take its first step. It is then choosing the next.
	if !hasLiveStep && found.GpuModel != nil {
		work = experiment.UnderWay
	}
	found.State = state
	found.PlainState = experiment.PlainState(state, study.ShownVerdict(found), work)
	found.Priority = cmp.Or(found.Priority, experiment.NormalPriority)
}

func stop(tx *store.Tx, running *pb.Study, state pb.ExperimentState, reason string) *pb.Study {
	running.State = state
	running.Reason = reason
	running.EndedUnixUs = time.Now().UnixMicro()
	experiments.CancelSteps(tx, running, "its study was stopped")
	tx.PutStudy(running)
	tx.Announce(webhook.OfStudy(running, "")...)
	return running
}

func resume(tx *store.Tx, stopped *pb.Study) {
	stopped.State = experiment.Running
	stopped.Reason = ""
	stopped.EndedUnixUs = 0
	experiments.ResumeSteps(tx, stopped)
	tx.PutStudy(stopped)
}
