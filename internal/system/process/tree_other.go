//go:build !linux

package process

import (
	"os"
	"syscall"
	"time"
)

// Without a subreaper the tree is its process groups, and a process that leaves its group is out of reach.

func ownBinary() string {
	path, _ := os.Executable()
	return path
}

func adoptOrphans() error { return nil }

func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// strays lists the groups that still have members, as kill takes them.
func strays(groups []int) []int {
	var alive []int
	for _, group := range groups {
		if syscall.Kill(-group, 0) == nil {
			alive = append(alive, -group)
		}
	}
	return alive
}

func descendants(int) []int { return nil }

// CPUTime is not known.
func CPUTime([]int) (total time.Duration, known bool) { return 0, false }

func marked(string) []int { return nil }

// Listeners cannot tell whose sockets listen on a port, and counts none.
func (*Process) Listeners(int) (own, foreign int) { return 0, 0 }

// Images is unknown here.
func Images([]int) (images []Image, readable bool) { return nil, false }

// Invocations is unknown here.
func Invocations([]int) []Image { return nil }
