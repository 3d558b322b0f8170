package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/agent/internal/block"
	"github.com/orchestrator/orchestrator/agent/internal/host"
	"github.com/orchestrator/orchestrator/agent/internal/measure"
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
	file, err := w.openSpool(assignment.Key)
	if err != nil {
		w.leaveService(cmp.Or(host.Shortage(err), err))
		return
	}
	sealed := make(chan struct{})
	w.deliver(linked, file, sealed)
	ctx, stop := context.WithCancelCause(linked)
	w.state.Busy = true
	w.stopBlock = stop
	means := w.meansFor(assignment, file)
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

// openSpool first makes a deleted folder again, so that the deletion costs no attempt but the one that it struck. A
// local run's lies in the user's data folder, which may be on its way out, so that one waits for a resume.
func (w *worker) openSpool(key *pb.AttemptKey) (*spool.File, error) {
	if gone := w.folder.check(); gone != nil && w.config.OnlyExperiment == "" {
		w.log.Warn("making the data folder again", "cause", gone)
		if err := w.folder.restore(); err != nil {
			return nil, fmt.Errorf("the agent's folder is gone, and cannot be made again: %w", err)
		}
	}
	return spool.Create(w.spoolDir(), key)
}

// meansFor gathers what an attempt needs. The caller has the lock.
func (w *worker) meansFor(assignment *pb.Assignment, records *spool.File) block.Agent {
	key := records.Key
	return block.Agent{
		Host: w.hello.Host, Monitor: w.monitor, Ledger: w.ledger, Append: records.Append,
		Secrets: w.secrets.For(assignment, w.config.Token),
		Memory:  w.memoryOf(key.Experiment), CheckDataDir: w.folder.check, Builds: w.builds(),
		Log:        w.log.With("experiment", key.Experiment, "block", key.Block, "attempt", key.Attempt),
		FilesDir:   filepath.Join(w.config.DataDir, "files"),
		ScratchDir: filepath.Join(w.config.DataDir, "scratch"),
		Fetch: func(ctx context.Context, file *pb.File, path string) error {
			return w.fetch(ctx, key, file, path)
		},
	}
}

// maxRemembered bounds the experiments whose models an agent remembers.
const maxRemembered = 1000

// memoryOf needs the lock.
func (w *worker) memoryOf(experiment string) *measure.Memory {
	if w.memories[experiment] == nil {
		if len(w.memories) == maxRemembered {
			clear(w.memories)
		}
		w.memories[experiment] = &measure.Memory{}
	}
	return w.memories[experiment]
}

func (w *worker) leaveService(cause error) {
	w.state.OutOfService = w.secrets.Mask(cause.Error())
	w.log.Error("out of service", "cause", w.state.OutOfService)
}
