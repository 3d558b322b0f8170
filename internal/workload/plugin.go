package workload

import (
	"context"
	"debug/elf"
	"debug/macho"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"

	"github.com/orchestrator/orchestrator/internal/process"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/workload/remote"
	"github.com/orchestrator/orchestrator/plugins"
)

// handshakeLines matches what go-plugin itself prints when all is well.
var handshakeLines = regexp.MustCompile(`(?m)^(1\|1\|unix\|.*|\{"@level":"debug","@message":"plugin address".*)\n`)

// pluginProcess runs a plugin for go-plugin under the supervisor that servers have, since go-plugin's own runner
// leaves a plugin's children behind, and the plugin too when the host is killed.
type pluginProcess struct {
	spec   process.Spec
	ledger process.Ledger
	client *plugin.Client
	launch *process.Process
	output *process.Tail

	stdout       *io.PipeReader
	stdoutWriter *io.PipeWriter
}

func startPlugin(ctx context.Context, words []string, timeout time.Duration, host Host) (*pluginProcess, plugins.Workload, error) {
	words = slices.Clone(words)
	program := words[0]
	if !filepath.IsAbs(program) {
		program = filepath.Join(host.Dir, program)
	}
	if info, err := os.Stat(program); err == nil && info.Mode().IsRegular() {
		if err := checkProgram(program, info); err != nil {
			return nil, nil, err
		}
		if words[0], err = filepath.Abs(program); err != nil {
			return nil, nil, err
		}
	}
	p := &pluginProcess{
		spec:   process.Spec{Command: words, Dir: host.Dir, Env: host.Env},
		ledger: host.Ledger, output: &process.Tail{Size: 8 << 10},
	}
	p.stdout, p.stdoutWriter = io.Pipe()
	p.client = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig: plugins.Handshake, Plugins: plugin.PluginSet{},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		SkipHostEnv:      true, StartTimeout: timeout, Logger: hclog.NewNullLogger(),
		SyncStdout: p.output, SyncStderr: p.output,
		RunnerFunc: func(_ hclog.Logger, command *exec.Cmd, _ string) (runner.Runner, error) {
			p.spec.Env = slices.Concat(p.spec.Env, command.Env)
			return p, nil
		},
	})
	// The handshake takes no context, but it ends with the plugin's output.
	defer context.AfterFunc(ctx, func() { p.stdoutWriter.Close() })()
	protocol, err := p.client.Client()
	if err != nil {
		return p, nil, handshakeError(err)
	}
	client, ok := protocol.(*plugin.GRPCClient)
	if !ok {
		return p, nil, errors.New("it does not speak gRPC")
	}
	return p, remote.New(client.Conn, timeout), nil
}

func handshakeError(err error) error {
	message, _, _ := strings.Cut(err.Error(), "\n")
	if noise, ok := strings.CutPrefix(message, "Unrecognized remote plugin message: "); ok && noise != "" {
		return fmt.Errorf("it printed %q in place of the handshake; a plugin's standard output belongs to the protocol",
			text.Clip(noise, 200))
	} else if ok {
		return errors.New("its output ended before the handshake")
	}
	if strings.HasPrefix(message, "timeout") {
		return remote.TimedOut("handshake: " + message)
	}
	return fmt.Errorf("handshake: %s", text.Clip(message, 300))
}

// checkProgram explains what the kernel would only call an exec format error.
func checkProgram(path string, info os.FileInfo) error {
	builtFor := ""
	if binary, err := elf.Open(path); err == nil {
		defer binary.Close()
		builtFor = "linux/" + architecture(binary.Machine.String())
	} else if binary, err := macho.Open(path); err == nil {
		defer binary.Close()
		builtFor = "darwin/" + architecture(binary.Cpu.String())
	}
	if here := runtime.GOOS + "/" + runtime.GOARCH; builtFor != "" && builtFor != here {
		return fmt.Errorf("it is built for %s, and this host's architecture is %s; build it with GOOS=%s GOARCH=%s",
			builtFor, here, runtime.GOOS, runtime.GOARCH)
	}
	if info.Mode()&0o100 == 0 {
		return errors.New("it is not executable; run chmod +x on it, or put its interpreter first")
	}
	return nil
}

func architecture(machine string) string {
	switch machine {
	case "EM_X86_64", "CpuAmd64":
		return "amd64"
	case "EM_AARCH64", "CpuArm64":
		return "arm64"
	}
	return strings.ToLower(strings.TrimPrefix(machine, "EM_"))
}

// exit says how the plugin ended by itself, if it did. A broken connection is noticed a moment before that.
func (p *pluginProcess) exit() error {
	if p.launch == nil {
		return nil
	}
	select {
	case <-p.launch.Ended():
		if why := p.launch.Why(); !errors.Is(why, process.ErrSupervisor) {
			return why
		}
	case <-time.After(200 * time.Millisecond):
	}
	return nil
}

func (p *pluginProcess) stop() {
	// The tree goes first, because go-plugin's polite shutdown would wait for a plugin that hangs.
	_ = p.Kill(context.Background())
	p.client.Kill()
}

func (p *pluginProcess) Start(context.Context) (err error) {
	stdout := io.MultiWriter(p.output, p.stdoutWriter)
	if p.launch, err = process.Start(p.spec, process.Options{Stdout: stdout, Stderr: p.output, Ledger: p.ledger}); err != nil {
		return err
	}
	go func() {
		<-p.launch.Ended()
		_ = p.Kill(context.Background())
	}()
	return nil
}

func (p *pluginProcess) Kill(context.Context) error {
	if p.launch != nil {
		// Unread output must not hold up the stop.
		unblock := time.AfterFunc(time.Second, func() { p.stdoutWriter.Close() })
		defer unblock.Stop()
		p.launch.Stop()
	}
	return p.stdoutWriter.Close()
}

func (p *pluginProcess) Wait(context.Context) error      { return p.launch.Why() }
func (p *pluginProcess) Stdout() io.ReadCloser           { return p.stdout }
func (p *pluginProcess) Stderr() io.ReadCloser           { return io.NopCloser(strings.NewReader("")) }
func (p *pluginProcess) Name() string                    { return p.spec.Command[0] }
func (p *pluginProcess) ID() string                      { return p.Name() }
func (p *pluginProcess) Diagnose(context.Context) string { return "" }

func (*pluginProcess) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}

func (*pluginProcess) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
