package experiments

import (
	"io"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// writeArtifacts stores the pieces of archives that a batch holds.
func (s *Service) writeArtifacts(agentID string, batch *pb.RecordBatch) error {
	archives := map[string][]*pb.Log{}
	for _, record := range batch.GetRecords() {
		piece := record.GetArtifacts()
		if piece == nil {
			continue
		}
		if piece.Offset < 0 || piece.Offset > experiment.MaxArchiveBytes-int64(len(piece.Data)) {
			return status.Errorf(codes.InvalidArgument,
				"a launch has at most %d MiB of artifacts", experiment.MaxArtifactBytes>>20)
		}
		archives[record.Incarnation] = append(archives[record.Incarnation], piece)
	}
	if len(archives) == 0 {
		return nil
	}
	attempt, schedule, err := s.Assigned(agentID, batch.Key)
	if err != nil {
		return err
	}
	for name, pieces := range archives {
		if !experiment.HasArtifacts(schedule) || !slices.Contains(experiment.LaunchNames(schedule, attempt), name) {
			return status.Errorf(codes.InvalidArgument, "the block has no launch %.100q with artifacts", name)
		}
		if err := s.store.WriteArtifacts(batch.Key, name, pieces); err != nil {
			return err
		}
	}
	return nil
}

// Artifacts lists the files that an experiment's launches have sent, in the order of the launches.
func (s *Service) Artifacts(id string) ([]*pb.Artifact, error) {
	snapshot, err := s.Snapshot(id)
	if err != nil || !experiment.HasArtifacts(snapshot.Schedule) {
		return nil, err
	}
	var all []*pb.Artifact
	list := func(artifact *pb.Artifact, _ io.Reader) error {
		all = append(all, artifact)
		return nil
	}
	for _, attempt := range snapshot.Attempts {
		for _, name := range experiment.LaunchNames(snapshot.Schedule, attempt) {
			if err := s.store.VisitArtifacts(attempt.Key, name, list); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

// CopyArtifact writes the content of one of Artifacts. Its size need not be given.
func (s *Service) CopyArtifact(to io.Writer, id string, wanted *pb.Artifact) error {
	snapshot, err := s.Snapshot(id)
	if err != nil {
		return err
	}
	notFound := status.Errorf(codes.NotFound, "the experiment has no artifact %.200q", wanted.GetName())
	at := slices.IndexFunc(snapshot.Attempts, func(a *pb.Attempt) bool {
		return a.Key.Block == wanted.GetBlock() && a.Key.Attempt == wanted.GetAttempt() &&
			slices.Contains(experiment.LaunchNames(snapshot.Schedule, a), wanted.GetIncarnation())
	})
	if at < 0 {
		return notFound
	}
	found := false
	key := snapshot.Attempts[at].Key
	err = s.store.VisitArtifacts(key, wanted.Incarnation, func(a *pb.Artifact, r io.Reader) error {
		if found || a.Name != wanted.Name {
			return nil
		}
		found = true
		_, err := io.Copy(to, r)
		return err
	})
	if err == nil && !found {
		return notFound
	}
	return err
}
