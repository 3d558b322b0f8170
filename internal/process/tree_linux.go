package process

import (
	"fmt"
	"slices"
	"syscall"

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
	for _, pid := range p.Tree() {
		member, err := procfs.NewProc(pid)
		if err != nil {
			continue
		}
		targets, _ := member.FileDescriptorTargets()
		sockets = slices.DeleteFunc(sockets, func(socket string) bool {
			held := slices.Contains(targets, socket)
			if held {
				own++
			}
			return held
		})
	}
	return own, len(sockets)
}

func listeningSockets(port int) (sockets []string) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil
	}
	v4, _ := proc.NetTCP()  //nolint:staticcheck // Its successor, netlink, is closed in many sandboxes.
	v6, _ := proc.NetTCP6() //nolint:staticcheck // As above.
	for _, socket := range slices.Concat(v4, v6) {
		if socket.St == unix.BPF_TCP_LISTEN && socket.LocalPort == uint64(port) {
			sockets = append(sockets, fmt.Sprintf("socket:[%d]", socket.Inode))
		}
	}
	return sockets
}
