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
	// A request with a path of its own takes no probe.
	verified := len(needs) > 0
	for _, endpoint := range slices.Sorted(maps.Keys(needs)) {
		keeps, closes := s.tryReuse(ctx, endpoint)
		if closes {
			s.Client.Reuse = false
			return nil, []string{experiment.FeatureReuse}
		}
		verified = verified && keeps
	}
	s.Client.Cautious = s.arm.ReuseWhereSafe
	s.Client.Reuse = verified || s.arm.ReuseConnections
	return []string{experiment.FeatureReuse}, nil
}

// tryReuse goes by what the server does, since llama-server closes a connection that it has promised to keep. It finds
// neither of a server that fails every request, which the rows will describe.
func (s *Server) tryReuse(ctx context.Context, endpoint pb.Endpoint) (keeps, closes bool) {
	for range reuseTrials {
		s.Client.CloseIdle()
		if !s.try(ctx, endpoint).Ok {
			continue
		}
		time.Sleep(closeLag)
		if again := s.try(ctx, endpoint); again.ReusedConnection && again.status != 0 {
			return true, false
		}
		closes = true
	}
	return false, closes
}
