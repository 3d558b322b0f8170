package experiments

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"maps"
	mathrand "math/rand/v2"
	"os"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/controller/internal/lifecycle"
	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	"github.com/orchestrator/orchestrator/internal/system/version"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	maxEarlierRuns = 100
	maxKeyBytes    = 200
)

// Submit checks a plan again and stores it with its schedule. A request that was made before gives the same experiment.
func (s *Service) Submit(request *pb.SubmitRequest, submitter string) (*pb.Experiment, error) {
	if err := checkIdempotencyKey(request.IdempotencyKey); err != nil {
		return nil, err
	}
	if err := cmp.Or(experiment.CheckLabels(request.Labels), lifecycle.CheckRequest(request)); err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	key := lifecycle.SubmissionKey(submitter, request.IdempotencyKey)
	schedule, planErr := s.expand(request)
	var e *pb.Experiment
	if err := s.store.Update(func(tx *store.Tx) error {
		// A plan that was accepted stays so, even if the agents that it asked for have left since.
		e = tx.Submitted(key)
		if e != nil {
			return nil
		}
		if planErr != nil {
			return status.Error(codes.InvalidArgument, planErr.Error())
		}
		if err := s.CheckUploaded(schedule.Files); err != nil {
			return err
		}
		e = s.newExperiment(tx, request, schedule, submitter)
		tx.Submit(key, e, request.Plan, schedule)
		return nil
	}); err != nil {
		return nil, err
	}
	s.log.Info("experiment submitted", "experiment", e.Id, "name", e.Name, "by", submitter)
	s.scheduler.Wake()
	return s.AsChanged(e), nil
}

func (s *Service) newExperiment(
	tx *store.Tx, request *pb.SubmitRequest, schedule *pb.Schedule, submitter string,
) *pb.Experiment {
	return &pb.Experiment{
		Id:              newID(),
		Name:            schedule.Name,
		State:           experiment.Running,
		SubmittedUnixUs: time.Now().UnixMicro(),
		Submitter:       submitter,
		Labels:          maskedLabels(request.Labels, schedule.Credentials),
		PlanSha256:      schedule.PlanSha256,
		Revision:        version.String(),
		Local:           request.LocalDir != "",
		LocalDir:        request.LocalDir,
		ProfileOf:       request.Plan.GetSelection().GetProfile().GetOf(),
		RerunOf:         request.RerunOf,
		Priority:        request.Priority,
		EarlierRuns:     s.earlierRuns(tx, schedule.PlanSha256),
	}
}

// maskedLabels can mask for good, since labels change nothing that is run.
func maskedLabels(labels map[string]string, ofPlan credential.Set) map[string]string {
	masked := maps.Clone(labels)
	for key, value := range labels {
		own := credential.Set{}
		own.Add(credential.InSetting(key, value)...)
		masked[key] = credential.NewMasker(ofPlan, own).Mask(value)
	}
	return masked
}

func checkIdempotencyKey(key string) error {
	if len(key) > maxKeyBytes {
		return status.Errorf(codes.InvalidArgument, "an idempotency key has at most %d bytes", maxKeyBytes)
	}
	return nil
}

func newID() string {
	id := make([]byte, 6)
	rand.Read(id)
	return hex.EncodeToString(id)
}

func (s *Service) expand(request *pb.SubmitRequest) (*pb.Schedule, error) {
	options := plans.Options{Seed: mathrand.Uint64N(1 << 32)}
	if request.LocalDir == "" {
		options.Agents = s.scheduler.AgentsFor
	}
	return plans.Expand(request.Plan, options)
}

// CheckUploaded is called in the transaction that comes to depend on the files.
func (s *Service) CheckUploaded(files []*pb.File) error {
	for _, file := range files {
		path, err := s.store.Files.Path(file.Sha256)
		if err != nil {
			return status.Error(codes.InvalidArgument, err.Error())
		}
		if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
			return status.Errorf(codes.FailedPrecondition, "%s has not been uploaded", file.Source)
		}
	}
	return nil
}

// earlierRuns lists the latest runs of a plan, oldest first.
func (s *Service) earlierRuns(tx *store.Tx, planHash string) []*pb.EarlierRun {
	var runs []*pb.EarlierRun
	for _, e := range tx.Runs(planHash, maxEarlierRuns) {
		runs = append(runs, &pb.EarlierRun{
			Id:              e.Id,
			Verdict:         e.Verdict,
			State:           s.Shown(e).State,
			SubmittedUnixUs: e.SubmittedUnixUs,
		})
	}
	slices.Reverse(runs)
	return runs
}
