package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/agent"
	"github.com/orchestrator/orchestrator/internal/embedded"
)

// agentFlags say how a host is split into agents.
type agentFlags struct {
	connection
	gpus, secrets []string
	gpusPerAgent  int
	// group is set for one of several processes that the command started.
	group []string
}

func agentCommand() *cobra.Command {
	var flags agentFlags
	config := agent.Config{Labels: map[string]string{}}
	cmd := &cobra.Command{
		Use: "agent", Short: "Run blocks for a controller, in one process for each GPU", Args: cobra.NoArgs,
		Long:    "Run blocks for a controller, in one process for each GPU. On SIGTERM, an agent stops its server and hands its block back.",
		Example: "  orchestrator agent --controller bench:7700 --token-file agent.token\n  orchestrator agent --controller bench:7700 --token-file agent.token --gpus-per-agent 4 --secret HF_TOKEN",
	}
	flags.addFlags(cmd)
	f, logger := cmd.Flags(), logFlag(cmd)
	f.Lookup("data").Usage = "the folder for the agents' identities, spools and files (ORCHESTRATOR_DATA)"
	f.StringSliceVar(&flags.gpus, "gpus", nil, "host indices or UUIDs, or none (default: all that CUDA_VISIBLE_DEVICES allows)")
	f.IntVar(&flags.gpusPerAgent, "gpus-per-agent", 1, "how many GPUs each agent owns")
	f.Var(assignments(config.Labels), "label", "a label for placement and for gates")
	f.StringVar(&config.Name, "name", "", "the agent's name (default: the host's, and its GPUs)")
	f.StringSliceVar(&flags.secrets, "secret", nil, "an environment variable that plans may read as ${secret:NAME}")
	f.DurationVar(&config.ExitWhenIdle, "exit-when-idle", 0, "exit after this long with no work")
	f.DurationVar(&config.ReleaseTimeout, "release-timeout", 0, "how long GPU memory may stay in use after a stop (default 1m)")
	f.StringSliceVar(&flags.group, "group", nil, "")
	f.Lookup("group").Hidden = true
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config.Log = logger()
		return flags.run(cmd.Context(), config)
	}
	return cmd
}

func (f *agentFlags) run(ctx context.Context, config agent.Config) error {
	if f.address() == "" {
		return badInput(errors.New("an agent needs --controller or ORCHESTRATOR_CONTROLLER"))
	}
	target, err := f.target()
	if err != nil {
		return err
	}
	config.Controller, config.Token = target.Address, target.Token.String()
	if config.Secrets, err = embedded.Secrets(f.secrets); err != nil {
		return err
	}
	groups, err := f.groups(ctx)
	if err != nil {
		return badInput(err)
	} else if len(groups) > 1 {
		return runAgentProcesses(ctx, groups)
	}
	dir, err := dataFolder(f.data)
	if err != nil {
		return err
	}
	config.GPUs = slices.Concat(groups...)
	config.DataDir = filepath.Join(dir, embedded.AgentFolder(config.GPUs))
	if f.group != nil {
		if ctx = untilStdinCloses(ctx); config.Name != "" {
			config.Name += "-" + embedded.AgentFolder(config.GPUs)
		}
	}
	return agent.Run(ctx, config)
}

func (f *agentFlags) groups(ctx context.Context) ([][]string, error) {
	switch {
	case f.gpusPerAgent < 1:
		return nil, errors.New("--gpus-per-agent must be at least 1; for an agent without GPUs, give --gpus none")
	case f.group != nil:
		return [][]string{f.group}, nil
	case slices.Equal(f.gpus, []string{"none"}):
		return nil, nil
	}
	return agent.GPUGroups(ctx, f.gpus, f.gpusPerAgent)
}

// runAgentProcesses gives each group a process, so that one agent's pauses never show in another's timing.
func runAgentProcesses(ctx context.Context, groups [][]string) error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	failures := make([]error, len(groups))
	for i, group := range groups {
		child := exec.CommandContext(ctx, binary, append(os.Args[1:], "--group", strings.Join(group, ","))...)
		// In a group of its own it misses the terminal's Ctrl-C, and hears of it once, through its input.
		child.Stdout, child.Stderr, child.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Setpgid: true}
		lifeline, err := child.StdinPipe()
		if err != nil {
			return err
		}
		child.Cancel = lifeline.Close
		running.Go(func() {
			if err := child.Run(); !errors.Is(err, context.Canceled) {
				failures[i] = err
			}
		})
	}
	if running.Wait(); errors.Join(failures...) != nil {
		return errors.New("an agent process failed; its message is above")
	}
	return nil
}

// untilStdinCloses ends when the parent says so, or dies.
func untilStdinCloses(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	return ctx
}
