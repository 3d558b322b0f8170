package agent

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/build"
	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	"github.com/orchestrator/orchestrator/internal/system/blob"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// cacheAge is how long a file stays in the cache after its last use.
const cacheAge = 14 * 24 * time.Hour

func (w *worker) cache() blob.Dir { return blob.Dir(filepath.Join(w.config.DataDir, "cache")) }

func (w *worker) builds() build.Cache {
	host := w.hello.Host
	return build.Cache{
		Dir: w.config.Builds.Dir, MaxBytes: cmp.Or(w.config.Builds.MaxBytes, defaultBuildBytes),
		Host: host.Name + " " + host.Platform + " " + host.Cpu,
	}
}

// fetch puts a file at the destination. One from the cache is downloaded if it is missing there or has been changed.
func (w *worker) fetch(ctx context.Context, assignment *pb.Assignment, file *pb.File, destination string) error {
	switch local := blob.Dir(w.config.ControllerFiles); {
	case local != "" && othersMayWriteFiles(assignment):
		return copyOut(local, file, destination)
	case local != "":
		return linkOut(local, file, destination)
	}
	err := w.copyCached(file, destination)
	if !errors.Is(err, os.ErrNotExist) && !errors.Is(err, blob.ErrMismatch) {
		return err
	}
	if err := w.link.Download(ctx, assignment.Key, file.Sha256, w.cache()); err != nil {
		return err
	}
	return w.copyCached(file, destination)
}

func (w *worker) copyCached(file *pb.File, destination string) error {
	cached, err := w.cache().Path(file.Sha256)
	if err != nil {
		return err
	}
	// At worst the file is trimmed early, and downloaded again.
	_ = os.Chtimes(cached, time.Now(), time.Now())
	return copyOut(w.cache(), file, destination)
}

// othersMayWriteFiles holds if any program but the agent runs in the folder of the plan's files, is told of it, or
// is given its files in a rerun or a profile.
func othersMayWriteFiles(assignment *pb.Assignment) bool {
	schedule := assignment.Schedule
	hasPlugin := func(lane *pb.Lane) bool { return len(lane.Workload.GetPlugin()) > 0 }
	return assignment.LocalDir == "" || assignment.StoredFilesFirst ||
		vars.Mentions(schedule, vars.Reference(vars.Files)) || slices.ContainsFunc(schedule.Lanes, hasPlugin)
}

// linkOut spares each block the copy of a large dataset.
func linkOut(store blob.Dir, file *pb.File, destination string) error {
	stored, err := store.Open(file.Sha256)
	if err != nil {
		return err
	}
	defer stored.Close()
	if err := blob.Copy(io.Discard, stored, file.Sha256); err != nil {
		return err
	}
	target, err := filepath.Abs(stored.Name())
	if err != nil {
		return err
	}
	return os.Symlink(target, destination)
}

func copyOut(store blob.Dir, file *pb.File, destination string) error {
	stored, err := store.Open(file.Sha256)
	if err != nil {
		return err
	}
	defer stored.Close()
	mode := os.FileMode(0o644)
	if file.Executable {
		mode = 0o755
	}
	copied, err := os.OpenFile(destination, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	return errors.Join(blob.Copy(copied, stored, file.Sha256), copied.Close())
}

// trimCache leaves what it cannot remove for the next time.
func (w *worker) trimCache() {
	entries, _ := os.ReadDir(string(w.cache()))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > cacheAge {
			_ = os.Remove(filepath.Join(string(w.cache()), entry.Name()))
		}
	}
}
