package process

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// ownBinary still works after the file has been replaced by an upgrade.
func ownBinary() string { return "/proc/self/exe" }

func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// strays lists what has left the tree. Under a subreaper nothing can.
func strays([]int) []int { return nil }

func descendants(root int) []int {
	all, _ := procfs.AllProcs()
	children := map[int][]int{}
	for _, p := range all {
		if stat, err := p.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], p.PID)
		}
	}
	tree := children[root]
	for i := 0; i < len(tree); i++ {
		tree = append(tree, children[tree[i]]...)
	}
	return tree
}

// CPUTime totals that of the processes which are still there, and reports whether any is.
func CPUTime(pids []int) (total time.Duration, known bool) {
	for _, pid := range pids {
		member, err := procfs.NewProc(pid)
		if err != nil {
			continue
		}
		if stat, err := member.Stat(); err == nil {
			total += time.Duration(stat.CPUTime() * float64(time.Second))
			known = true
		}
	}
	return total, known
}

func marked(marker string) []int {
	all, _ := procfs.AllProcs()
	var pids []int
	for _, p := range all {
		if environment, _ := p.Environ(); slices.Contains(environment, marker) {
			pids = append(pids, p.PID)
		}
	}
	return pids
}

// Listeners counts the sockets that listen on a TCP port: those of the launch, and those of others.
func (p *Process) Listeners(port int) (own, foreign int) {
	sockets := listeningSockets(port)
	var held []string
	for _, pid := range p.Tree() {
		member, err := procfs.NewProc(pid)
		if err != nil {
			continue
		}
		// A member that has just exited holds nothing.
		targets, _ := member.FileDescriptorTargets()
		held = append(held, targets...)
	}
	for _, socket := range sockets {
		if slices.Contains(held, socket) {
			own++
		} else {
			foreign++
		}
	}
	return own, foreign
}

// listeningSockets reads the kernel's tables by hand. Listeners come first in them, and procfs would go on through the
// thousands of closed connections that a load leaves, while the GPU waits.
func listeningSockets(port int) []string {
	const (
		addressColumn = 1
		stateColumn   = 3
		inodeColumn   = 9
		listening     = "0A"
	)
	suffix := fmt.Sprintf(":%04X", port)
	var sockets []string
	for _, path := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		table, err := os.Open(path)
		if err != nil {
			continue
		}
		lines := bufio.NewScanner(table)
		lines.Scan() // The heading.
		for lines.Scan() {
			fields := strings.Fields(lines.Text())
			listens := fields[stateColumn] == listening
			if !listens && len(sockets) > 0 {
				break
			}
			if listens && strings.HasSuffix(fields[addressColumn], suffix) {
				sockets = append(sockets, "socket:["+fields[inodeColumn]+"]")
			}
		}
		table.Close()
	}
	return sockets
}

// Images describes those of the processes that are still there, and reports whether all of them may be read.
func Images(pids []int) (images []Image, readable bool) {
	readable = true
	for _, pid := range pids {
		image, err := imageOf(pid)
		if err == nil {
			images = append(images, image)
		}
		readable = readable && !errors.Is(err, os.ErrPermission)
	}
	return images, readable
}

// Invocations gives only how the processes were started, which is quick to read and does not hold them up.
func Invocations(pids []int) (images []Image) {
	for _, pid := range pids {
		if _, image, err := invocationOf(pid); err == nil {
			images = append(images, image)
		}
	}
	return images
}

func invocationOf(pid int) (procfs.Proc, Image, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return proc, Image{}, err
	}
	executable, err := proc.Executable()
	if err != nil || executable == "" {
		// A zombie has none, and its other files refuse to be read.
		return proc, Image{}, cmp.Or(err, os.ErrProcessDone)
	}
	// A title overwrites both, so arguments that are still whole vouch for the environment.
	environment, environmentErr := proc.Environ()
	arguments, argumentsErr := proc.CmdLine()
	image := Image{PID: pid, Executable: executable, Arguments: arguments, Environment: environment}
	return proc, image, errors.Join(environmentErr, argumentsErr)
}

func imageOf(pid int) (Image, error) {
	proc, image, err := invocationOf(pid)
	if err != nil {
		return Image{}, err
	}
	dir, dirErr := proc.Cwd()
	stat, statErr := proc.Stat()
	status, statusErr := proc.NewStatus()
	mappings, mappingsErr := proc.ProcMaps()
	image.Dir = dir
	image.Parent = stat.PPID
	image.Nice = stat.Nice
	image.CPUs = len(status.CpusAllowedList)
	for _, mapping := range mappings {
		if mapping.Perms.Execute && filepath.IsAbs(mapping.Pathname) {
			image.Libraries = append(image.Libraries, mapping.Pathname)
		}
	}
	return image, errors.Join(dirErr, statErr, statusErr, mappingsErr)
}
