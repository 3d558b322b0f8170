package embedded

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/orchestrator/orchestrator/agent"
	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/heap"
	"github.com/orchestrator/orchestrator/internal/system/process/replica"
)

// agentProcessName is the whole command line of a local agent. Its configuration holds secrets, so that is its input.
const agentProcessName = "orchestrator-agent"

// errorLog shows what a command's controller and agents cannot say in any other way.
func errorLog(to io.Writer) *slog.Logger {
	return slog.New(slog.NewTextHandler(to, &slog.HandlerOptions{Level: slog.LevelError}))
}

// runAgentProcess runs an agent until ctx ends. In a process of its own, its timing is safe from the controller's work
// and from other agents'.
func runAgentProcess(ctx context.Context, config agent.Config, log io.Writer) error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	var failure strings.Builder
	child := exec.CommandContext(ctx, binary)
	child.Args = []string{agentProcessName}
	child.Stdout = &failure
	child.Stderr = log
	// It misses the terminal's Ctrl-C, since the command must cancel the experiment first.
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) }
	input, err := child.StdinPipe()
	if err == nil {
		err = child.Start()
	}
	if err == nil {
		err = errors.Join(json.NewEncoder(input).Encode(config), child.Wait())
	}
	switch {
	case ctx.Err() != nil:
		return nil
	case failure.Len() > 0:
		return errors.New(failure.String())
	case err != nil:
		return fmt.Errorf("a local agent failed: %w", err)
	}
	return errors.New("a local agent was told to stop")
}

// IsAgentProcess reports whether this process was started to be a local agent.
func IsAgentProcess() bool { return len(os.Args) == 1 && os.Args[0] == agentProcessName }

// BeAgent is the main function of such a process. It prints why it failed, if it did.
func BeAgent() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	heap.PaceAgent()
	var config agent.Config
	err := json.NewDecoder(os.Stdin).Decode(&config)
	if err == nil {
		// If the command is killed, a resume must find the folder and the GPUs free. Supervisors stop the servers.
		context.AfterFunc(replica.UntilParentLeaves(context.Background()), func() { os.Exit(1) })
		config.Log = errorLog(os.Stderr)
		err = agent.Run(ctx, config)
	}
	if err != nil {
		fmt.Print(err)
	}
}
