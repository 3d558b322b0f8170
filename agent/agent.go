// Package agent runs blocks for a controller, one at a time, on a fixed set of GPUs.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/orchestrator/orchestrator/agent/internal/block"
	"github.com/orchestrator/orchestrator/agent/internal/gpu"
	"github.com/orchestrator/orchestrator/agent/internal/launch"
	"github.com/orchestrator/orchestrator/agent/internal/link"
	"github.com/orchestrator/orchestrator/internal/connect"
	"github.com/orchestrator/orchestrator/internal/process"
)

// Config configures an agent. Controller and DataDir are required.
type Config struct {
	// Controller is host:port, or unix: and the path of a controller's private socket, which takes no token.
	Controller string
	Token      string
	// DataDir holds the agent's identity, spool and file cache. One agent uses it at a time.
	DataDir string
	// Name defaults to the host's name and the GPUs.
	Name string
	// GPUs are host indices or UUIDs.
	GPUs   []string
	Labels map[string]string
	// Secrets holds the values that plans may ask for, by name.
	Secrets map[string]string
	// ExitWhenIdle ends Run after this long with no work, if it is set.
	ExitWhenIdle time.Duration
	// ReleaseTimeout is how long GPU memory may stay in use after a stop. The default is a minute.
	ReleaseTimeout time.Duration
	// OnlyExperiment makes the agent serve one local experiment.
	OnlyExperiment string
	// Log defaults to slog.Default.
	Log *slog.Logger
}

// ErrGPUOwned is wrapped by Run's error when another agent on the host has one of the GPUs.
var ErrGPUOwned = gpu.ErrOwned

// GPUGroups splits GPUs into groups of the given size, one for each agent. With no names, it takes all that this
// process may use. A host without GPUs has no groups.
func GPUGroups(ctx context.Context, names []string, size int) (groups [][]string, err error) {
	gpus, err := gpu.Visible(ctx, &gpu.NvidiaSMI{})
	if err == nil && len(names) > 0 {
		gpus, err = gpu.Select(gpus, names)
	}
	if err == nil && len(gpus) > 0 && len(gpus) < size {
		err = fmt.Errorf("an agent is to own %d GPUs, and there are only %d", size, len(gpus))
	}
	for ; err == nil && len(gpus) >= size; gpus = gpus[size:] {
		var group []string
		for _, g := range gpus[:size] {
			group = append(group, fmt.Sprint(g.Index))
		}
		groups = append(groups, group)
	}
	return groups, err
}

// Run serves until ctx ends. It then stops its server, hands back its block and delivers what it can.
func Run(ctx context.Context, config Config) (err error) {
	target := connect.Target{Address: config.Controller}
	if config.Token != "" {
		if target.Token, err = connect.ParseToken(config.Token); err != nil {
			return err
		}
	}
	if config.DataDir, err = filepath.Abs(config.DataDir); err != nil {
		return err
	}
	if err := os.MkdirAll(config.DataDir, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(config.DataDir, "lock"))
	if locked, err := lock.TryLock(); !locked {
		return cmp.Or(err, errors.New("another agent is using "+config.DataDir))
	}
	defer lock.Close()
	if target.AgentKey, err = loadKey(config.DataDir); err != nil {
		return err
	}
	hello, err := introduce(ctx, config)
	if err != nil {
		return err
	}
	release, err := gpu.Claim(hello.Host.Gpus)
	if err != nil {
		return err
	}
	defer release()

	w := &worker{
		config: config, log: cmp.Or(config.Log, slog.Default()).With("agent", hello.Name), hello: hello,
		secrets: launch.NewSecrets(config.Secrets), ledger: process.Ledger(filepath.Join(config.DataDir, "launches")),
		monitor: &gpu.Monitor{
			Driver: &gpu.NvidiaSMI{}, GPUs: hello.Host.Gpus, ReleaseTimeout: cmp.Or(config.ReleaseTimeout, time.Minute),
		},
		models:  map[string]*block.Models{},
		changed: make(chan struct{}, 1),
	}
	if w.link, err = link.Dial(target, w.log); err != nil {
		return err
	}
	defer w.link.Close()
	return w.serve(ctx)
}
