// Package workdir finds paths from a folder other than the process's own, such as a plan's or a server's.
package workdir

import "path/filepath"

// Resolve gives the path that a program which runs in dir would open.
func Resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
