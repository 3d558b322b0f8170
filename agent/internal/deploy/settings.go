package deploy

import (
	"maps"
	"slices"
	"strconv"

	"github.com/orchestrator/orchestrator/agent/internal/setting"
	"github.com/orchestrator/orchestrator/agent/internal/telemetry/gpu"
	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// noteSettings records what a server that has been measured ran with.
func (l *local) noteSettings(tree setting.Tree) {
	tree.ListensOutside = l.listensOutside
	tree.Untitled = l.startUp.Stop()
	list := setting.NewList(l.site.Secrets.Masker, l.own())
	list.AddTree(tree)
	list.AddLog(l.log.Opening())
	l.settings = []*pb.Settings{list.Record(l.processName)}
}

// own describes what this launch was given and another would not be.
func (c *commands) own() setting.Own {
	own := setting.Own{
		Variables: map[string]string{
			vars.Scratch: c.scratch(), vars.LaunchID: c.record.LaunchId, vars.Files: c.site.Files,
			vars.Build: c.site.BuildDir,
		},
		Planned: c.record.Env, GPUCount: len(c.site.GPUs),
		GPUs: append(slices.Collect(maps.Values(c.site.gpuEnvironment())), gpu.Indices(c.site.GPUs)),
	}
	for name, p := range c.ports {
		own.Variables[name] = strconv.Itoa(p.number)
	}
	return own
}
