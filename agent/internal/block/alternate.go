package block

import (
	"context"
	"slices"
	"strings"
	"time"
)

// turns is how one launch of a group waits for the others.
type turns struct {
	launch *launch
	taker  *turnTaker
	// stage is that of its latest turn under load.
	stage int
	// idled is how long it has waited, and busyWhileIdle the CPU time that its server took meanwhile.
	idled, busyWhileIdle time.Duration
}

func (t *turns) AwaitPhase(ctx context.Context, iteration int) {
	t.await(ctx, step{stage: max(t.stage+1, stageFirstPhase), round: iteration})
}

func (t *turns) AwaitRequest(ctx context.Context, index int) {
	t.await(ctx, step{stage: t.stage, part: 1 + index, round: index})
}

func (t *turns) AwaitPhaseEnd(ctx context.Context) {
	t.await(ctx, step{stage: t.stage, part: lastPart})
}

func (t *turns) AwaitCanary(ctx context.Context) { t.await(ctx, step{stage: stageCanary}) }

func (t *turns) SharesCounters() bool {
	own := t.launch.deployment.Endpoints()
	return slices.ContainsFunc(t.launch.others(), func(other *launch) bool {
		others := other.deployment.Endpoints()
		isSharedPage := func(page string) bool {
			return strings.Contains(page, "://") && slices.Contains(others.Metrics, page)
		}
		return others.Url == own.Url || slices.ContainsFunc(own.Metrics, isSharedPage)
	})
}

// await lets the others have the turns before a step. A launch that is over keeps its turn, to wind up.
func (t *turns) await(ctx context.Context, next step) {
	if len(t.launch.others()) == 0 || ctx.Err() != nil {
		return
	}
	// Before the first phase, a server may still be finishing its start.
	if t.stage >= stageFirstPhase {
		defer t.meterIdling()()
	}
	t.stage = next.stage
	t.taker.await(next)
}

// meterIdling adds to the launch's account of the CPU time that it took while it had nothing to do.
func (t *turns) meterIdling() (stop func()) {
	before, known := t.launch.deployment.CPUTime()
	began := time.Now()
	return func() {
		if after, stillKnown := t.launch.deployment.CPUTime(); known && stillKnown {
			t.idled += time.Since(began)
			t.busyWhileIdle += max(0, after-before)
		}
	}
}
