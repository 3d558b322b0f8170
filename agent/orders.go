package agent

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/agent/internal/block"
	"github.com/orchestrator/orchestrator/agent/internal/deploy/gang"
	"github.com/orchestrator/orchestrator/agent/internal/host"
	"github.com/orchestrator/orchestrator/agent/internal/measure"
	"github.com/orchestrator/orchestrator/agent/internal/node"
	"github.com/orchestrator/orchestrator/agent/internal/spool"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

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
			w.stopBlock(gang.ErrWithdrawn)
		case startAssigned:
			w.start(linked, orders.Assignment)
		}
		if w.state.Busy && proto.Equal(orders.Assignment.GetKey(), w.state.Taken) {
			w.passOn(orders.NodeEndpoints)
		}
	})
}

// passOn gives a gang's leader the latest endpoints of its nodes, in place of any that it has not read. The caller has
// the lock.
func (w *worker) passOn(endpoints map[uint32]*pb.NodeEndpoint) {
	select {
	case <-w.nodeEndpoints:
	default:
	}
	w.nodeEndpoints <- endpoints
}

// start takes an order. The caller has the lock.
func (w *worker) start(linked context.Context, assignment *pb.Assignment) {
	w.state.Taken = assignment.Key
	w.state.NodeEndpoint = nil
	w.nodeEndpoints = make(chan map[uint32]*pb.NodeEndpoint, 1)
	if err := w.restoreFolder(); err != nil {
		w.leaveService(cmp.Or(host.Shortage(err), err))
		// A gang's leader waits for word of each node.
		w.state.NodeEndpoint = &pb.NodeEndpoint{Key: assignment.Key, Error: w.state.OutOfService}
		return
	}
	switch {
	case assignment.Member > 0:
		w.support(linked, assignment.Key, func(ctx context.Context) error { return node.Lend(ctx, w.monitor) })
	case assignment.Node > 0:
		means := w.meansFor(assignment)
		publish := func(endpoint *pb.NodeEndpoint) { w.update(func() { w.state.NodeEndpoint = endpoint }) }
		w.support(linked, assignment.Key, func(ctx context.Context) error {
			return gang.Serve(ctx, assignment, means, publish)
		})
	default:
		w.lead(linked, assignment)
	}
}

// lead runs an attempt, and delivers its records. The caller has the lock.
func (w *worker) lead(linked context.Context, assignment *pb.Assignment) {
	file, err := spool.Create(w.spoolDir(), assignment.Key)
	if err != nil {
		w.leaveService(cmp.Or(host.Shortage(err), err))
		return
	}
	sealed := make(chan struct{})
	w.deliver(linked, file, sealed)
	means := block.Agent{
		Agent: w.meansFor(assignment), Memory: w.memoryOf(assignment.Key.Experiment), Append: file.Append,
		NodeEndpoints: w.nodeEndpoints,
	}
	w.work(linked, func(ctx context.Context) error { return block.Run(ctx, assignment, means) }, func() {
		file.Seal()
		close(sealed)
	})
}

// support does a gang member's part of an attempt, which leaves no records. The caller has the lock.
func (w *worker) support(linked context.Context, key *pb.AttemptKey, part func(context.Context) error) {
	w.state.Held = append(w.state.Held, key)
	w.work(linked, part, func() { w.letGo(key) })
}

// work keeps the agent busy with a job, whose error makes it unfit. The caller has the lock, and so has ended.
func (w *worker) work(linked context.Context, job func(context.Context) error, ended func()) {
	ctx, stop := context.WithCancelCause(linked)
	w.state.Busy = true
	w.stopBlock = stop
	w.running.Go(func() {
		defer stop(nil)
		unfit := job(ctx)
		w.trimCache()
		w.update(func() {
			w.state.Busy = false
			if unfit != nil {
				w.leaveService(unfit)
			}
			ended()
		})
	})
}

// restoreFolder makes a deleted folder again, so that the deletion costs no attempt but the one that it struck. A
// local run's lies in the user's data folder, which may be on its way out, so that one waits for a resume.
func (w *worker) restoreFolder() error {
	if gone := w.folder.check(); gone != nil && w.config.OnlyExperiment == "" {
		w.log.Warn("making the data folder again", "cause", gone)
		if err := w.folder.restore(); err != nil {
			return fmt.Errorf("the agent's folder is gone, and cannot be made again: %w", err)
		}
	}
	return nil
}

func (w *worker) meansFor(assignment *pb.Assignment) node.Agent {
	key := assignment.Key
	return node.Agent{
		Host: w.hello.Host, Monitor: w.monitor, Ledger: w.ledger, Secrets: w.secrets.For(assignment, w.config.Token),
		CheckDataDir: w.folder.check, Builds: w.builds(), Log: w.logOf(key),
		FilesDir:   filepath.Join(w.config.DataDir, "files"),
		ScratchDir: filepath.Join(w.config.DataDir, "scratch"),
		Fetch: func(ctx context.Context, file *pb.File, path string) error {
			return w.fetch(ctx, assignment, file, path)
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
