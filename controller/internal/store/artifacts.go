package store

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// A launch's artifacts lie beside its log as one tar archive, so no name from an agent ever becomes a path here.
func (s *Store) archivePath(key *pb.AttemptKey, launch string) string {
	return s.LogPath(key, launch) + ".tar"
}

// WriteArtifacts is WriteLog for the archive of a launch's artifacts.
func (s *Store) WriteArtifacts(key *pb.AttemptKey, launch string, pieces []*pb.Log) error {
	if err := writePieces(s.archivePath(key, launch), pieces); err != nil {
		return s.noteWrite(storageError(err))
	}
	return nil
}

// VisitArtifacts calls visit for each of a launch's artifacts that has arrived whole.
func (s *Store) VisitArtifacts(
	key *pb.AttemptKey, launch string, visit func(*pb.Artifact, io.Reader) error,
) error {
	file, err := os.Open(s.archivePath(key, launch))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	archive := tar.NewReader(file)
	for range experiment.MaxArtifacts {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			break
		} else if err != nil {
			return err
		}
		start, err := file.Seek(0, io.SeekCurrent)
		if err != nil || header.Size > info.Size()-start {
			return err
		}
		artifact := &pb.Artifact{
			Block: key.Block, Attempt: key.Attempt, Incarnation: launch,
			Name: experiment.ArtifactName(header.Name), Size: header.Size,
		}
		if err := visit(artifact, archive); err != nil {
			return err
		}
	}
	return nil
}
