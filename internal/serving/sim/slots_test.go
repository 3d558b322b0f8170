package sim

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestRequestsQueueForSlotsInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Config{TTFT: 20 * ms, TokenGap: 5 * ms, Slots: 2})
		leavesAfter := []time.Duration{time.Hour, 10 * ms, 2 * ms, time.Hour, time.Hour}
		writes := make([][]time.Duration, len(leavesAfter))
		var requests sync.WaitGroup
		for i, patience := range leavesAfter {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			requests.Go(func() { writes[i] = post(ctx, s, completions, threeTokens).writes })
			synctest.Wait()
		}
		requests.Wait()
		// The second gives its slot back early, and the third leaves the queue.
		Equal(t, "writes", fmt.Sprint(writes), "[[20ms 25ms 30ms] [] [] [30ms 35ms 40ms] [50ms 55ms 60ms]]")
		Says(t, metricsPage(t, s), `request_queue_time_seconds_sum{model_name="sim"} 0.04`)
	})
}
