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
	"github.com/orchestrator/orchestrator/controller"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// ErrSecretUnset is wrapped when a plan asks for a secret that the environment lacks.
var ErrSecretUnset = errors.New("is not set in the environment")

// Agents describes the local agents that a schedule needs.
type Agents struct {
	// gpuGroups holds the GPUs of each.
	gpuGroups [][]string
	secrets   map[string]string
}

// Secrets reads the named secrets from the environment.
func Secrets(names []string) (map[string]string, error) {
	secrets := map[string]string{}
	for _, name := range names {
		secrets[name] = os.Getenv(name)
		if secrets[name] == "" {
			return nil, fmt.Errorf("the secret %s %w", name, ErrSecretUnset)
		}
	}
	return secrets, nil
}

// AgentsFor checks that this machine can run a schedule, and groups its GPUs.
func AgentsFor(ctx context.Context, schedule *pb.Schedule) (*Agents, error) {
	secrets, err := Secrets(vars.Secrets(schedule))
	if err != nil {
		return nil, err
	}
	if err := checkArmsFit(ctx, schedule); err != nil {
		return nil, err
	}
	var groups [][]string
	if size := gpusPerAgent(schedule); size > 0 {
		groups, err = agent.GPUGroups(ctx, nil, size)
		if err != nil {
			return nil, err
		}
	}
	if len(groups) > 0 {
		return &Agents{gpuGroups: groups, secrets: secrets}, nil
	}
	if needed := schedule.Placement.GetGpus(); needed > 0 {
		return nil, fmt.Errorf("the plan's placement needs %s, and neither nvidia-smi nor amd-smi shows one here",
			text.Count(needed, "GPU"))
	}
	return &Agents{gpuGroups: [][]string{nil}, secrets: secrets}, nil
}

// checkArmsFit names an arm that asks for more hosts or GPUs than this machine is or has.
func checkArmsFit(ctx context.Context, schedule *pb.Schedule) error {
	if err := checkOneHostWillDo(schedule); err != nil {
		return err
	}
	if !slices.ContainsFunc(schedule.Arms, func(arm *pb.Arm) bool { return gpusOf(arm) > 0 }) {
		return nil
	}
	gpus, err := agent.GPUGroups(ctx, nil, 1)
	if err != nil {
		return err
	}
	for _, arm := range schedule.Arms {
		if gpusOf(arm) > len(gpus) {
			return fmt.Errorf("arm %s needs %s, and this machine has %d to use; lower its gpus, or submit to a fleet",
				arm.Name, text.Count(gpusOf(arm), "GPU"), len(gpus))
		}
	}
	return nil
}

func checkOneHostWillDo(schedule *pb.Schedule) error {
	if schedule.Placement.GetClientApart() && slices.ContainsFunc(schedule.Arms, experiment.IsLocal) {
		return errors.New("client: apart needs a second host, and this machine is one; " +
			"take it out, or submit to a fleet")
	}
	for _, arm := range schedule.Arms {
		for _, role := range arm.Roles {
			if role.Nodes > 1 {
				return fmt.Errorf("role %s of arm %s needs %d hosts, and this machine is one; "+
					"lower its nodes, or submit to a fleet", role.Name, arm.Name, role.Nodes)
			}
		}
	}
	return nil
}

// gpusOf counts the GPUs that an arm asks of its agents.
func gpusOf(arm *pb.Arm) int {
	gpus := 0
	for _, role := range roles.Of(arm) {
		gpus += int(role.Replicas * role.Nodes * role.Gpus)
	}
	return gpus
}

// gpusPerAgent is what the placement says. Else roles take agents of one GPU, which gangs pool, and plain arms take
// agents of the size that they need.
func gpusPerAgent(schedule *pb.Schedule) int {
	mayUseGPUs := func(arm *pb.Arm) bool { return len(arm.Command) > 0 || gpusOf(arm) > 0 }
	switch {
	case schedule.Placement.Gpus != nil:
		return int(schedule.Placement.GetGpus())
	case !slices.ContainsFunc(schedule.Arms, mayUseGPUs):
		return 0
	case roles.UsedBy(schedule):
		return 1
	}
	return max(1, int(schedule.Placement.GetMinGpus()))
}

// StartAgents starts agents that serve one experiment, and calls fail if none is left. GPUs that another agent owns
// are passed over. The returned function stops the agents and their servers.
func (c *Controller) StartAgents(agents *Agents, experiment string, fail func(error)) (stop func()) {
	builds, err := BuildCache(c.dataDir)
	if err != nil {
		fail(err)
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	var failed atomic.Int32
	for _, gpus := range agents.gpuGroups {
		config := agent.Config{
			Controller:      c.Address,
			ControllerFiles: controller.FilesDir(c.dataDir),
			GPUs:            gpus,
			Builds:          builds,
			Secrets:         agents.secrets,
			OnlyExperiment:  experiment,
			DataDir:         filepath.Join(c.agentsDir(experiment), AgentFolder(gpus)),
		}
		running.Go(func() {
			err := runAgentProcess(ctx, config, c.logTo)
			if err == nil {
				return
			}
			left := len(agents.gpuGroups) - int(failed.Add(1))
			if left == 0 {
				fail(err)
			} else {
				c.log.Error("going on without an agent", "cause", err)
			}
		})
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// RemoveAgentData removes what an experiment's agents kept for resuming it.
func (c *Controller) RemoveAgentData(experiment string) error {
	return os.RemoveAll(c.agentsDir(experiment))
}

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
