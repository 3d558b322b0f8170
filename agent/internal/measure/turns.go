package measure

import (
	"context"

	"github.com/orchestrator/orchestrator/internal/experiment"
)

// Turns lets launches that are up at once be measured alternately. Each Await returns when the launch's turn has come.
type Turns interface {
	AwaitPhase(ctx context.Context, iteration int)
	AwaitRequest(ctx context.Context, index int)
	// AwaitPhaseEnd follows the requests of a phase that had turns of their own.
	AwaitPhaseEnd(context.Context)
	AwaitCanary(context.Context)
	// SharesCounters reports whether another launch's requests move the counters that this one reads.
	SharesCounters() bool
}

func (s *Session) awaitPhase(ctx context.Context, iteration int) {
	if s.Turns != nil {
		s.Turns.AwaitPhase(ctx, iteration)
		s.forgetOtherTurns(ctx)
	}
}

func (s *Session) sharesCounters() bool { return len(s.scrapers) > 0 && s.Turns.SharesCounters() }

func (s *Session) forgetOtherTurns(ctx context.Context) {
	if ctx.Err() == nil && s.sharesCounters() {
		s.forgetOtherRequests(ctx)
		s.closeCalls()
	}
}

// alternate gives each case of a serial phase a turn of its own. A conversation stays whole, since its workload may
// keep its state under the case's id.
func (s *Session) alternate(ctx context.Context, run *phaseRun) {
	serial := run.load.Streams == 1 && experiment.MayAlternateRequests(s.schedule, run.lane)
	if !serial || !run.measured || s.Turns == nil {
		return
	}
	run.alternates = true
	run.scrapesEachRequest = run.scrapesEachRequest || s.sharesCounters()
	run.load.AwaitTurn = func(index int) {
		s.Turns.AwaitRequest(ctx, index)
		s.forgetOtherTurns(ctx)
	}
}
