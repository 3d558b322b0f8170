package agent

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/agent/internal/block"
	"github.com/orchestrator/orchestrator/agent/internal/host"
	"github.com/orchestrator/orchestrator/agent/internal/spool"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

var errWithdrawn = errors.New("the controller withdrew the block")

// move is what an agent does about an order.
type move int

const (
	carryOn move = iota
	stopRunning
	startAssigned
)

// nextMove compares what should run, which may be nothing, with what does. No attempt is ever started twice.
func nextMove(state *pb.ConnectRequest, assigned *pb.AttemptKey) move {
	switch {
	case assigned != nil && proto.Equal(assigned, state.Taken):
		return carryOn
	case state.Busy:
		return stopRunning
	case assigned == nil || state.Leaving || state.OutOfService != "":
		return carryOn
	}
	return startAssigned
}

func (w *worker) applyOrders(linked context.Context, orders *pb.ConnectResponse) {
	w.update(func() {
		if w.restores != nil && orders.Restores > *w.restores {
			w.state.OutOfService = ""
		}
		w.restores = &orders.Restores
		switch nextMove(&w.state, orders.Assignment.GetKey()) {
		case stopRunning:
			w.stopBlock(errWithdrawn)
		case startAssigned:
			w.start(linked, orders.Assignment)
		}
	})
}

// start begins an attempt. The caller has the lock.
func (w *worker) start(linked context.Context, assignment *pb.Assignment) {
	w.state.Taken = assignment.Key
	file, err := spool.Create(w.spoolDir(), assignment.Key)
	if err != nil {
		w.leaveService(cmp.Or(host.Shortage(err), err))
		return
	}
	sealed := make(chan struct{})
	w.deliver(linked, file, sealed)
	ctx, stop := context.WithCancelCause(linked)
	w.state.Busy = true
	w.stopBlock = stop
	means := w.meansFor(file)
	w.running.Go(func() {
		defer stop(nil)
		unfit := block.Run(ctx, assignment, means)
		w.trimCache()
		w.update(func() {
			w.state.Busy = false
			if unfit != nil {
				w.leaveService(unfit)
			}
		})
		file.Seal()
		close(sealed)
	})
}

// meansFor gathers what the attempt of a spool file needs. The caller has the lock.
func (w *worker) meansFor(records *spool.File) block.Agent {
	key := records.Key
	return block.Agent{
		Host: w.hello.Host, Monitor: w.monitor, Secrets: w.secrets, Ledger: w.ledger, Append: records.Append,
		Models: w.modelsOf(key.Experiment), CheckDataDir: w.checkDataDir, Builds: w.builds(),
		Log:      w.log.With("experiment", key.Experiment, "block", key.Block, "attempt", key.Attempt),
		FilesDir: filepath.Join(w.config.DataDir, "files"),
		Fetch:    func(ctx context.Context, file *pb.File, path string) error { return w.fetch(ctx, key, file, path) },
	}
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

func (w *worker) leaveService(cause error) {
	w.state.OutOfService = w.secrets.Mask(cause.Error())
	w.log.Error("out of service", "cause", w.state.OutOfService)
}
