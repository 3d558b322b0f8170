package results

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/results/abba"
	"github.com/orchestrator/orchestrator/internal/results/bundle"
	"github.com/orchestrator/orchestrator/internal/results/report"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The permissions of a file, by who may read it.
const (
	Public  os.FileMode = 0o644
	Private os.FileMode = 0o600
)

// DestinationError says that nothing can be made at the path that was named.
type DestinationError struct{ Err error }

func (e *DestinationError) Error() string { return e.Err.Error() }

func (e *DestinationError) Unwrap() error { return e.Err }

// IsStdout reports whether a path stands for standard output.
func IsStdout(path string) bool { return path == "" || path == "-" }

// WriteFile leaves either the whole file or what was there before.
func WriteFile(path string, permissions os.FileMode, write func(io.Writer) error) error {
	if IsStdout(path) {
		return write(os.Stdout)
	}
	file, err := renameio.NewPendingFile(path,
		renameio.WithPermissions(permissions), renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return &DestinationError{Err: err}
	}
	buffered := bufio.NewWriter(file)
	if err := errors.Join(write(buffered), buffered.Flush()); err != nil {
		return errors.Join(err, file.Cleanup())
	}
	return errors.Join(file.CloseAtomicallyReplace(), file.Cleanup())
}

// Saved is an experiment that was read from a file.
type Saved struct {
	Snapshot *pb.Snapshot
	Records  analysis.Records
	release  func() error
}

// Close lets go of the file. It was only read, so an error loses nothing.
func (s *Saved) Close() error { return s.release() }

// Open reads a bundle, packed or unpacked, or else an ABBA file.
func Open(path string) (*Saved, error) {
	b, err := bundle.Open(path)
	if errors.Is(err, bundle.ErrNotBundle) {
		return openABBA(path)
	}
	if err != nil {
		return nil, err
	}
	return &Saved{Snapshot: b.Snapshot, Records: b.Records, release: b.Close}, nil
}

func openABBA(path string) (*Saved, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	e, err := abba.Read(filepath.Base(path), file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &Saved{Snapshot: e.Snapshot, Records: e.Records, release: func() error { return nil }}, nil
}

// SaveReport writes a report to a folder, in every format.
func SaveReport(folder string, r report.Report) error {
	var failures []error
	for _, format := range report.Formats {
		write := func(to io.Writer) error { return format.Write(to, r) }
		failures = append(failures, WriteFile(filepath.Join(folder, format.File), Public, write))
	}
	return errors.Join(failures...)
}
