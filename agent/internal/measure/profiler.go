package measure

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/internal/serving/dialect"
)

// profiledServer is one whose profiler runs during measured phases. Only a replica has a name.
type profiledServer struct {
	*engine.Server
	name     string
	profiler dialect.Profiler
}

func (s *Session) profiledServers() (all []profiledServer) {
	if profiler, has := dialect.ProfilerOf(s.Endpoints.Profiler); has {
		all = append(all, profiledServer{Server: s.server, profiler: profiler})
	}
	for _, r := range s.roles {
		if profiler, has := dialect.ProfilerOf(r.Profiler); has {
			for _, each := range r.replicas {
				all = append(all, profiledServer{Server: each.server, name: each.Name, profiler: profiler})
			}
		}
	}
	return all
}

// underProfilers has measure run while the arm's profilers do, if it has any.
func (s *Session) underProfilers(ctx context.Context, measure func() error) func() error {
	servers := s.profiledServers()
	start := func(p profiledServer) error { return p.StartProfiler(ctx, p.profiler, s.schedule.ProfileSteps) }
	stop := func(p profiledServer) error { return p.StopProfiler(ctx, p.profiler) }
	return func() error {
		err := callAll(servers, start)
		if err == nil {
			err = measure()
		}
		// A server that outlives the launch must not go on tracing after a failure.
		return cmp.Or(err, callAll(servers, stop))
	}
}

// callAll calls the servers at once, since each takes long to write its traces.
func callAll(servers []profiledServer, call func(profiledServer) error) error {
	errs := make([]error, len(servers))
	var all sync.WaitGroup
	for i, server := range servers {
		all.Go(func() {
			errs[i] = call(server)
			if errs[i] != nil && server.name != "" {
				errs[i] = fmt.Errorf("%s: %w", server.name, errs[i])
			}
		})
	}
	all.Wait()
	return cmp.Or(errs...)
}
