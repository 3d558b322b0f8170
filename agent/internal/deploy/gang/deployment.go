package gang

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Deployment is one launch of an arm on the gang. It is a deploy.Deployment.
type Deployment struct {
	gang *Gang
	// ctx ends with the attempt.
	ctx    context.Context
	arm    *pb.Arm
	places []*pb.ProcessPlace
	// members are those that run its processes.
	members   []*member
	record    *pb.Launch
	view      deploy.View
	endpoints *pb.Arm
	// logs is by the name of each process's log.
	logs map[string]*processLog
	name string
	emit func(*pb.Record)

	startup time.Duration
	exited  chan struct{}

	mu sync.Mutex
	// exit is the first, and blamed whatever else failed first.
	exit, blamed    *pb.ArmFailure
	replicaStartups map[string]int64
}

// Prepare settles the addresses of all of a launch's processes, and fills in their commands. Its error is never the
// arm's.
func (g *Gang) Prepare(ctx context.Context, launch *pb.Incarnation) (*Deployment, error) {
	d := &Deployment{
		gang: g, ctx: ctx, name: launch.Name, arm: g.own.Assignment.Schedule.Arms[launch.Arm],
		places: g.placesOf(launch.Arm), members: g.membersOf(g.placesOf(launch.Arm)), exited: make(chan struct{}),
		record: &pb.Launch{UnixUs: time.Now().UnixMicro(), LaunchId: deploy.NewLaunchID()},
		logs:   map[string]*processLog{}, replicaStartups: map[string]int64{},
	}
	for _, place := range d.places {
		d.logs[d.logOf(place)] = newProcessLog(roles.Find(d.arm, place.Role).Ready.GetLogPattern())
	}
	g.update(func() {
		g.launch = d
		g.lapse = nil
	})
	addresses, err := gather(d, func(m *member) ([]*pb.ProcessAddress, error) {
		request := &pb.ReserveRequest{Arm: launch.Arm, Launch: launch.Name, LaunchId: d.record.LaunchId}
		response, err := call(ctx, m, m.client.Reserve, request)
		return response.GetAddresses(), err
	})
	if err == nil {
		d.record.Processes, err = gather(d, func(m *member) ([]*pb.Process, error) {
			response, err := call(ctx, m, m.client.Fill, &pb.FillRequest{Addresses: addresses})
			return response.GetProcesses(), err
		})
	}
	if err != nil {
		d.Stop(ctx)
		return nil, err
	}
	d.view = deploy.View{Site: g.own.Site(launch.Arm), Arm: d.arm, LaunchID: d.record.LaunchId, Addresses: addresses}
	d.endpoints = d.view.Endpoints()
	if len(d.arm.Command) > 0 {
		d.record.Command = d.record.Processes[0].Command
		d.record.Env = d.record.Processes[0].Env
	}
	return d, nil
}

// gather asks each node about its own processes, and lists the answers in the layout's order.
func gather[Item roles.Process](d *Deployment, ask func(*member) ([]Item, error)) ([]Item, error) {
	all := make([]Item, len(d.places))
	return all, inParallel(d.members, func(m *member) error {
		items, err := ask(m)
		for _, item := range items {
			all[d.indexOf(roles.Name(item))] = item
		}
		return err
	})
}

func (d *Deployment) indexOf(process string) int {
	return slices.IndexFunc(d.places, func(place *pb.ProcessPlace) bool { return roles.Name(place) == process })
}

func (d *Deployment) logOf(process roles.Process) string {
	return roles.ProcessLog(d.name, roles.Name(process))
}

// Record describes the launch.
func (d *Deployment) Record() *pb.Launch { return d.record }

// Endpoints has the address of the first replica that serves.
func (d *Deployment) Endpoints() *pb.Arm { return d.endpoints }

// Replicas lists those of all roles.
func (d *Deployment) Replicas() []roles.Replica { return d.view.Replicas() }

// GPUs is empty, since each node looks after its own.
func (*Deployment) GPUs() []*pb.Gpu { return nil }

// Running is empty, for the same reason.
func (*Deployment) Running() []deploy.Running { return nil }

// CPUTime is not known.
func (*Deployment) CPUTime() (time.Duration, bool) { return 0, false }

// Exited is closed when the first process exits.
func (d *Deployment) Exited() <-chan struct{} { return d.exited }

// AwaitExit returns at once, since a node that is signalled says so itself.
func (*Deployment) AwaitExit(time.Duration) {}

// MarkReady also gives the start-up of the whole and of each replica.
func (d *Deployment) MarkReady(ready *pb.Ready) {
	ready.StartupUs = new(d.startup.Microseconds())
	ready.ReplicaStartupUs = d.replicaStartups
	// A node that cannot be told is found by the next heartbeat.
	_ = d.inspect(pb.LaunchStage_LAUNCH_STAGE_READY)
}

// Inspect also hears of an exit whose news is still on its way.
func (d *Deployment) Inspect() error {
	return cmp.Or(d.inspect(pb.LaunchStage_LAUNCH_STAGE_MEASURED), d.Failure())
}

func (d *Deployment) inspect(stage pb.LaunchStage) error {
	return inParallel(d.members, func(m *member) error {
		response, err := call(d.ctx, m, m.client.Inspect, &pb.InspectRequest{Stage: stage})
		if !response.GetExited() {
			return err
		}
		select {
		case <-d.exited:
			return nil
		case <-m.linked.Done():
			return context.Cause(m.linked)
		}
	})
}

