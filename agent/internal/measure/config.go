package measure

import (
	"context"
	"sync"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/agent/internal/setting"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// readConfig asks the server, or each replica that is an engine, for the configuration that it resolved.
func (s *Session) readConfig(ctx context.Context) []*pb.Settings {
	if len(s.roles) == 0 {
		return []*pb.Settings{s.configOf(ctx, "", s.server)}
	}
	var engines []*replica
	for _, r := range s.roles {
		isEngine := !s.server.IsRouter()
		if !r.Serves {
			isEngine = r.mayBeEngine() && r.replicas[0].server.IdentifyWorker(ctx, nil)
		}
		if isEngine {
			engines = append(engines, r.replicas...)
		}
	}
	all := make([]*pb.Settings, len(engines))
	var asked sync.WaitGroup
	for i, each := range engines {
		asked.Go(func() {
			each.server.IdentifyWorker(ctx, nil)
			all[i] = s.configOf(ctx, each.Name, each.server)
		})
	}
	asked.Wait()
	return all
}

func (s *Session) configOf(ctx context.Context, process string, server *engine.Server) *pb.Settings {
	defer server.CloseIdle()
	list := setting.NewList(s.block.Masker, setting.Own{})
	list.AddConfig(server.Config(ctx))
	return list.Record(process)
}
