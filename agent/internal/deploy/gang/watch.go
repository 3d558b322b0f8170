package gang

import (
	"context"
	"maps"
	"slices"

	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/agent/internal/telemetry/sampler"
	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Watch observes every host during a phase, the client's too. A node that cannot be watched aborts the attempt. Each
// host is a source of its own, so that a slow one leaves no gap in the samples of the others.
func (d *Deployment) Watch(ctx context.Context, measured bool) ([]sampler.Source, func() *pb.WatchPhaseResponse) {
	g := d.gang
	watched := slices.Compact(append([]*member{g.members[0]}, d.members...))
	ends := make([]func() (*pb.WatchPhaseResponse, error), len(g.members))
	g.update(func() { g.measuring = true })
	// An error is given again by the end of that watch.
	_ = inParallel(watched, func(m *member) error {
		ends[m.index] = m.watch(ctx, measured)
		return nil
	})
	var sources []sampler.Source
	for _, m := range d.members {
		sources = append(sources, sampler.OfHost(m.sample))
	}
	return sources, func() *pb.WatchPhaseResponse {
		defer g.update(func() { g.measuring = false })
		seen := make([]*pb.WatchPhaseResponse, len(g.members))
		err := inParallel(watched, func(m *member) (err error) {
			seen[m.index], err = ends[m.index]()
			return err
		})
		if err != nil && ctx.Err() == nil {
			g.own.Abort(err)
		}
		return d.joined(seen)
	}
}

func (d *Deployment) joined(seen []*pb.WatchPhaseResponse) *pb.WatchPhaseResponse {
	all := &pb.WatchPhaseResponse{CpuSeconds: map[string]float64{}}
	for _, response := range seen {
		all.Gpus = append(all.Gpus, response.GetGpus()...)
		all.Notices = append(all.Notices, response.GetNotices()...)
		all.Readings = append(all.Readings, response.GetReadings()...)
		maps.Copy(all.CpuSeconds, response.GetCpuSeconds())
	}
	for _, gpu := range all.Gpus {
		owns := func(place *pb.ProcessPlace) bool { return slices.Contains(place.Gpus, gpu.Uuid) }
		gpu.Process = roles.Name(d.places[slices.IndexFunc(d.places, owns)])
	}
	return all
}

func (m *member) watch(ctx context.Context, measured bool) (end func() (*pb.WatchPhaseResponse, error)) {
	request := &pb.WatchPhaseRequest{Measured: measured}
	ctx, cancel := m.whileLinked(ctx)
	stream, err := m.client.WatchPhase(ctx)
	if err == nil {
		_, err = ask(stream, request)
	}
	return func() (response *pb.WatchPhaseResponse, _ error) {
		defer cancel()
		if err == nil {
			response, err = ask(stream, request)
		}
		return response, m.errorOf(ctx, err)
	}
}

func (m *member) sample(ctx context.Context) []*pb.Reading {
	// Whether the node is sound is for the heartbeat to say.
	response, _ := m.client.Sample(ctx, &pb.SampleRequest{})
	return response.GetReadings()
}

// WatchPhase also serves a node that has no process, since the client's host can be disturbed too.
func (s *service) WatchPhase(stream pb.NodeService_WatchPhaseServer) error {
	request, err := stream.Recv()
	if err != nil {
		return err
	}
	ctx, cancel := s.whileAlive(stream.Context())
	defer cancel()
	watch := s.node.Watch(ctx, request.Measured, s.running())
	s.watch.Store(watch)
	err = exchange(ctx, stream, &pb.WatchPhaseResponse{})
	s.watch.CompareAndSwap(watch, nil)
	seen := watch.Stop()
	if err != nil {
		return s.masked(err)
	}
	return stream.Send(seen)
}

func (s *service) running() []deploy.Running {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.launch == nil || s.launch.stopped != nil {
		return nil
	}
	return s.launch.part.Running()
}

func (s *service) Sample(ctx context.Context, _ *pb.SampleRequest) (*pb.SampleResponse, error) {
	response := &pb.SampleResponse{}
	if watch := s.watch.Load(); watch != nil {
		response.Readings = watch.Read(ctx)
	}
	return response, nil
}
