package agent

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/agent/internal/link"
	"github.com/orchestrator/orchestrator/agent/internal/measure"
	"github.com/orchestrator/orchestrator/agent/internal/spool"
	"github.com/orchestrator/orchestrator/agent/internal/telemetry/gpu"
	"github.com/orchestrator/orchestrator/internal/system/process"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// worker keeps what the agent does in line with the controller's orders.
type worker struct {
	config  Config
	log     *slog.Logger
	hello   *pb.Hello
	folder  *dataFolder
	link    *link.Link
	secrets *deploy.Secrets
	ledger  process.Ledger
	monitor *gpu.Monitor
	changed chan struct{}

	running, delivering sync.WaitGroup

	mu sync.Mutex
	// state is what the next heartbeat says.
	state     pb.ConnectRequest
	stopBlock context.CancelCauseFunc
	// nodeEndpoints is read by the attempt that the agent leads.
	nodeEndpoints chan map[uint32]*pb.NodeEndpoint
	// restores is the count in the last orders, or nil before the first.
	restores  *uint32
	idleSince time.Time
	// undelivered counts the records that were still in the spool when the link ended.
	undelivered uint64
	// memories is by experiment.
	memories map[string]*measure.Memory
}

func newWorker(config Config, hello *pb.Hello, folder *dataFolder) *worker {
	return &worker{
		config: config, hello: hello, log: cmp.Or(config.Log, slog.Default()).With("agent", hello.Name),
		secrets: deploy.NewSecrets(config.Secrets), ledger: process.Ledger(filepath.Join(config.DataDir, "launches")),
		monitor: &gpu.Monitor{
			Driver: gpu.DriverOf(hello.Host.Gpus), GPUs: hello.Host.Gpus,
			ReleaseTimeout: cmp.Or(config.ReleaseTimeout, time.Minute),
		},
		changed: make(chan struct{}, 1), memories: map[string]*measure.Memory{}, folder: folder,
	}
}

// update changes the state under the lock, and sends a heartbeat.
func (w *worker) update(change func()) {
	w.mu.Lock()
	change()
	w.mu.Unlock()
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

func (w *worker) logOf(key *pb.AttemptKey) *slog.Logger {
	return w.log.With("experiment", key.Experiment, "block", key.Block, "attempt", key.Attempt)
}

func (w *worker) snapshot() *pb.ConnectRequest {
	w.mu.Lock()
	defer w.mu.Unlock()
	return proto.CloneOf(&w.state)
}

func (w *worker) serve(ctx context.Context) error {
	// The link outlives ctx, to carry the last records.
	linked, unlink := context.WithCancel(context.WithoutCancel(ctx))
	defer unlink()
	if err := w.takeOver(linked); err != nil {
		return err
	}
	refusal := make(chan error, 1)
	go func() {
		defer unlink()
		refusal <- w.link.Converse(linked, link.Session{
			Hello: w.hello, State: w.snapshot, Changed: w.changed,
			Orders: func(orders *pb.ConnectResponse) { w.applyOrders(linked, orders) },
		})
	}()
	w.awaitReasonToLeave(ctx, linked)
	w.leave(unlink)
	return errors.Join(<-refusal, w.undeliveredError())
}

// takeOver clears the processes that an earlier boot left, and starts on its spool.
func (w *worker) takeOver(linked context.Context) error {
	outcomes, err := w.ledger.Recover(process.Options{Reveal: w.secrets.Reveal})
	if err != nil {
		return err
	}
	for _, outcome := range outcomes {
		w.log.Warn("cleared a launch that an earlier agent left", "teardown_failure", w.secrets.Mask(outcome.Teardown))
		if outcome.Survivors {
			w.state.OutOfService = "processes of an earlier launch outlived SIGKILL"
		}
	}
	files, err := spool.Recover(w.spoolDir())
	if err != nil {
		return err
	}
	sealed := make(chan struct{})
	close(sealed)
	w.update(func() {
		for _, file := range files {
			w.deliver(linked, file, sealed)
		}
	})
	return nil
}

func (w *worker) spoolDir() string { return filepath.Join(w.config.DataDir, "spool") }

// deliver holds the attempt until its records are committed. The caller has the lock.
func (w *worker) deliver(linked context.Context, file *spool.File, sealed <-chan struct{}) {
	w.state.Held = append(w.state.Held, file.Key)
	w.delivering.Go(func() {
		left := w.link.Deliver(linked, file, sealed)
		if linked.Err() != nil {
			w.abandon(file.Key, left)
			return
		}
		w.update(func() { w.letGo(file.Key) })
	})
}

// letGo ends the hold on an attempt. The caller has the lock.
func (w *worker) letGo(key *pb.AttemptKey) {
	w.state.Held = slices.DeleteFunc(w.state.Held, func(held *pb.AttemptKey) bool { return held == key })
}
