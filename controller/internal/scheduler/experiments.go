package scheduler

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	mathrand "math/rand/v2"
	"os"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/version"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const maxEarlierRuns = 100

// Submit checks a plan again and stores it with its schedule. A request that was made before gives the same experiment.
func (s *Scheduler) Submit(request *pb.SubmitRequest, submitter string) (e *pb.Experiment, err error) {
	if len(request.IdempotencyKey) > 200 {
		return nil, status.Error(codes.InvalidArgument, "an idempotency key has at most 200 bytes")
	}
	id := make([]byte, 6)
	rand.Read(id)
	key := submitter + "/" + request.IdempotencyKey
	if request.IdempotencyKey == "" {
		key += rand.Text()
	}
	options := plans.Options{Seed: mathrand.Uint64N(1 << 32), Agents: s.agentsFor}
	if request.LocalDir != "" {
		options.Agents = nil
	}
	schedule, planErr := plans.Expand(request.Plan, options)
	if err := s.store.Update(func(tx *store.Tx) error {
		if e = tx.Submitted(key); e != nil {
			return nil
		} else if planErr != nil {
			return status.Error(codes.InvalidArgument, planErr.Error())
		} else if err := s.checkFiles(schedule.Files); err != nil {
			return err
		}
		e = &pb.Experiment{
			Id: hex.EncodeToString(id), Name: schedule.Name, State: pb.ExperimentState_EXPERIMENT_STATE_RUNNING,
			SubmittedUnixUs: time.Now().UnixMicro(), Submitter: submitter, PlanSha256: schedule.PlanSha256, Revision: version.String(),
			Local: request.LocalDir != "", LocalDir: request.LocalDir, EarlierRuns: s.earlierRuns(tx, schedule.PlanSha256),
		}
		tx.Submit(key, e, request.Plan, schedule)
		return nil
	}); err != nil {
		return nil, err
	}
	s.log.Info("experiment submitted", "experiment", e.Id, "name", e.Name, "by", submitter)
	s.wake()
	return e, nil
}

func (s *Scheduler) agentsFor(placement *pb.Placement) (ids []string) {
	for _, agent := range s.fleet() {
		if agent.Hello.OnlyExperiment == "" && agent.inService() && agent.fits(placement) {
			ids = append(ids, agent.Id)
		}
	}
	return ids
}

func (s *Scheduler) checkFiles(files []*pb.File) error {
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

func (s *Scheduler) earlierRuns(tx *store.Tx, planHash string) (runs []*pb.EarlierRun) {
	for _, e := range tx.Experiments("") {
		if e.PlanSha256 == planHash && len(runs) < maxEarlierRuns {
			runs = append(runs, &pb.EarlierRun{Id: e.Id, Verdict: e.Verdict, State: s.shown(e).State, SubmittedUnixUs: e.SubmittedUnixUs})
		}
	}
	slices.Reverse(runs)
	return runs
}

// find takes an id, a unique prefix of one, or "latest".
func find(tx *store.Tx, id string) (*pb.Experiment, error) {
	prefix := id
	if id == "latest" {
		prefix = ""
	}
	switch found := tx.Experiments(prefix); {
	case id == "":
		return nil, status.Error(codes.InvalidArgument, "the id is empty")
	case len(found) == 0 && id == "latest":
		return nil, status.Error(codes.NotFound, "there is no experiment yet")
	case len(found) == 0:
		return nil, status.Errorf(codes.NotFound, "no experiment has an id that starts with %.100q", id)
	case len(found) > 1 && id != "latest":
		return nil, status.Errorf(codes.InvalidArgument, "%d experiments have an id that starts with %q, such as %s and %s", len(found), id, found[0].Id, found[1].Id)
	default:
		return found[0], nil
	}
}

// Find returns an experiment by its id, a unique prefix of that, or "latest".
func (s *Scheduler) Find(id string) (e *pb.Experiment, err error) {
	err = s.store.View(func(tx *store.Tx) (err error) {
		e, err = find(tx, id)
		return err
	})
	return s.shown(e), err
}

// List returns the experiments, newest first.
func (s *Scheduler) List() (all []*pb.Experiment, err error) {
	err = s.store.View(func(tx *store.Tx) error {
		for _, e := range tx.Experiments("") {
			all = append(all, s.shown(e))
		}
		return nil
	})
	return all, err
}

// Snapshot returns all that is known of an experiment but its records.
func (s *Scheduler) Snapshot(id string) (snapshot *pb.Snapshot, err error) {
	err = s.store.View(func(tx *store.Tx) error {
		e, err := find(tx, id)
		if err == nil {
			snapshot = tx.Snapshot(s.shown(e))
		}
		return err
	})
	return snapshot, err
}

// Own says that a command is running a local experiment's agents, until release is called.
func (s *Scheduler) Own(id string) (release func()) {
	count := func(change int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.owners[id] += change; s.owners[id] == 0 {
			delete(s.owners, id)
		}
	}
	count(1)
	return func() { count(-1) }
}

func (s *Scheduler) interrupted(e *pb.Experiment) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return e.GetLocal() && e.State == pb.ExperimentState_EXPERIMENT_STATE_RUNNING && s.owners[e.Id] == 0
}

// shown sets the state that is reported and never stored.
func (s *Scheduler) shown(e *pb.Experiment) *pb.Experiment {
	if s.interrupted(e) {
		e.State = pb.ExperimentState_EXPERIMENT_STATE_INTERRUPTED
	}
	return e
}

// Cancel stops an experiment and keeps its rows. One that has ended stays as it is.
func (s *Scheduler) Cancel(id, by string) (*pb.Experiment, error) {
	return s.steer(id, func(tx *store.Tx, e *pb.Experiment) error {
		if e.State == pb.ExperimentState_EXPERIMENT_STATE_RUNNING {
			loadExperiment(tx, e).stop(tx, pb.ExperimentState_EXPERIMENT_STATE_CANCELLED, "cancelled by "+by)
		}
		return nil
	})
}

// Resume lets a stopped experiment go on. It never reopens a verdict.
func (s *Scheduler) Resume(id string) (*pb.Experiment, error) {
	return s.steer(id, func(tx *store.Tx, e *pb.Experiment) error {
		switch running := e.State == pb.ExperimentState_EXPERIMENT_STATE_RUNNING; {
		case hasVerdict(e), running && !e.Local:
		case running && !s.interrupted(e):
			return status.Errorf(codes.FailedPrecondition, "experiment %s is %s in another command", e.Id, analysis.StateName(e.State))
		default:
			e.State, e.Reason, e.EndedUnixUs, e.Resumes = pb.ExperimentState_EXPERIMENT_STATE_RUNNING, "", 0, e.Resumes+1
			tx.PutExperiment(e)
		}
		return nil
	})
}

func (s *Scheduler) steer(id string, change func(*store.Tx, *pb.Experiment) error) (e *pb.Experiment, err error) {
	defer s.wake()
	err = s.store.Update(func(tx *store.Tx) (err error) {
		if e, err = find(tx, id); err != nil {
			return err
		}
		return change(tx, e)
	})
	return e, err
}
