package measure

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/orchestrator/orchestrator/agent/internal/load"
	"github.com/orchestrator/orchestrator/internal/workload"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// laneGroup is the lanes of a phase that run at the same time. Each goes on unmeasured until the last is done, so that
// every measured request meets the others' load, and a candidate that is quick in one lane gains nothing in another.
type laneGroup struct {
	runs     []*phaseRun
	overtime map[*pb.Lane]*overtime
	sending  sync.WaitGroup
}

// overtime is the unmeasured load of one lane.
type overtime struct {
	*load.Overtime
	requests, failures atomic.Uint32
}

var errAllDone = errors.New("every lane is done")

// sendAlongside sends the measured phase of that name in each lane. One with fewer iterations only keeps up its
// load. The server's counters cannot tell the lanes apart, so none has figures from them.
func (s *Session) sendAlongside(ctx context.Context, lanes []*pb.Lane, phase string) error {
	c := &laneGroup{overtime: map[*pb.Lane]*overtime{}}
	for _, lane := range lanes {
		s.join(ctx, c, lane, phase)
	}
	s.closeCalls()
	if err := s.sendAll(ctx, c); err != nil {
		return err
	}
	s.closeStreams()
	s.forgetOtherRequests(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	for _, run := range c.runs {
		s.emitEnd(run)
	}
	return nil
}

func (s *Session) join(ctx context.Context, c *laneGroup, lane *pb.Lane, phaseName string) {
	var measured *load.Phase
	if at := slices.IndexFunc(lane.Phases, func(phase *pb.Phase) bool { return phase.Name == phaseName }); at >= 0 {
		run := s.newRun(ctx, lane, lane.Phases[at], nil)
		run.group = c
		c.runs = append(c.runs, run)
		s.emitStart(run)
		measured = run.load
	}
	// Under a name of its own it has nonces of its own, so a cold lane stays cold.
	pattern := workload.Measured(lane)
	phase := &pb.Phase{Name: phaseName + " overtime", Kind: pattern.Kind, Requests: pattern.Requests}
	double := s.newRun(ctx, lane, phase, nil).load
	o := &overtime{Overtime: load.NewOvertime(measured, double)}
	double.Done = func(result load.Result) {
		o.requests.Add(1)
		if !result.Row.Ok {
			o.failures.Add(1)
		}
	}
	c.overtime[lane] = o
}

// sendAll stops all lanes at the first error.
func (s *Session) sendAll(ctx context.Context, c *laneGroup) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	untilDone, stopOvertime := context.WithCancelCause(ctx)
	var all sync.WaitGroup
	c.sending.Add(len(c.runs))
	for _, run := range c.runs {
		all.Go(func() {
			if err := s.send(ctx, run); err != nil {
				fail(err)
			}
		})
	}
	for lane, o := range c.overtime {
		all.Go(func() {
			if err := o.Run(untilDone); err != nil && untilDone.Err() == nil {
				fail(s.block.cases.sources[lane].Blame(err))
			}
		})
	}
	c.sending.Wait()
	stopOvertime(errAllDone)
	all.Wait()
	return context.Cause(ctx)
}

// finish hands a lane's load over to its overtime. The first lane watches the server, and so waits for the others.
func (c *laneGroup) finish(run *phaseRun) {
	c.overtime[run.lane].TakeOver()
	c.sending.Done()
	if !run.follows() {
		c.sending.Wait()
	}
}

// follows holds for a lane that leaves watching the server to the first of its group.
func (r *phaseRun) follows() bool { return r.group != nil && r.group.runs[0] != r }

// addOvertime counts that of the other lanes.
func (c *laneGroup) addOvertime(end *pb.PhaseEnd) {
	for lane, o := range c.overtime {
		if lane.Name != end.Lane {
			end.OvertimeRequests += o.requests.Load()
			end.OvertimeFailures += o.failures.Load()
		}
	}
}
