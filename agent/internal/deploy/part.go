package deploy

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// PartSpec says which of a launch's processes run on one host.
type PartSpec struct {
	Arm      *pb.Arm
	Places   []*pb.ProcessPlace
	LaunchID string
	// Address is the one that they listen on.
	Address string
	// Hosts counts those of the launch, and Label names this one among them.
	Hosts int
	Label string
	// Log gets each piece of the output of a process. That of the arm's setup, hooks and teardown has no process.
	Log func(process string, piece *pb.Log)
	// Exited gets a failure that ExitOf reads, for each process that exits before Stop.
	Exited func(failure error, evidence Evidence)
}

// Part is one host's share of a launch whose arm runs as roles. Fill comes first, then Setup, and Stop last.
type Part struct {
	PartSpec
	site Site
	// shared runs the arm's own setup, hooks and teardown.
	shared    *commands
	processes []*roleProcess
	// artifacts is set by Stop.
	artifacts func([]byte)
	// stopping is closed once an exit is no longer news.
	stopping chan struct{}
	watchers sync.WaitGroup
}

type roleProcess struct {
	*local
	place    *pb.ProcessPlace
	reserved map[string]*port
}

// Reserve takes the ports of the host's processes. The caller must call Stop.
func (s Site) Reserve(spec PartSpec) (*Part, []*pb.ProcessAddress, error) {
	part := s.newPart(spec)
	var addresses []*pb.ProcessAddress
	for _, p := range part.processes {
		address := &pb.ProcessAddress{
			Role: p.place.Role, Replica: p.place.Replica, Rank: p.place.Rank, Host: spec.Address,
			Ports: map[string]uint32{},
		}
		for name, length := range roles.Ports(spec.Arm, roles.Find(spec.Arm, p.place.Role)) {
			reserved, err := reservePorts(spec.Address, int(length))
			if err != nil {
				part.release()
				return nil, nil, err
			}
			p.reserved[name] = reserved
			address.Ports[name] = uint32(reserved.number)
		}
		addresses = append(addresses, address)
	}
	return part, addresses, nil
}

func (s Site) newPart(spec PartSpec) *Part {
	part := &Part{PartSpec: spec, site: s, stopping: make(chan struct{})}
	for _, place := range spec.Places {
		part.processes = append(part.processes, &roleProcess{place: place, reserved: map[string]*port{}})
	}
	return part
}

func (p *Part) release() {
	for _, process := range p.processes {
		for _, reserved := range process.reserved {
			reserved.release()
		}
	}
}

// GPUs are those of all its processes.
func (p *Part) GPUs() []*pb.Gpu { return p.gpusOf(p.Places...) }

func (p *Part) gpusOf(places ...*pb.ProcessPlace) []*pb.Gpu {
	return slices.DeleteFunc(slices.Clone(p.site.GPUs), func(g *pb.Gpu) bool {
		owns := func(place *pb.ProcessPlace) bool { return slices.Contains(place.Gpus, g.Uuid) }
		return !slices.ContainsFunc(places, owns)
	})
}

// Fill fills in the variables of every command, and describes the processes but for their host.
func (p *Part) Fill(addresses []*pb.ProcessAddress) ([]*pb.Process, error) {
	own := proto.CloneOf(p.Arm)
	own.Command = nil
	shared := p.filler(addresses, ServingAddress(p.Arm, addresses), p.GPUs())
	shared.fillArm(own, "")
	shared.artifactShare.hosts = p.Hosts
	if p.Hosts > 1 {
		shared.artifactShare.folder = p.Label + "/"
	}
	p.shared = shared.commands
	err := shared.err

	var described []*pb.Process
	for _, process := range p.processes {
		self := addressOf(process.place, addresses)
		f := p.filler(addresses, self, p.gpusOf(process.place))
		f.ports = process.reserved
		if len(p.Arm.Roles) > 0 {
			f.subject = "process " + roles.Name(self)
		}
		f.fillArm(armOfProcess(p.Arm, process.place), "")
		err = cmp.Or(err, f.err)
		process.local = &local{commands: f.commands, hasTeardown: len(p.Arm.Teardown) > 0}
		described = append(described, &pb.Process{
			Name: roles.Name(self), Role: self.Role, Replica: self.Replica, Rank: self.Rank, Url: roles.URL(self),
			Command: f.record.Command, Env: f.record.Env, Host: &pb.Host{Gpus: f.site.GPUs},
		})
	}
	return described, err
}

func (p *Part) filler(addresses []*pb.ProcessAddress, self *pb.ProcessAddress, gpus []*pb.Gpu) *filler {
	site := p.site
	site.GPUs = gpus
	site.HideGPUs = site.HideGPUs || len(p.Arm.Roles) > 0
	f := site.newFiller(p.LaunchID)
	f.scope = &roles.Scope{Arm: p.Arm, Addresses: addresses, Self: self}
	return f
}

// armOfProcess is a plain arm that runs one process of a role.
func armOfProcess(arm *pb.Arm, place *pb.ProcessPlace) *pb.Arm {
	role := roles.Find(arm, place.Role)
	env := map[string]string{}
	maps.Copy(env, arm.Env)
	maps.Copy(env, role.Env)
	return &pb.Arm{
		Name: arm.Name, Command: roles.Command(role, place.Rank), Env: env, Dir: cmp.Or(role.Dir, arm.Dir),
		FreshTuning: arm.FreshTuning, ReadyTimeoutUs: arm.ReadyTimeoutUs, StopTimeoutUs: arm.StopTimeoutUs,
	}
}

