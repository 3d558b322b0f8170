package lifecycle

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/study"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// latest stands for the job that was submitted last, of either kind. A study's steps do not count.
const latest = "latest"

// FindExperiment takes an id, a unique prefix of one, or "latest". It says so if that names a study.
func FindExperiment(tx *store.Tx, id string) (*pb.Experiment, error) {
	if study.IsID(id) && len(tx.Studies(id)) == 1 {
		return nil, notAnExperiment(tx.Studies(id)[0])
	}
	if id != latest {
		return findByPrefix(tx, id, tx.Experiments, "experiment", "experiments")
	}
	if err := tx.MayHaveLost("", true); err != nil {
		return nil, err
	}
	switch e, s := findLatest(tx); {
	case s != nil:
		return nil, notAnExperiment(s)
	case e != nil:
		return tx.Experiment(e.Id), nil
	}
	return nil, status.Error(codes.NotFound, "there is no experiment yet")
}

// FindStudy takes an id, a unique prefix of one, or "latest".
func FindStudy(tx *store.Tx, id string) (*pb.Study, error) {
	if id != latest {
		return findByPrefix(tx, id, tx.Studies, "study", "studies")
	}
	if _, s := findLatest(tx); s != nil {
		return s, nil
	}
	return nil, status.Error(codes.NotFound, "the latest submission is not a study")
}

func findByPrefix[J Job](tx *store.Tx, prefix string, list func(string) []J, noun, plural string) (J, error) {
	if prefix == "" {
		return nil, status.Error(codes.InvalidArgument, "the id is empty")
	}
	found := list(prefix)
	if err := tx.MayHaveLost(prefix, len(found) > 0); err != nil {
		return nil, err
	}
	switch len(found) {
	case 0:
		return nil, status.Errorf(codes.NotFound, "no %s has an id that starts with %.100q", noun, prefix)
	case 1:
		return found[0], nil
	}
	return nil, status.Errorf(codes.InvalidArgument, "%d %s have an id that starts with %q, such as %s and %s",
		len(found), plural, prefix, found[0].GetId(), found[1].GetId())
}

// findLatest returns at most one of the two. The experiment is as Tx.Listed gives it.
func findLatest(tx *store.Tx) (*pb.Experiment, *pb.Study) {
	var newestStudy *pb.Study
	if all := tx.Studies(""); len(all) > 0 {
		newestStudy = all[0]
	}
	for e := range tx.Listed() {
		if newestStudy != nil && e.SubmittedUnixUs <= newestStudy.SubmittedUnixUs {
			break
		}
		if e.Study == "" && e.ProfileOf == "" {
			return e, nil
		}
	}
	return nil, newestStudy
}

func notAnExperiment(s *pb.Study) error {
	return status.Errorf(codes.InvalidArgument,
		"%s is a study, and this needs an experiment; orchestrator status %[1]s lists its steps", s.Id)
}
