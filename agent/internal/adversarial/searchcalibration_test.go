package adversarial

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/orchestrator/orchestrator/agent/internal/load"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

var searchCount = flag.Int("searches", 40, "how many searches, pairs or experiments go into each figure")

// longRunCapacity bisects the rate in runs of 100,000 requests, with nothing of the search.
func (b batcher) longRunCapacity(slo *pb.Slo) float64 {
	const requests = 100_000
	low, high := b.ceiling()/2, b.ceiling()
	for range 8 {
		rate := (low + high) / 2
		within := 0.0
		b.serve(requests, 0, load.Arrivals(1, rate, 1, requests, 0), func(row *pb.Row) bool {
			within += metric.Attainment.Of(metric.Request{Row: row, SLO: slo})
			return false
		})
		if within >= slo.Attainment*requests {
			low = rate
		} else {
			high = rate
		}
	}
	return (low + high) / 2
}

func TestSearchCalibrationAgainstALongRun(t *testing.T) {
	Slow(t)
	for _, c := range []struct {
		slots int
		slo   string
		bias  float64
	}{{64, "ttft: 400ms", 5}, {64, "tpot: 19ms", 8}, {8, "ttft: 1s", 8}, {8, "ttft: 400ms", 8}} {
		b := batcher{slots: c.slots, slowness: 1, lengths: drawLengths(1)}
		lane := searchSchedule(t, 1, 1, "rate: search, slo: {"+c.slo+"}", "min: 1").Lanes[0]
		var found []float64
		// The mean of fewer is uncertain by more than the room between the bias and its allowance.
		for seed := range uint64(max(400, *searchCount)) {
			found = append(found, b.probe(lane, seed, nil).Capacity)
		}
		truth := b.longRunCapacity(lane.Slo)
		bias := 100 * (stats.Mean(found)/truth - 1)
		t.Logf("%d slots, %s: truth %.1f%% of the ceiling, bias %+.1f%%, deviation %.1f%%, highest %.1f%%, of %.1f",
			c.slots, c.slo, 100*truth/b.ceiling(), bias, 100*math.Sqrt(stats.Variance(found))/truth,
			100*slices.Max(found)/b.ceiling(), b.ceiling())
		Near(t, "bias, in percent", bias, 0, c.bias)
		AtMost(t, "the bias that absolute gates allow for", bias, 100*b.probe(lane, 0, nil).MostOverstated())
		AtMost(t, "highest capacity", slices.Max(found), b.ceiling())
	}
}

// launchesToSee is how many launches exclude zero four times in five, given the log ratios of many pairs.
func launchesToSee(logRatios []float64) int {
	effect := math.Abs(stats.Mean(logRatios)) / math.Sqrt(stats.Variance(logRatios))
	pairs := 2
	for effect*math.Sqrt(float64(pairs)) < stats.CriticalT(0.025, pairs-1)+stats.CriticalT(0.2, pairs-1) {
		pairs++
	}
	return 2 * pairs
}

func TestSearchCalibrationOfASlowdown(t *testing.T) {
	Slow(t)
	lane := searchSchedule(t, 1, 1, queueingSLO, "min: 1").Lanes[0]
	for _, noise := range []float64{0.01, 0.03, 0.08} {
		var logRatios []float64
		for seed := range uint64(*searchCount) {
			random := rand.New(rand.NewPCG(seed, 3))
			capacity := func(slowness float64) float64 {
				luck := math.Exp(noise * random.NormFloat64())
				b := batcher{slots: 64, slowness: slowness * luck, lengths: drawLengths(seed)}
				return b.probe(lane, seed, nil).Capacity
			}
			logRatios = append(logRatios, math.Log(capacity(1.05)/capacity(1)))
		}
		mean, deviation := 100*stats.Mean(logRatios), 100*math.Sqrt(stats.Variance(logRatios))
		t.Logf("noise %g%%: %+.1f%%, deviation of a pair %.1f%%, seen in %d launches",
			100*noise, mean, deviation, launchesToSee(logRatios))
		Near(t, "the effect of a 5% slowdown", mean, -5, 0.5+3*deviation/math.Sqrt(float64(*searchCount)))
		// Two launches alone would give √2 times their noise.
		AtMost(t, "the deviation of a pair", deviation, 100*2*noise)
	}
}

func TestSearchCalibrationOfEqualArms(t *testing.T) {
	Slow(t)
	verdicts := map[document.Verdict]int{}
	for seed := range uint64(*searchCount) {
		b := batcher{slots: 8, slowness: 1, lengths: drawLengths(seed)}
		schedule := searchSchedule(t, seed+1, 2, quickSearch, "max_regression: 0%")
		verdicts[searches{schedule: schedule, arms: []batcher{b, b}, launchNoise: 0.03}.analyze(t).Verdict]++
	}
	t.Logf("on the threshold: %v", verdicts)
	for _, wrong := range []document.Verdict{document.Pass, document.Regress} {
		share := stats.Share{Count: float64(verdicts[wrong]), Of: float64(*searchCount)}
		AtLeast(t, "the chance of so many "+string(wrong)+" at 2.5%", stats.BinomialP(share, 0.025), 0.01)
	}
	Equal(t, "invalid experiments", verdicts[document.Invalid], 0)
}