func addressOf(process roles.Process, addresses []*pb.ProcessAddress) *pb.ProcessAddress {
	name := roles.Name(process)
	return addresses[slices.IndexFunc(addresses, func(a *pb.ProcessAddress) bool { return roles.Name(a) == name })]
}

// ServingAddress is that of the process whose variables an arm's own keys get: the first that takes the load.
func ServingAddress(arm *pb.Arm, addresses []*pb.ProcessAddress) *pb.ProcessAddress {
	return addressOf(&pb.ProcessPlace{Role: roles.Serving(arm).Name}, addresses)
}

// Setup runs the arm's.
func (p *Part) Setup(ctx context.Context) error {
	if err := p.shared.start(ctx, p.emitter("")); err != nil {
		return cmp.Or(p.shared.Failure(), err)
	}
	p.watch(p.shared, "")
	return nil
}

// Start returns once a role's processes have been started. One that cannot be is told to Exited.
func (p *Part) Start(ctx context.Context, role string) error {
	return p.each(func(process *roleProcess) error {
		if process.place.Role != role {
			return nil
		}
		name := roles.Name(process.place)
		err := process.startOnFreePort(ctx, p.emitter(name))
		if err != nil && !IsExit(err) {
			return err
		}
		p.watch(process.commands, name)
		return nil
	})
}

func (p *Part) emitter(process string) func(*pb.Record) {
	return func(record *pb.Record) {
		if piece := record.GetArtifacts(); piece != nil {
			p.artifacts(piece.Data)
		} else {
			p.Log(process, record.GetLog())
		}
	}
}

func (p *Part) watch(c *commands, process string) {
	p.watchers.Go(func() {
		select {
		case <-c.Exited():
			time.Sleep(LastWords)
			p.Exited(c.Failure(), Evidence{Process: process, LogTail: c.Evidence().LogTail})
		case <-p.stopping:
		}
	})
}

// each does something to all the processes at once, and returns the first error.
func (p *Part) each(do func(*roleProcess) error) error {
	errs := make([]error, len(p.processes))
	var all sync.WaitGroup
	for i, process := range p.processes {
		all.Go(func() { errs[i] = do(process) })
	}
	all.Wait()
	return cmp.Or(errs...)
}

// Failures lists how its commands have exited so far.
func (p *Part) Failures() (failures []error) {
	if p.shared == nil {
		return nil
	}
	failures = append(failures, p.shared.Failure())
	for _, process := range p.processes {
		failures = append(failures, process.Failure())
	}
	return slices.DeleteFunc(failures, func(err error) bool { return err == nil })
}

// Evidence is that of the arm's own commands.
func (p *Part) Evidence() Evidence { return p.shared.Evidence() }

// AroundPhase runs measure between the arm's hooks.
func (p *Part) AroundPhase(ctx context.Context, lane, phase string, measure func() error) error {
	return p.shared.AroundPhase(ctx, lane, phase, measure, func() {})
}

// Inspect fails if another server has taken the port of one of its processes, all of which have been started.
func (p *Part) Inspect(stage pb.LaunchStage) error {
	if stage == pb.LaunchStage_LAUNCH_STAGE_MEASURED {
		p.shared.noteProgram()
	}
	return p.each(func(process *roleProcess) error {
		switch stage {
		case pb.LaunchStage_LAUNCH_STAGE_READY:
			process.markReady()
			return nil
		case pb.LaunchStage_LAUNCH_STAGE_MEASURED:
			return process.Inspect()
		}
		return process.checkListener()
	})
}

// Stop ends all the processes at once, and then runs the teardown. artifacts gets their archive, unless ctx has ended.
func (p *Part) Stop(ctx context.Context, artifacts func([]byte)) Stopped {
	defer p.release()
	close(p.stopping)
	p.watchers.Wait()
	if p.shared == nil {
		return Stopped{}
	}
	_ = p.each(func(process *roleProcess) error {
		if process.process != nil {
			process.process.Stop()
		}
		return nil
	})
	p.artifacts = artifacts
	all := p.shared.stop(ctx, func() error { return nil })
	var mu sync.Mutex
	_ = p.each(func(process *roleProcess) error {
		stopped := process.Stop(ctx)
		mu.Lock()
		defer mu.Unlock()
		all.add(stopped)
		return nil
	})
	return all
}

// add takes in the clean-up of another process of the launch.
func (s *Stopped) add(other Stopped) {
	s.Notices = append(s.Notices, other.Notices...)
	s.Leftover = cmp.Or(s.Leftover, other.Leftover)
	s.Unproven = cmp.Or(s.Unproven, other.Unproven)
	s.Settings = append(s.Settings, other.Settings...)
	s.Program = append(s.Program, other.Program...)
	slices.SortFunc(s.Program, func(a, b *pb.ProgramFile) int { return cmp.Compare(a.Path, b.Path) })
	s.Program = slices.CompactFunc(s.Program, func(a, b *pb.ProgramFile) bool { return a.Path == b.Path })
}
