package agent

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/build"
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

// fetch copies a file out of the cache, downloading it if it is missing there or has been changed.
func (w *worker) fetch(ctx context.Context, key *pb.AttemptKey, file *pb.File, destination string) error {
	err := w.copyCached(file, destination)
	if !errors.Is(err, os.ErrNotExist) && !errors.Is(err, blob.ErrMismatch) {
		return err
	}
	if err := w.link.Download(ctx, key, file.Sha256, w.cache()); err != nil {
		return err
	}
	return w.copyCached(file, destination)
}

func (w *worker) copyCached(file *pb.File, destination string) error {
	cached, err := w.cache().Open(file.Sha256)
	if err != nil {
		return err
	}
	defer cached.Close()
	// At worst the file is trimmed early, and downloaded again.
	_ = os.Chtimes(cached.Name(), time.Now(), time.Now())
	mode := os.FileMode(0o644)
	if file.Executable {
		mode = 0o755
	}
	copied, err := os.OpenFile(destination, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	return errors.Join(blob.Copy(copied, cached, file.Sha256), copied.Close())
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
