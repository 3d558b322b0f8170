package analysis

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func acceptingAll() string {
	var codes []string
	for _, kind := range finding.Kinds() {
		if !kind.Final {
			codes = append(codes, string(kind.Code))
		}
	}
	return "\naccept: [" + strings.Join(codes, ", ") + "]"
}

// honest gives both arms streams under noise, and fails a share of their requests at random.
func honest(seed uint64, effect, launch, failures float64) filler {
	return func(at place, row *pb.Row) {
		ofLaunch, ofRequest := randomAt(seed, at, -1), randomAt(seed, at, at.index)
		a := usual.times(math.Pow(1+effect, float64(at.arm)))
		a.ttftMs *= math.Exp(launch*ofLaunch.NormFloat64() + 0.03*ofRequest.NormFloat64())
		a.tpotMs *= math.Exp(launch*ofLaunch.NormFloat64() + 0.03*ofRequest.NormFloat64())
		a.write(row)
		if ofRequest.Float64() < failures {
			fail(row, pb.Cause_CAUSE_SERVER_ERROR)
		}
	}
}

// Each experiment runs twice: with 1% of requests failing, and with none failing and every finding accepted.
func TestFailingClosedCostsHonestServersLittle(t *testing.T) {
	Slow(t)
	const plan = gate + "\nblocks: " + sequential
	lanes := slices.Repeat([]string{"requests: 32, max_failures: 5%"}, 10)
	strict := schedule(t, 1, 2, plan, lanes...)
	lenient := schedule(t, 1, 2, plan+acceptingAll(), lanes...)
	passes := func(d *document.Document) bool { return d.Verdict == document.Pass }
	recommends := func(d *document.Document) bool { return d.RecommendCandidate }
	for name, c := range map[string]struct {
		effect, launch, cost float64
		succeeds             func(*document.Document) bool
	}{
		"equal arms pass":           {0, 0.01, 0.02, passes},
		"a 20% gain is recommended": {-0.2, 0.03, 0.05, recommends},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			count := max(50, *experiments/20)
			var with, without float64
			for seed := range uint64(count) {
				if c.succeeds(model{schedule: strict, fill: honest(seed, c.effect, c.launch, 0.01)}.stoppingEarly(t)) {
					with++
				}
				if c.succeeds(model{schedule: lenient, fill: honest(seed, c.effect, c.launch, 0)}.stoppingEarly(t)) {
					without++
				}
			}
			t.Logf("%.0f of %d with the rules, %.0f without", with, count, without)
			AtLeast(t, "the share without the rules", without/float64(count), 0.9)
			AtMost(t, "the cost", (without-with)/float64(count), c.cost)
		})
	}
}

// heavyTailed gives equal arms, at 3% launch noise, a first token whose logarithm has Student's t with three degrees
// of freedom, a pause of about 50 ms in one request of a hundred, and a loop in one answer of ten.
func heavyTailed(seed uint64) filler {
	return func(at place, row *pb.Row) {
		honest(seed, 0, 0.03, 0)(at, row)
		random := randomAt(^seed, at, at.index)
		laterUs := int64(float64(*row.FirstOutputUs) * math.Expm1(min(3, 0.2*studentT3(random))))
		*row.FirstOutputUs += laterUs
		*row.FirstVisibleUs += laterUs
		*row.FirstTextUs += laterUs
		*row.FinishUs += laterUs
		row.EndUs += laterUs
		if random.Float64() < 0.01 {
			stallingAfter(3, int64(50*math.Exp(random.NormFloat64())))(row)
		}
		if random.Float64() < 0.1 {
			looping(row)
		}
	}
}

// The lanes are like those of the README's plan. Each experiment runs twice, the second time with no guard.
func TestGuardsCostEqualArmsLittle(t *testing.T) {
	Slow(t)
	const plan = "gates: [{metric: tpot, max_regression: 8%}]\nblocks: " + sequential
	lanes := []string{"requests: 8", "requests: 128", "requests: 32"}
	guarded, unguarded := schedule(t, 1, 2, plan, lanes...), schedule(t, 1, 2, plan+acceptingAll(), lanes...)
	for name, fill := range map[string]func(seed uint64) filler{
		"normal requests":       func(seed uint64) filler { return honest(seed, 0, 0.03, 0) },
		"heavy-tailed requests": heavyTailed,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			count := max(200, *experiments/10)
			passes := func(s *pb.Schedule) (share float64) {
				for seed := range uint64(count) {
					if (model{schedule: s, fill: fill(seed)}).run(t).Verdict() == document.Pass {
						share += 1 / float64(count)
					}
				}
				return share
			}
			with, without := passes(guarded), passes(unguarded)
			t.Logf("%.1f%% of %d pass with the guards, and %.1f%% without", 100*with, count, 100*without)
			AtLeast(t, "the share without the guards", without, 0.9)
			AtMost(t, "the cost", without-with, 0.02)
		})
	}
}
