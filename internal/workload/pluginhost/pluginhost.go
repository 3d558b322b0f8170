// Package pluginhost starts a workload plugin, and explains why one does not start or stay.
package pluginhost

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"

	"github.com/orchestrator/orchestrator/internal/system/process"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/workload/remote"
	"github.com/orchestrator/orchestrator/plugins"
)

// exitGrace is how long after its connection breaks a plugin's exit may be noticed.
const exitGrace = 200 * time.Millisecond

// handshakeLines matches what go-plugin itself prints when all is well.
var handshakeLines = regexp.MustCompile(`(?m)^(1\|1\|unix\|.*|\{"@level":"debug","@message":"plugin address".*)\n`)

// Plugin is a plugin's process.
type Plugin struct {
	runner *supervisedRunner
	client *plugin.Client
}

// New checks that the command's program can run on this host.
func New(spec process.Spec, ledger process.Ledger) (*Plugin, error) {
	program, err := locateProgram(spec.Command[0], spec.Dir)
	if err != nil {
		return nil, err
	}
	spec.Command = slices.Concat([]string{program}, spec.Command[1:])
	return &Plugin{runner: newSupervisedRunner(spec, ledger)}, nil
}

// Connect starts the plugin, which may stay silent for timeout in any call. Call Stop afterwards, even if it fails.
func (p *Plugin) Connect(ctx context.Context, timeout time.Duration) (plugins.Workload, error) {
	p.client = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  plugins.Handshake,
		Plugins:          plugin.PluginSet{},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		SkipHostEnv:      true,
		StartTimeout:     timeout,
		Logger:           hclog.NewNullLogger(),
		SyncStdout:       p.runner.output,
		SyncStderr:       p.runner.output,
		RunnerFunc: func(_ hclog.Logger, command *exec.Cmd, privateDir string) (_ runner.Runner, err error) {
			p.runner.spec.Env, err = withPythonSDK(slices.Concat(p.runner.spec.Env, command.Env), privateDir)
			return p.runner, err
		},
	})
	// The handshake takes no context, but it ends with the plugin's output.
	stopWatching := context.AfterFunc(ctx, p.runner.closeStdout)
	defer stopWatching()
	protocol, err := p.client.Client()
	if err != nil {
		return nil, explainHandshake(err)
	}
	client, ok := protocol.(*plugin.GRPCClient)
	if !ok {
		return nil, errors.New("it does not speak gRPC")
	}
	return remote.New(client.Conn, timeout), nil
}

func explainHandshake(err error) error {
	message, _, _ := strings.Cut(err.Error(), "\n")
	printed, unrecognized := strings.CutPrefix(message, "Unrecognized remote plugin message: ")
	switch {
	case strings.HasPrefix(message, "timeout"):
		return remote.TimedOut("handshake: " + message)
	case !unrecognized:
		return fmt.Errorf("handshake: %s", text.Clip(message, 300))
	case printed == "":
		return errors.New("its output ended before the handshake")
	}
	return fmt.Errorf("it printed %q in place of the handshake; a plugin's standard output belongs to the protocol",
		text.Clip(printed, 200))
}

// Exit says how the plugin ended by itself, if it did.
func (p *Plugin) Exit() error {
	started := p.runner.process
	if started == nil {
		return nil
	}
	select {
	case <-started.Ended():
		if why := started.Why(); !errors.Is(why, process.ErrSupervisor) {
			return why
		}
	case <-time.After(exitGrace):
	}
	return nil
}

// Output returns the end of what the plugin printed.
func (p *Plugin) Output() []byte { return handshakeLines.ReplaceAll(p.runner.output.Bytes(), nil) }

// Stop ends the plugin and all that it started.
func (p *Plugin) Stop() {
	// The tree goes first, because go-plugin's polite shutdown would wait for a plugin that hangs.
	p.runner.stop()
	p.client.Kill()
}
