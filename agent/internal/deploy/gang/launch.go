package gang

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

var errNoLaunch = errors.New("the node has no launch")

// hostedLaunch is a node's latest launch.
type hostedLaunch struct {
	part *deploy.Part
	// stopped is set once it has been.
	stopped *pb.StopLaunchResponse

	mu sync.Mutex
	// failures holds those of its setup and hooks, for Excuse.
	failures []error
}

func (s *service) PrepareArm(ctx context.Context, request *pb.PrepareArmRequest) (*pb.PrepareArmResponse, error) {
	ctx, cancel := s.whileAlive(ctx)
	defer cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	name := roles.NodeLog(experiment.BuildName(request.Arm), int(s.node.Assignment.Node))
	failure, err := s.node.PrepareArm(ctx, request.Arm, func(piece *pb.Log) { s.events.addLog(name, piece) })
	return &pb.PrepareArmResponse{Failure: failure, Sequence: s.events.last()}, s.masked(err)
}

// masked keeps the node's secrets, which its leader may not know, out of an error. Once the agent has been told to
// stop, that is the reason for any.
func (s *service) masked(err error) error {
	switch interruption := s.node.Interruption.Cause(); {
	case err == nil:
		return nil
	case interruption != nil:
		return status.Error(codeLeaving, interruption.Error())
	}
	return errors.New(s.node.Shown(err.Error()))
}

func (s *service) Reserve(ctx context.Context, request *pb.ReserveRequest) (*pb.ReserveResponse, error) {
	ctx, cancel := s.whileAlive(ctx)
	defer cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := cmp.Or(s.whyLeaving(), s.node.Unfitness(), s.node.CheckFolders()); err != nil {
		return nil, s.masked(err)
	}
	part, addresses, err := s.node.Site(request.Arm).Reserve(s.specOf(request))
	if err != nil {
		return nil, s.masked(err)
	}
	s.launch = &hostedLaunch{part: part}
	return &pb.ReserveResponse{Addresses: addresses}, s.masked(s.node.BeforeLaunch(ctx, part.GPUs()))
}

func (s *service) specOf(request *pb.ReserveRequest) deploy.PartSpec {
	assignment := s.node.Assignment
	return deploy.PartSpec{
		Arm: assignment.Schedule.Arms[request.Arm], Places: s.node.PlacesOf(request.Arm), LaunchID: request.LaunchId,
		Address: s.place().Address, Label: labelOf(assignment.Gang, assignment.Node),
		Hosts: len(nodesOf(assignment.Gang.Layouts[request.Arm].Processes)),
		Log: func(process string, piece *pb.Log) {
			name := roles.NodeLog(request.Launch, int(assignment.Node))
			if process != "" {
				name = roles.ProcessLog(request.Launch, process)
			}
			s.events.addLog(name, piece)
		},
		Exited: func(failure error, evidence deploy.Evidence) {
			s.events.add(&pb.JoinResponse{Event: &pb.JoinResponse_Exit{Exit: s.describe(failure, evidence)}})
		},
	}
}

func (s *service) describe(failure error, evidence deploy.Evidence) *pb.ArmFailure {
	return &pb.ArmFailure{Message: s.node.Shown(failure.Error()), Process: evidence.Process, LogTail: evidence.LogTail}
}

// within runs a step of the launch, which is not stopped meanwhile.
func (s *service) within(ctx context.Context, step func(context.Context, *hostedLaunch) error) error {
	return s.under(ctx, s.mu.RLocker(), step)
}

func (s *service) under(ctx context.Context, lock sync.Locker, step func(context.Context, *hostedLaunch) error) error {
	ctx, cancel := s.whileAlive(ctx)
	defer cancel()
	lock.Lock()
	defer lock.Unlock()
	if s.launch == nil || s.launch.stopped != nil {
		return cmp.Or(s.whyLeaving(), errNoLaunch)
	}
	return s.masked(step(ctx, s.launch))
}

// failureOf describes an error of the arm's own commands. Excuse will say if it was the host's after all.
func (s *service) failureOf(launch *hostedLaunch, err error) *pb.ArmFailure {
	if err == nil {
		return nil
	}
	launch.mu.Lock()
	defer launch.mu.Unlock()
	launch.failures = append(launch.failures, err)
	return s.describe(err, launch.part.Evidence())
}

