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

	"github.com/orchestrator/orchestrator/agent/internal/block"
	"github.com/orchestrator/orchestrator/agent/internal/gpu"
	"github.com/orchestrator/orchestrator/agent/internal/host"
	"github.com/orchestrator/orchestrator/agent/internal/launch"
	"github.com/orchestrator/orchestrator/agent/internal/link"
	"github.com/orchestrator/orchestrator/agent/internal/spool"
	"github.com/orchestrator/orchestrator/internal/process"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// lastDelivery is how long an agent that is leaving waits for the controller to take its records.
const lastDelivery = 10 * time.Second

var (
	errWithdrawn = errors.New("the controller withdrew the block")
	errLeaving   = errors.New("the agent was told to stop, and handed the block back")
)

// worker keeps what the agent does in line with the controller's orders.
type worker struct {
	config  Config
	log     *slog.Logger
	hello   *pb.Hello
	link    *link.Link
	secrets *launch.Secrets
	ledger  process.Ledger
	monitor *gpu.Monitor
	changed chan struct{}

	running, delivering sync.WaitGroup

	mu sync.Mutex
	// state is what the next heartbeat says.
	state     pb.ConnectRequest
	stopBlock context.CancelCauseFunc
	restores  *uint32
	idleSince time.Time
	// models is by experiment.
	models map[string]*block.Models
}

func (w *worker) update(change func()) {
	w.mu.Lock()
	change()
	w.mu.Unlock()
	select {
	case w.changed <- struct{}{}:
	default:
	}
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
	if err := w.recover(linked); err != nil {
		return err
	}
	var refusal error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		refusal = w.link.Converse(linked, link.Session{
			Hello: w.hello, State: w.snapshot, Changed: w.changed, Orders: func(orders *pb.ConnectResponse) { w.obey(linked, orders) },
		})
	}()
	for waiting := true; waiting; {
		select {
		case <-ctx.Done():
			waiting = false
		case <-ended:
			waiting = false
			unlink()
		case <-time.After(250 * time.Millisecond):
			waiting = !w.leaveIfIdle()
		}
	}
	w.update(func() {
		if w.state.Leaving = true; w.stopBlock != nil {
			w.stopBlock(errLeaving)
		}
	})
	w.running.Wait()
	defer time.AfterFunc(lastDelivery, unlink).Stop()
	w.delivering.Wait()
	unlink()
	<-ended
	return refusal
}

func (w *worker) leaveIfIdle() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.idleSince.IsZero() || w.state.Busy || len(w.state.Held) > 0 {
		w.idleSince = time.Now()
	}
	if w.state.Leaving = w.config.ExitWhenIdle > 0 && time.Since(w.idleSince) > w.config.ExitWhenIdle; w.state.Leaving {
		w.log.Info("exiting, with no work", "for", w.config.ExitWhenIdle)
	}
	return w.state.Leaving
}

// recover clears the processes that an earlier boot left, and starts on its spool.
func (w *worker) recover(linked context.Context) error {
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
	sealed := make(chan struct{})
	close(sealed)
	w.update(func() {
		for _, file := range files {
			w.deliver(linked, file, sealed)
		}
	})
	return err
}

func (w *worker) spoolDir() string { return filepath.Join(w.config.DataDir, "spool") }

// deliver holds the attempt until its records are committed. The caller has the lock.
func (w *worker) deliver(linked context.Context, file *spool.File, sealed <-chan struct{}) {
	w.state.Held = append(w.state.Held, file.Key)
	w.delivering.Go(func() {
		if w.link.Deliver(linked, file, sealed); linked.Err() == nil {
			w.update(func() {
				w.state.Held = slices.DeleteFunc(w.state.Held, func(k *pb.AttemptKey) bool { return k == file.Key })
			})
		}
	})
}

func (w *worker) obey(linked context.Context, orders *pb.ConnectResponse) {
	w.update(func() {
		if w.restores != nil && orders.Restores > *w.restores {
			w.state.OutOfService = ""
		}
		w.restores = &orders.Restores
		switch key := orders.Assignment.GetKey(); {
		case key != nil && proto.Equal(key, w.state.Taken):
		case w.state.Busy:
			w.stopBlock(errWithdrawn)
		case key != nil && !w.state.Leaving && w.state.OutOfService == "":
			w.start(linked, orders.Assignment)
		}
	})
}

// start begins an attempt. The caller has the lock.
func (w *worker) start(linked context.Context, assignment *pb.Assignment) {
	key := assignment.Key
	log := w.log.With("experiment", key.Experiment, "block", key.Block, "attempt", key.Attempt)
	w.state.Taken = key
	file, err := spool.Create(w.spoolDir(), key)
	if err != nil {
		w.retire(cmp.Or(host.Shortage(err), err))
		return
	}
	sealed := make(chan struct{})
	w.deliver(linked, file, sealed)
	ctx, stop := context.WithCancelCause(linked)
	w.state.Busy, w.stopBlock = true, stop
	models := w.modelsOf(key.Experiment)
	w.running.Go(func() {
		defer stop(nil)
		unfit := block.Run(ctx, assignment, block.Agent{
			Host: w.hello.Host, Monitor: w.monitor, Secrets: w.secrets, Ledger: w.ledger, Append: file.Append, Log: log,
			Models: models, CheckDataDir: w.checkDataDir,
			FilesDir: filepath.Join(w.config.DataDir, "files"),
			Fetch:    func(ctx context.Context, file *pb.File, path string) error { return w.fetch(ctx, key, file, path) },
		})
		w.trimCache()
		w.update(func() {
			if w.state.Busy = false; unfit != nil {
				w.retire(unfit)
			}
		})
		file.Seal()
		close(sealed)
	})
}

// maxRemembered bounds the experiments whose models an agent remembers.
const maxRemembered = 1000

// modelsOf needs the lock.
func (w *worker) modelsOf(experiment string) *block.Models {
	if w.models[experiment] == nil {
		if len(w.models) == maxRemembered {
			clear(w.models)
		}
		w.models[experiment] = &block.Models{}
	}
	return w.models[experiment]
}

// checkDataDir looks for the key, since the folders around it are made again as they are needed. Without it the agent
// has also lost its lock, and its notes of what to clean up.
func (w *worker) checkDataDir() error {
	key := filepath.Join(w.config.DataDir, keyFile)
	return host.CheckPresent("the agent's folder", key, "restart the agent, which `resume` does for a local run")
}

func (w *worker) retire(cause error) {
	w.state.OutOfService = w.secrets.Mask(cause.Error())
	w.log.Error("out of service", "cause", w.state.OutOfService)
}
