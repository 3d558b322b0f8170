// Package workdir finds paths from a folder other than the process's own, such as a plan's or a server's.
package workdir

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Resolve gives the path that a program which runs in dir would open.
func Resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	joined := strings.TrimSuffix(dir, "/") + "/" + path
	// Join would cancel ".." against a link, where the system goes to the parent of the link's target.
	if dir != "" && slices.Contains(strings.Split(joined, "/"), "..") {
		return joined
	}
	return filepath.Join(dir, path)
}

// FolderOf gives the absolute path, without links, of the folder that a file is named in.
func FolderOf(file string) (string, error) {
	here, err := os.Getwd()
	if err != nil {
		return "", err
	}
	dir, _ := filepath.Split(file)
	return filepath.EvalSymlinks(Resolve(here, dir))
}
