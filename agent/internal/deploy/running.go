package deploy

import (
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Running is one process of a launch on this host, for those that sample it.
type Running struct {
	// Name is empty for an arm without roles.
	Name string
	GPUs []*pb.Gpu
	// Tree lists it with its children, which takes long. It is nil where the server is out of sight, in a container.
	Tree func() []int
}

func (attached) Running() []Running { return nil }

func (l *local) Running() []Running { return []Running{l.runningAs("", !l.listensOutside)} }

func (l *local) runningAs(name string, inSight bool) Running {
	running := Running{Name: name, GPUs: l.GPUs()}
	if inSight && l.process != nil {
		running.Tree = l.process.Tree
	}
	return running
}

// Running lists the host's processes. A rank that has no port is taken to be in a container if any process is.
func (p *Part) Running() (all []Running) {
	inSight := !slices.ContainsFunc(p.processes, func(process *roleProcess) bool { return process.listensOutside })
	for _, process := range p.processes {
		name := ""
		if len(p.Arm.Roles) > 0 {
			name = roles.Name(process.place)
		}
		all = append(all, process.runningAs(name, inSight))
	}
	return all
}
