package connect

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// maxSocketPath is the shortest limit among the supported systems.
const maxSocketPath = 103

// Socket returns the path of a data folder's socket, after making sure that only this user can reach it.
func Socket(dataDir string) (string, error) {
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return "", err
	}
	dataDir, err := filepath.Abs(dataDir)
	if err != nil {
		return "", err
	}
	dataDir, err = filepath.EvalSymlinks(dataDir)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dataDir, "run", "socket")
	if len(path) > maxSocketPath {
		// Not TMPDIR, which may differ between two commands that must meet.
		path = fmt.Sprintf("/tmp/orchestrator-%d/%.12x", os.Getuid(), sha256.Sum256([]byte(dataDir)))
	}
	folder := filepath.Dir(path)
	if err := os.Mkdir(folder, 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return "", err
	}
	var info syscall.Stat_t
	if err := syscall.Lstat(folder, &info); err != nil {
		return "", fmt.Errorf("%s: %w", folder, err)
	}
	if int(info.Uid) != os.Getuid() || info.Mode&syscall.S_IFMT != syscall.S_IFDIR {
		return "", fmt.Errorf("%s is not a folder of this user; "+
			"name the controller with --controller, or use another --data", folder)
	}
	return path, os.Chmod(folder, 0o700)
}
