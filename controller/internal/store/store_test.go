package store

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/system/blob"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func open(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(dir)
	Must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

// addFinished stores an experiment with one attempt, whose rows have a kilobyte each, and a log.
func addFinished(t *testing.T, s *Store, id string, rows uint64, files ...*pb.File) *pb.Attempt {
	t.Helper()
	e := &pb.Experiment{Id: id, State: experiment.Finished}
	attempt := &pb.Attempt{
		Key:      &pb.AttemptKey{Experiment: id, Block: 1, Attempt: 1},
		Cursor:   rows,
		Progress: &pb.Progress{Rows: rows},
	}
	var batch []Encoded
	for sequence := uint64(1); sequence <= rows; sequence++ {
		row := &pb.Row{Answer: bytes.Repeat([]byte{byte(sequence)}, 1000)}
		encoded, err := Encode(attempt.Key, &pb.Record{Sequence: sequence, Body: &pb.Record_Row{Row: row}})
		Must(t, err)
		batch = append(batch, encoded)
	}
	Must(t, s.Update(func(tx *Tx) error {
		tx.Submit("key of "+id, e, &pb.Plan{Text: []byte("plan of " + id)}, &pb.Schedule{Files: files})
		tx.PutAttempt(attempt)
		tx.PutRecords(attempt.Key, batch)
		return nil
	}))
	Must(t, s.Finish(e, writing([]byte("analysis of "+id))))
	Must(t, s.WriteLog(attempt.Key, "1-a", []*pb.Log{{Data: []byte("log of " + id)}}))
	return attempt
}

func upload(t *testing.T, s *Store, content string) *pb.File {
	t.Helper()
	hash, _, err := blob.Hash(strings.NewReader(content))
	Must(t, err)
	Must(t, s.Files.Put(hash, strings.NewReader(content)))
	return &pb.File{Sha256: hash}
}

func countRecords(t *testing.T, s *Store, attempt *pb.Attempt) (count uint64) {
	t.Helper()
	for record, err := range s.Records(attempt) {
		Must(t, err)
		count++
		Equal(t, "sequence", record.Sequence, count)
	}
	return count
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestRecordsComeInPagesUpToTheCursor(t *testing.T) {
	s := open(t, t.TempDir())
	attempt := addFinished(t, s, "x", 2500)
	pages := 0
	for _, err := range s.Pages(attempt) {
		Must(t, err)
		pages++
	}
	Equal(t, "pages of a megabyte", pages, 3)
	Equal(t, "records", countRecords(t, s, attempt), 2500)

	attempt.Cursor = 7
	attempt.Progress.Rows = 7
	Equal(t, "records of an earlier snapshot", countRecords(t, s, attempt), 7)
}

func TestOnlyRunningAndConcludingAreLive(t *testing.T) {
	s := open(t, t.TempDir())
	for _, c := range []struct {
		state pb.ExperimentState
		live  int
	}{
		{experiment.Running, 1}, {experiment.Cancelled, 0}, {experiment.Concluding, 1}, {experiment.Finished, 0},
	} {
		Must(t, s.Update(func(tx *Tx) error {
			tx.Submit("key", &pb.Experiment{Id: "x", State: c.state}, &pb.Plan{}, &pb.Schedule{})
			Equal(t, c.state.String(), len(tx.Live()), c.live)
			return nil
		}))
	}
}

func TestARefusedWriteLeavesTheOthersOfItsCommit(t *testing.T) {
	s := open(t, t.TempDir())
	refusal := errors.New("refused")
	var writers sync.WaitGroup
	for i := range 64 {
		writers.Go(func() {
			err := s.Update(func(tx *Tx) error {
				if i%2 == 1 {
					return refusal
				}
				tx.PutAgent(&pb.Agent{Id: fmt.Sprint(i)})
				return nil
			})
			Equal(t, fmt.Sprint("write ", i), err, []error{nil, refusal}[i%2])
		})
	}
	writers.Wait()
	Must(t, s.View(func(tx *Tx) error {
		Equal(t, "agents", len(tx.Agents()), 32)
		return nil
	}))
}

func TestDeleteTakesOnlyWhatIsTheExperiments(t *testing.T) {
	s := open(t, t.TempDir())
	own := upload(t, s, "own")
	shared := upload(t, s, "shared")
	awaited := upload(t, s, "just uploaded")
	doomed := addFinished(t, s, "x", 10, own, shared)
	kept := addFinished(t, s, "xy", 10, shared)
	Must(t, s.Delete("x"))

	for file, stays := range map[*pb.File]bool{own: false, shared: true, awaited: true} {
		Equal(t, "file "+file.Sha256, exists(filepath.Join(string(s.Files), file.Sha256)), stays)
	}
	Equal(t, "its log", exists(s.LogPath(doomed.Key, "1-a")), false)
	Equal(t, "the other's records", countRecords(t, s, kept), 10)
	_, err := s.page(doomed, 0)
	Equal(t, "reading its records", err, ErrDeleted)
	Equal(t, "deleting it again", s.Delete("x"), ErrDeleted)
	Must(t, s.Update(func(tx *Tx) error {
		Equal(t, "its idempotency key", tx.Submitted("key of x"), nil)
		tx.PutExperiment(&pb.Experiment{Id: "xy", State: experiment.Running})
		return nil
	}))
	Equal(t, "deleting one that runs", s.Delete("xy"), ErrLive)
}

func TestCompactReturnsFreePages(t *testing.T) {
	s := open(t, t.TempDir())
	addFinished(t, s, "large", 4000)
	kept := addFinished(t, s, "small", 10)
	Must(t, s.Delete("large"))
	before := s.Size()
	_, err := s.Compact(false)
	Must(t, err)
	Equal(t, fmt.Sprintf("%d bytes are under half of %d", s.Size(), before), s.Size() < before/2, true)
	Equal(t, "records", countRecords(t, s, kept), 10)
}

func restore(t *testing.T, backup io.Reader) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for archive := tar.NewReader(backup); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return dir
		}
		Must(t, err)
		content, err := io.ReadAll(archive)
		Must(t, err)
		path := filepath.Join(dir, header.Name)
		Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		Must(t, os.WriteFile(path, content, 0o600))
	}
}

func TestABackupUnpacksToADataFolder(t *testing.T) {
	s := open(t, t.TempDir())
	file := upload(t, s, "dataset")
	attempt := addFinished(t, s, "x", 10, file)
	var backup bytes.Buffer
	Must(t, s.Backup(&backup, "absent.token"))

	restored := open(t, restore(t, &backup))
	Equal(t, "records", countRecords(t, restored, attempt), 10)
	Equal(t, "log", exists(restored.LogPath(attempt.Key, "1-a")), true)
	Equal(t, "file", exists(filepath.Join(string(restored.Files), file.Sha256)), true)
	stored, err := restored.Analysis("x")
	Must(t, err)
	analysis, err := io.ReadAll(stored)
	Must(t, err)
	Equal(t, "analysis", string(analysis), "analysis of x")
}
