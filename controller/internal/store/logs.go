package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func (s *Store) logDir(id string) string { return filepath.Join(s.dir, logsFolder, id) }

// LogPath is where a log is kept. The key and the name must be those of a stored attempt.
func (s *Store) LogPath(key *pb.AttemptKey, name string) string {
	attempt := fmt.Sprintf("%d-%d", key.Block, key.Attempt)
	return filepath.Join(s.logDir(key.Experiment), attempt, experiment.LogFileName(name))
}

// WriteLog writes pieces of a log where they belong, so writing one again changes nothing.
func (s *Store) WriteLog(key *pb.AttemptKey, name string, pieces []*pb.Log) error {
	path := s.LogPath(key, name)
	// Times come first, so that a reader has one for all that it finds.
	if err := errors.Join(appendTimes(path, pieces), writePieces(path, pieces)); err != nil {
		return s.noteWrite(storageError(err))
	}
	return nil
}

func writePieces(path string, pieces []*pb.Log) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	for _, piece := range pieces {
		if _, err := file.WriteAt(piece.Data, piece.Offset); err != nil {
			return errors.Join(err, file.Close())
		}
	}
	return errors.Join(file.Sync(), file.Close())
}
