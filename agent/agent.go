// Package agent runs blocks for a controller, one at a time, on a fixed set of GPUs. orders.go says what it does about
// an order: lead an attempt, run a node of a gang, or lend its GPUs.
package agent

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/link"
	"github.com/orchestrator/orchestrator/agent/internal/telemetry/gpu"
	"github.com/orchestrator/orchestrator/internal/rpc/connect"
)

// Config configures an agent. Controller and DataDir are required.
type Config struct {
	// Controller is host:port, or unix: and the path of a controller's private socket, which takes no token.
	Controller string
	Token      string
	// DataDir holds the agent's identity, spool and file cache. One agent uses it at a time.
	DataDir string
	// ControllerFiles is where a controller on this machine keeps plans' files. They are then not downloaded.
	ControllerFiles string
	// Builds is where arms are built. Agents with the same folder share their builds.
	Builds BuildCache
	// Name defaults to the host's name and the GPUs.
	Name string
	// Address is where the other hosts of a gang reach this one. The default is the one that reaches the controller.
	Address string
	// GPUs are host indices or UUIDs.
	GPUs   []string
	Labels map[string]string
	// Secrets holds the values that plans may ask for, by name.
	Secrets map[string]string
	// ExitWhenIdle ends Run after this long with no work, if it is set.
	ExitWhenIdle time.Duration
	// Grace is how long after ctx ends the agent may go on waiting for the controller to take its records. It waits
	// for ten seconds after its server has stopped in any case.
	Grace time.Duration
	// ReleaseTimeout is how long GPU memory may stay in use after a stop. The default is a minute.
	ReleaseTimeout time.Duration
	// OnlyExperiment makes the agent serve one local experiment.
	OnlyExperiment string
	// Log defaults to slog.Default.
	Log *slog.Logger
}

// BuildCache is a folder of builds. The default is one inside DataDir, of 50 GiB.
type BuildCache struct {
	Dir      string
	MaxBytes int64
}

const defaultBuildBytes = 50 << 30

// Run serves until ctx ends. It then stops its server, hands back its block and delivers what it can. It is an
// error if records are left.
func Run(ctx context.Context, config Config) (err error) {
	target := connect.Target{Address: config.Controller}
	if config.Token != "" {
		target.Token, err = connect.ParseToken(config.Token)
		if err != nil {
			return err
		}
	}
	config.DataDir, err = filepath.Abs(config.DataDir)
	if err != nil {
		return err
	}
	config.Builds.Dir, err = filepath.Abs(cmp.Or(config.Builds.Dir, filepath.Join(config.DataDir, "builds")))
	if err != nil {
		return err
	}
	folder, err := openDataFolder(config.DataDir)
	if err != nil {
		return err
	}
	defer folder.close()
	target.AgentKey = folder.key
	hello, err := introduce(ctx, config)
	if err != nil {
		return err
	}
	release, err := gpu.Claim(hello.Host.Gpus)
	if err != nil {
		return err
	}
	defer release()

	w := newWorker(config, hello, folder)
	if names := w.secrets.Unlisted(); len(names) > 0 {
		w.log.Info("commands do not inherit variables that look like credentials; to hand one out, list it with "+
			"--secret NAME and write ${secret:NAME} in the plan", "variables", names)
	}
	w.link, err = link.Dial(target, w.log)
	if err != nil {
		return err
	}
	defer w.link.Close()
	return w.serve(ctx)
}