func (s *service) Fill(ctx context.Context, request *pb.FillRequest) (*pb.FillResponse, error) {
	response := &pb.FillResponse{}
	err := s.within(ctx, func(_ context.Context, launch *hostedLaunch) (err error) {
		response.Processes, err = launch.part.Fill(request.Addresses)
		return err
	})
	for _, process := range response.Processes {
		gpus := process.Host.Gpus
		process.Host = proto.CloneOf(s.node.Host)
		process.Host.Gpus = gpus
		process.HostLabel = s.place().Host
		process.Agent = s.place().Members[0].Name
	}
	return credential.Masked(s.node.Secrets.Masker, response), err
}

func (s *service) Start(ctx context.Context, request *pb.StartRequest) (*pb.StartResponse, error) {
	response := &pb.StartResponse{}
	return response, s.within(ctx, func(ctx context.Context, launch *hostedLaunch) error {
		if request.Role != "" {
			return launch.part.Start(ctx, request.Role)
		}
		err := launch.part.Setup(ctx)
		if ctx.Err() == nil {
			response.Failure = s.failureOf(launch, err)
		}
		return context.Cause(ctx)
	})
}

func (s *service) Inspect(ctx context.Context, request *pb.InspectRequest) (*pb.InspectResponse, error) {
	response := &pb.InspectResponse{}
	return response, s.within(ctx, func(_ context.Context, launch *hostedLaunch) error {
		err := launch.part.Inspect(request.Stage)
		response.Exited = len(launch.part.Failures()) > 0
		return err
	})
}

func (s *service) AroundPhase(stream pb.NodeService_AroundPhaseServer) error {
	request, err := stream.Recv()
	if err != nil {
		return err
	}
	return s.within(stream.Context(), func(ctx context.Context, launch *hostedLaunch) error {
		err := launch.part.AroundPhase(ctx, request.Lane, request.Phase, func() error {
			return exchange(ctx, stream, &pb.AroundPhaseResponse{})
		})
		if errors.Is(err, deploy.ErrSurvivors) {
			s.node.LeaveService(err)
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return stream.Send(&pb.AroundPhaseResponse{Failure: s.failureOf(launch, err)})
	})
}

// exchange answers the leader, and waits until it asks again.
func exchange[Request, Response any](
	ctx context.Context, stream grpc.BidiStreamingServer[Request, Response], answer *Response,
) error {
	if err := stream.Send(answer); err != nil {
		return err
	}
	asked := make(chan error, 1)
	go func() {
		_, err := stream.Recv()
		asked <- err
	}()
	select {
	case err := <-asked:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Excuse waits for the steps that the leader has given up on.
func (s *service) Excuse(ctx context.Context, _ *pb.ExcuseRequest) (*pb.ExcuseResponse, error) {
	return &pb.ExcuseResponse{}, s.under(ctx, &s.mu, func(ctx context.Context, launch *hostedLaunch) error {
		launch.mu.Lock()
		failures := slices.Concat(launch.failures, launch.part.Failures())
		launch.mu.Unlock()
		if len(failures) == 0 {
			failures = append(failures, errors.New("something failed on another node"))
		}
		for _, failure := range failures {
			if cause := s.node.Excuse(ctx, failure, nil); cause != nil {
				return cause
			}
		}
		return nil
	})
}

func (s *service) StopLaunch(request *pb.StopLaunchRequest, stream pb.NodeService_StopLaunchServer) error {
	ctx, cancel := s.whileAlive(stream.Context())
	defer cancel()
	if !request.Artifacts {
		cancel()
	}
	// If a piece is lost, so is the answer.
	sendPiece := func(piece []byte) { _ = stream.Send(&pb.StopLaunchResponse{Artifacts: piece}) }
	return stream.Send(s.stopLaunch(ctx, sendPiece))
}

// stopLaunch may be called again, and gives the same answer. There are no artifacts if ctx has ended.
func (s *service) stopLaunch(ctx context.Context, artifacts func([]byte)) *pb.StopLaunchResponse {
	s.mu.Lock()
	defer s.mu.Unlock()
	launch := s.launch
	if launch == nil {
		return &pb.StopLaunchResponse{Stop: &pb.Stop{}}
	}
	if launch.stopped != nil {
		return launch.stopped
	}
	stopped := launch.part.Stop(ctx, artifacts)
	notices, unproven := s.node.AfterLaunch(ctx, stopped, launch.part.GPUs(), false)
	response := &pb.StopLaunchResponse{
		Stop:     &pb.Stop{Notices: notices, Program: stopped.Program, Settings: stopped.Settings},
		Sequence: s.events.last(),
	}
	if unproven != nil {
		response.Unproven = unproven.Error()
	}
	if unfit := s.node.Unfitness(); unfit != nil {
		response.Unfit = unfit.Error()
	}
	launch.stopped = credential.Masked(s.node.Secrets.Masker, response)
	return launch.stopped
}
