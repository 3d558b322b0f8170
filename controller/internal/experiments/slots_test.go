package experiments

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestNoAmountOfLesserWorkHoldsUpAVerdict(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlots()
		ctx, end := context.WithCancel(t.Context())
		defer end()
		var running [forVerdict + 1]atomic.Int32
		for level := range urgency(len(running)) {
			for range 10 {
				go func() {
					_ = s.run(ctx, level, func() error {
						running[level].Add(1)
						<-ctx.Done()
						return nil
					})
				}()
			}
			synctest.Wait()
		}
		Equal(t, "reports, interim analyses and verdicts that run",
			fmt.Sprint(running[forReport].Load(), running[forInterim].Load(), running[forVerdict].Load()), "1 1 1")
	})
}

func TestAnInterimAnalysisWaitsForASlot(t *testing.T) {
	withRig(t, func(r rig) {
		snapshot, err := r.Snapshot(r.submit("", ""))
		Must(r, err)
		for range cap(r.analysisSlots[forInterim]) {
			r.analysisSlots[forInterim] <- struct{}{}
		}
		ctx, end := context.WithTimeout(r.Context(), retryPause)
		defer end()
		_, err = r.decided(ctx, snapshot, 1)
		Equal(r, "the outcome", err, context.DeadlineExceeded)
	})
}
