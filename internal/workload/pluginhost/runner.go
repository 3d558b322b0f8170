package pluginhost

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/system/process"
)

const keptOutputBytes = 8 << 10

// supervisedRunner runs a plugin for go-plugin under the supervisor that servers have, since go-plugin's own runner
// leaves a plugin's children behind, and the plugin too when the host is killed.
type supervisedRunner struct {
	spec    process.Spec
	ledger  process.Ledger
	process *process.Process
	output  *process.Tail

	stdout       *io.PipeReader
	stdoutWriter *io.PipeWriter
}

func newSupervisedRunner(spec process.Spec, ledger process.Ledger) *supervisedRunner {
	r := &supervisedRunner{spec: spec, ledger: ledger, output: &process.Tail{Size: keptOutputBytes}}
	r.stdout, r.stdoutWriter = io.Pipe()
	return r
}

func (r *supervisedRunner) Start(context.Context) (err error) {
	options := process.Options{Stdout: io.MultiWriter(r.output, r.stdoutWriter), Stderr: r.output, Ledger: r.ledger}
	r.process, err = process.Start(r.spec, options)
	if err != nil {
		return err
	}
	go func() {
		<-r.process.Ended()
		r.stop()
	}()
	return nil
}

func (r *supervisedRunner) stop() {
	if r.process != nil {
		// Unread output must not hold up the stop.
		unblock := time.AfterFunc(time.Second, r.closeStdout)
		defer unblock.Stop()
		r.process.Stop()
	}
	r.closeStdout()
}

func (r *supervisedRunner) closeStdout() { r.stdoutWriter.Close() }

func (r *supervisedRunner) Kill(context.Context) error {
	r.stop()
	return nil
}

func (r *supervisedRunner) Wait(context.Context) error      { return r.process.Why() }
func (r *supervisedRunner) Stdout() io.ReadCloser           { return r.stdout }
func (r *supervisedRunner) Stderr() io.ReadCloser           { return io.NopCloser(strings.NewReader("")) }
func (r *supervisedRunner) Name() string                    { return r.spec.Command[0] }
func (r *supervisedRunner) ID() string                      { return r.Name() }
func (r *supervisedRunner) Diagnose(context.Context) string { return "" }

func (*supervisedRunner) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}

func (*supervisedRunner) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