// noteExit may be called on no deployment.
func (d *Deployment) noteExit(exit *pb.ArmFailure) {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.exit == nil {
		d.exit = exit
		close(d.exited)
	}
}

// Failure names the first process to exit.
func (d *Deployment) Failure() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.exit == nil {
		return nil
	}
	return errors.New(d.exit.Message)
}

// blame keeps a failure's evidence, and returns it as an error.
func (d *Deployment) blame(failure *pb.ArmFailure) error {
	if failure == nil {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.blamed = cmp.Or(d.blamed, failure)
	return errors.New(failure.Message)
}

// Evidence is that of the first process to exit or to fail otherwise, or else of the one that serves.
func (d *Deployment) Evidence() deploy.Evidence {
	d.mu.Lock()
	defer d.mu.Unlock()
	failure := cmp.Or(d.exit, d.blamed, d.failureOf(deploy.ServingAddress(d.arm, d.view.Addresses), ""))
	return deploy.Evidence{Process: failure.Process, LogTail: failure.LogTail}
}

func (d *Deployment) failureOf(process roles.Process, message string) *pb.ArmFailure {
	tail := d.logs[d.logOf(process)].tail.Bytes()
	return &pb.ArmFailure{Message: message, Process: roles.Name(process), LogTail: tail}
}

// AroundPhase has the hooks run beside the first process that serves.
func (d *Deployment) AroundPhase(ctx context.Context, lane, phase string, measure func() error, settle func()) error {
	if len(d.arm.BeforePhase)+len(d.arm.AfterPhase) == 0 {
		return measure()
	}
	serving := d.places[d.indexOf(roles.Name(deploy.ServingAddress(d.arm, d.view.Addresses)))]
	m := d.gang.members[serving.Node]
	ctx, cancel := m.whileLinked(ctx)
	defer cancel()
	stream, err := m.client.AroundPhase(ctx)
	if err != nil {
		return m.errorOf(ctx, err)
	}
	runHook := func() error {
		response, err := ask(stream, &pb.AroundPhaseRequest{Lane: lane, Phase: phase})
		if err := cmp.Or(m.errorOf(ctx, err), d.blame(m.locate(response.GetFailure()))); err != nil {
			return err
		}
		settle()
		return nil
	}
	if err := runHook(); err != nil {
		return err
	}
	if err := measure(); err != nil {
		return err
	}
	return runHook()
}

// ask leaves a failed send to show as the error of the answer.
func ask[Request, Response any](
	stream grpc.BidiStreamingClient[Request, Response], request *Request,
) (*Response, error) {
	_ = stream.Send(request)
	return stream.Recv()
}

// Stop has all nodes stop at once, and hears them out one after another, so that their artifacts make one archive.
func (d *Deployment) Stop(ctx context.Context) (stopped deploy.Stopped) {
	defer d.gang.update(func() { d.gang.launch = nil })
	request := &pb.StopLaunchRequest{Artifacts: d.emit != nil && !experiment.IsDiscarded(d.name) && ctx.Err() == nil}
	streams := make([]grpc.ServerStreamingClient[pb.StopLaunchResponse], len(d.gang.members))
	errs := make([]error, len(d.gang.members))
	_ = inParallel(d.members, func(m *member) error {
		streams[m.index], errs[m.index] = m.client.StopLaunch(m.linked, request)
		return nil
	})
	var offset int64
	emitPiece := func(piece []byte) {
		d.emit(&pb.Record{Body: &pb.Record_Artifacts{Artifacts: &pb.Log{Offset: offset, Data: piece}}})
		offset += int64(len(piece))
	}
	for _, m := range d.members {
		err := errs[m.index]
		if err == nil {
			err = d.hearStop(m, streams[m.index], emitPiece, &stopped)
		}
		stopped.Unproven = cmp.Or(stopped.Unproven, m.errorOf(m.linked, err))
	}
	return stopped
}

func (d *Deployment) hearStop(
	m *member, stream grpc.ServerStreamingClient[pb.StopLaunchResponse], emitPiece func([]byte), into *deploy.Stopped,
) error {
	response, err := stream.Recv()
	for ; err == nil && response.Stop == nil; response, err = stream.Recv() {
		emitPiece(response.Artifacts)
	}
	if err != nil {
		return err
	}
	if len(d.gang.members) > 1 {
		for _, notice := range response.Stop.Notices {
			notice.Message = fmt.Sprintf("on host %s, %s", m.host(), notice.Message)
		}
		for _, file := range response.Stop.Program {
			file.Path = m.host() + ":" + file.Path
		}
	}
	into.Notices = append(into.Notices, response.Stop.Notices...)
	into.Settings = append(into.Settings, response.Stop.Settings...)
	into.Program = append(into.Program, response.Stop.Program...)
	if response.Unfit != "" {
		unfit := m.failed(errors.New(response.Unfit))
		d.gang.update(func() { d.gang.unfit = cmp.Or(d.gang.unfit, unfit) })
	}
	if response.Unproven != "" {
		return errors.New(response.Unproven)
	}
	return m.awaitEvent(response.Sequence)
}
