package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/agent"
	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/embedded"
	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	"github.com/orchestrator/orchestrator/internal/system/process"
	"github.com/orchestrator/orchestrator/internal/system/process/replica"
)

// defaultGrace ends just before the 180 s after which the shipped pods and systemd unit kill an agent.
const defaultGrace = 170 * time.Second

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
		Use:   "agent",
		Short: "Run blocks for a controller, in one process for each GPU",
		Long: `Run blocks for a controller, in one process for each GPU. On SIGTERM, an agent stops its server and hands
its block back.

Plans' commands run as the agent's user, and can read a token's file. They cannot read a token that is the value of
ORCHESTRATOR_TOKEN, or that comes through a pipe.`,
		Example: examples(
			"agent --controller bench:7700 --token-file <(sudo cat /root/agent.token)",
			"agent --controller bench:7700 --gpus-per-agent 4 --secret HF_TOKEN",
		),
		Args: cobra.NoArgs,
	}
	flags.addFlags(cmd)
	logger := logFlag(cmd)
	f := cmd.Flags()
	f.Lookup("data").Usage = "the folder for the agents' identities, spools and files (ORCHESTRATOR_DATA)"
	f.StringSliceVar(&flags.gpus, "gpus", nil,
		"host indices or UUIDs, or none (default: all that CUDA_VISIBLE_DEVICES or ROCR_VISIBLE_DEVICES allows)")
	f.IntVar(&flags.gpusPerAgent, "gpus-per-agent", 1, "how many GPUs each agent owns")
	f.Var(assignments(config.Labels), "label", "a label for placement and for gates")
	f.StringVar(&config.Name, "name", "", "the agent's name (default: the host's, and its GPUs)")
	f.StringVar(&config.Address, "address", "",
		"where the other hosts of a gang reach this one (default: the address that reaches the controller)")
	f.StringSliceVar(&flags.secrets, "secret", nil, "an environment variable that plans may read as ${secret:NAME}")
	f.DurationVar(&config.ExitWhenIdle, "exit-when-idle", 0, "exit after this long with no work")
	f.DurationVar(&config.Grace, "grace", defaultGrace,
		"how long after SIGTERM to wait for a controller that is away to take the last records")
	f.DurationVar(&config.ReleaseTimeout, "release-timeout", 0,
		"how long GPU memory may stay in use after a stop (default 1m)")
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
	if err := checkAddress(config.Address); err != nil {
		return badInput(err)
	}
	target, err := f.takeToken(config.Log)
	if err != nil {
		return err
	}
	config.Controller = target.Address
	config.Token = target.Token.String()
	config.Secrets, err = embedded.Secrets(f.secrets)
	if err != nil {
		return err
	}
	groups, err := f.groups(ctx)
	if err != nil {
		return badInput(err)
	}
	if len(groups) > 1 {
		return runAgentProcesses(ctx, groups, target.Token)
	}
	dir, err := dataFolder(f.data)
	if err != nil {
		return err
	}
	config.Builds, err = embedded.BuildCache(dir)
	if err != nil {
		return badInput(err)
	}
	config.GPUs = slices.Concat(groups...)
	config.DataDir = filepath.Join(dir, embedded.AgentFolder(config.GPUs))
	if f.group != nil {
		ctx = replica.UntilParentLeaves(ctx)
		if config.Name != "" {
			config.Name += "-" + embedded.AgentFolder(config.GPUs)
		}
	}
	return agent.Run(ctx, config)
}

// checkAddress finds at the start what would otherwise fail the agent's first gang.
func checkAddress(address string) error {
	if address == "" {
		return nil
	}
	if net.ParseIP(address).IsUnspecified() {
		return fmt.Errorf("--address %s is no host's address; give one at which the others reach this host", address)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(address, "0"))
	if err != nil {
		return fmt.Errorf("--address must be an IP address or a name of this host, with no port: %w", err)
	}
	return listener.Close()
}

// takeToken reads the token, and leaves it where no plan's command can, though they run as the same user.
func (f *agentFlags) takeToken(log *slog.Logger) (connect.Target, error) {
	if err := process.Conceal(); err != nil {
		return connect.Target{}, fmt.Errorf("hiding the agent's memory from its servers: %w", err)
	}
	if f.group != nil {
		// The parent has read the file, which may be a pipe, and hands the token on in the variable.
		f.tokenFile = ""
	}
	target, err := f.target()
	if err != nil {
		return target, err
	}
	path := cmp.Or(f.tokenFile, os.Getenv(tokenVariable))
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		log.Warn("plans' commands can read the token's file; give the token itself in "+tokenVariable, "file", path)
	}
	return target, os.Unsetenv(tokenVariable)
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
func runAgentProcesses(ctx context.Context, groups [][]string, token connect.Token) error {
	if err := os.Setenv(tokenVariable, token.String()); err != nil {
		return err
	}
	var argumentLists [][]string
	for _, group := range groups {
		argumentLists = append(argumentLists, slices.Concat(os.Args[1:], []string{"--group", strings.Join(group, ",")}))
	}
	if err := replica.RunEach(ctx, argumentLists); err != nil {
		return fmt.Errorf("an agent process failed; its message is above (%w)", err)
	}
	return nil
}
