package engine

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// closeLag is how long after its response a server that closes connections is taken to have done so.
	closeLag = 20 * time.Millisecond
	// reuseTrials allows for a connection that was lost by chance, or to a limit on its age.
	reuseTrials = 2
)

// probeReuse turns reuse on where the arm allows it, and no server of the experiment is known to close connections.
func (s *Server) probeReuse(ctx context.Context, needs Needs) (accepted, rejected []string) {
	allowed := s.arm.ReuseConnections || s.arm.ReuseWhereSafe && s.SeveralStreams
	if !allowed || s.Omitted[experiment.FeatureReuse] {
		return nil, nil
	}
	s.Client.Reuse = true
	defer s.Client.CloseIdle()
	for _, endpoint := range slices.Sorted(maps.Keys(needs)) {
		if s.closesConnections(ctx, endpoint) {
			s.Client.Reuse = false
			return nil, []string{experiment.FeatureReuse}
		}
	}
	s.Client.Cautious = s.arm.ReuseWhereSafe
	return []string{experiment.FeatureReuse}, nil
}

// closesConnections goes by what the server does, since llama-server closes one that it has promised to keep.
func (s *Server) closesConnections(ctx context.Context, endpoint pb.Endpoint) bool {
	for range reuseTrials {
		s.Client.CloseIdle()
		if !s.try(ctx, endpoint).Ok {
			// The rows will describe this server.
			return false
		}
		time.Sleep(closeLag)
		if again := s.try(ctx, endpoint); again.ReusedConnection && again.status != 0 {
			return false
		}
	}
	return true
}
