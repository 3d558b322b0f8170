package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// uploadGrace is how long an upload may wait for the submit that uses it.
const uploadGrace = 24 * time.Hour

// ErrDeleted means that an experiment went while it was being read, and ErrLive that one cannot go yet.
var (
	ErrDeleted = errors.New("the experiment was deleted")
	ErrLive    = errors.New("the experiment is running; cancel it first")
)

// Delete removes an experiment with its logs, and the files that no other experiment uses.
func (s *Store) Delete(id string) error {
	own := map[string]bool{}
	if err := s.Update(func(tx *Tx) error {
		switch e := tx.Experiment(id); {
		case e == nil:
			return ErrDeleted
		case experiment.IsLive(e):
			return ErrLive
		}
		for _, file := range tx.Schedule(id).GetFiles() {
			own[file.Sha256] = true
		}
		tx.deleteExperiment(id)
		return nil
	}); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(s.logDir(id)), s.removeUnusedFiles(own))
}

func (tx *Tx) deleteExperiment(id string) {
	tx.unindex(tx.Experiment(id))
	for _, attempt := range tx.Attempts(id) {
		tx.remove(attempts, attemptKey(attempt.Key))
		tx.deleteRecords(attempt.Key)
	}
	for _, bucket := range []string{experiments, plans, analyses} {
		tx.remove(bucket, []byte(id))
	}
	for _, earlier := range tx.scan(analyses, id+"/") {
		tx.remove(analyses, earlier.key)
	}
	for _, submission := range tx.scan(submissions, "") {
		if string(submission.content) == id {
			tx.remove(submissions, submission.key)
		}
	}
}

func (tx *Tx) deleteRecords(key *pb.AttemptKey) {
	defer tx.abortOnPanic(key.Experiment)
	if tx.recordsOf(key) != nil {
		tx.checkRecordPages(key)
		tx.check(tx.bucket(records).DeleteBucket(attemptKey(key)))
	}
}

func (s *Store) removeUnusedFiles(released map[string]bool) error {
	entries, err := os.ReadDir(string(s.Files))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return storageError(err)
	}
	// Within a write, so that no submit comes between the look and the removal.
	return s.Update(func(tx *Tx) error {
		unused := map[string]bool{}
		ofStudies := tx.filesOfStudies()
		for _, entry := range entries {
			if !ofStudies[entry.Name()] && (released[entry.Name()] || isAbandoned(entry)) {
				unused[entry.Name()] = true
			}
		}
		for e := range tx.Listed() {
			if len(unused) == 0 {
				break
			}
			for _, file := range tx.planAndSchedule(e.Id).Schedule.Files {
				delete(unused, file.Sha256)
			}
		}
		for name := range unused {
			// What stays is tried again at the next deletion.
			_ = os.Remove(filepath.Join(string(s.Files), name))
		}
		return nil
	})
}

func isAbandoned(upload fs.DirEntry) bool {
	info, err := upload.Info()
	return err == nil && time.Since(info.ModTime()) > uploadGrace
}
