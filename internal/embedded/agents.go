package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/orchestrator/orchestrator/agent"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/vars"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// ErrSecretUnset is wrapped when a plan asks for a secret that the environment lacks.
var ErrSecretUnset = errors.New("is not set in the environment")

// Crew is the local agents that a schedule needs.
type Crew struct {
	gpus    [][]string
	secrets map[string]string
}

// Secrets reads the named secrets from the environment.
func Secrets(names []string) (map[string]string, error) {
	secrets := map[string]string{}
	for _, name := range names {
		if secrets[name] = os.Getenv(name); secrets[name] == "" {
			return nil, fmt.Errorf("the secret %s %w", name, ErrSecretUnset)
		}
	}
	return secrets, nil
}

// NewCrew checks that this machine can run a schedule, and groups its GPUs.
func NewCrew(ctx context.Context, schedule *pb.Schedule) (crew *Crew, err error) {
	crew = &Crew{}
	if crew.secrets, err = Secrets(vars.Secrets(schedule)); err != nil {
		return nil, err
	}
	wanted := schedule.Placement.Gpus
	launches := slices.ContainsFunc(schedule.Arms, func(arm *pb.Arm) bool { return arm.Url == "" })
	if wanted == nil && launches || schedule.Placement.GetGpus() > 0 {
		if crew.gpus, err = agent.GPUGroups(ctx, nil, int(max(1, schedule.Placement.GetGpus()))); err != nil {
			return nil, err
		}
	}
	if len(crew.gpus) == 0 && schedule.Placement.GetGpus() > 0 {
		return nil, fmt.Errorf("the plan's placement needs %s, and nvidia-smi shows none here", text.Count(*wanted, "GPU"))
	} else if len(crew.gpus) == 0 {
		crew.gpus = [][]string{nil}
	}
	return crew, nil
}

// Size is the number of agents.
func (c *Crew) Size() int { return len(c.gpus) }

// Employ starts agents that serve one experiment, and calls fail if none is left. GPUs that another agent owns are
// passed over. The returned function stops the agents and their servers.
func (c *Controller) Employ(crew *Crew, experiment string, fail func(error)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	var failed atomic.Int32
	for _, gpus := range crew.gpus {
		config := agent.Config{
			Controller: c.Address, GPUs: gpus, Secrets: crew.secrets, OnlyExperiment: experiment, Log: c.log,
			DataDir: filepath.Join(c.agentsDir(experiment), AgentFolder(gpus)),
		}
		running.Go(func() {
			if err := agent.Run(ctx, config); err != nil && int(failed.Add(1)) == crew.Size() {
				fail(err)
			} else if err != nil {
				c.log.Error("going on without an agent", "cause", err)
			}
		})
	}
	return sync.OnceFunc(func() { cancel(); running.Wait() })
}

// Dismiss removes what an experiment's agents kept for resuming it.
func (c *Controller) Dismiss(experiment string) error { return os.RemoveAll(c.agentsDir(experiment)) }

func (c *Controller) agentsDir(experiment string) string {
	return filepath.Join(c.dataDir, "agents", experiment)
}

// AgentFolder names the data folder of the agent that owns some GPUs.
func AgentFolder(gpus []string) string {
	if len(gpus) == 0 {
		return "cpu"
	}
	return "gpu" + strings.Join(gpus, "-")
}
