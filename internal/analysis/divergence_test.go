package analysis

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/orchestrator/orchestrator/internal/analysis/estimate"
	"github.com/orchestrator/orchestrator/internal/analysis/judge"
	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"

	. "github.com/orchestrator/orchestrator/internal/testkit"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const divergenceLane = "requests: 48, divergence: true"

var twoTokens = []uint64{0, 1}

// writeChoices makes the row of a greedy model with two tokens, given the probability of the first at each position.
func writeChoices(row *pb.Row, probabilities ...float64) {
	var output []byte
	for _, p := range probabilities {
		token := &pb.OutputToken{Alternatives: twoTokens, Probabilities: []float32{float32(p), float32(1 - p)}}
		if p < 0.5 {
			token.Text = 1
		}
		row.Tokens = append(row.Tokens, token)
		output = append(output, byte(token.Text))
	}
	sum := sha256.Sum256(output)
	row.OutputSha256 = sum[:]
}

func klOfTwo(p, q float64) float64 { return p*math.Log(p/q) + (1-p)*math.Log((1-p)/(1-q)) }

func diverging(t *testing.T, gates string, fill filler) *document.Document {
	t.Helper()
	return model{schedule: schedule(t, 1, 2, "blocks: 3\ngates: ["+gates+"]", divergenceLane), fill: fill}.analyze(t)
}

func TestDivergenceStopsAtTheFirstDifference(t *testing.T) {
	d := diverging(t, "{max: 0.01}, {metric: same_output, min: 50%}, {metric: first_difference, max_regression: 20%}",
		func(at place, row *pb.Row) {
			if at.arm == 1 && at.index%4 == 0 {
				writeChoices(row, 0.9, 0.3, 0.01, 0.01)
			} else {
				writeChoices(row, 0.9, 0.8, 0.7, 0.6)
			}
		})
	for i, want := range []struct {
		estimate, own float64
		verdict       document.Verdict
	}{
		{klOfTwo(0.8, 0.3) / (3*4 + 2), 0, document.Regress},
		{0.75, 1, document.Pass},
		{-18.75, 4, document.Pass},
	} {
		gate := d.Gates[i]
		Near(t, gate.Metric, gate.Estimate, want.estimate, 1e-5)
		Near(t, "the baseline's own "+gate.Metric, d.Lanes["l0"].Arms["A"].Metrics[gate.Metric].Mean, want.own, 1e-9)
		Equal(t, "the verdict on "+gate.Metric, gate.Verdict, want.verdict)
		Equal(t, "the evidence for "+gate.Metric, gate.Pairs, 3)
	}
	Equal(t, "timed requests", d.Lanes["l0"].Arms["A"].Metrics["e2e"].Count, 0)
}

func TestKLLeavesOutWhatTheBaselineDoesToItself(t *testing.T) {
	d := diverging(t, "{max: 0.005}", func(at place, row *pb.Row) {
		random := randomAt(1, at, at.index)
		for range 32 {
			writeChoices(row, 0.7+0.1*random.Float64())
		}
	})
	AtLeast(t, "the baseline's own", d.Lanes["l0"].Effects[0].Baseline, 0.004)
	Near(t, "kl", d.Gates[0].Estimate, 0, 0.0005)
	Equal(t, "verdict", d.Verdict, document.Pass)
}

func TestKLThatCannotSeeNeverPasses(t *testing.T) {
	strip := func(tokens []*pb.OutputToken) {
		for _, token := range tokens {
			token.Probabilities = nil
		}
	}
	for want, spoil := range map[string]filler{
		"b sent no logprobs for 1152 of 1152": func(at place, row *pb.Row) { strip(row.Tokens[:4*at.arm]) },
		"a sent no logprobs for 1152 of 1152": func(at place, row *pb.Row) { strip(row.Tokens[4*at.arm:]) },
		"b sent no logprobs for 864 of 1152":  func(at place, row *pb.Row) { strip(row.Tokens[:3*at.arm]) },
		"in 288 of 288 cases, its answer leaves": func(at place, row *pb.Row) {
			if at.arm == 1 {
				row.Tokens = nil
				writeChoices(row, 0.9)
			}
		},
	} {
		d := diverging(t, "{max: 1}, {metric: first_difference, min: 1}", func(at place, row *pb.Row) {
			writeChoices(row, 0.9, 0.8, 0.7, 0.6)
			spoil(at, row)
		})
		Equal(t, want, d.Gates[0].Verdict, document.Inconclusive)
		Says(t, d.Gates[0].Reason, want)
		Equal(t, "the finding", effectsByCode(d)[finding.NoLogprobs], finding.NoPass)
		Equal(t, "the gate that needs no logprobs", d.Gates[1].Verdict, document.Pass)
	}
}

func TestDivergenceGuardsARecommendation(t *testing.T) {
	for _, c := range []struct {
		candidate   float64
		gates       string
		recommended bool
	}{
		{0.9, "", true},
		{0.899, "", true},
		{0.8, "", false},
		{0.8, "gates: [{metric: kl, max: 0.1}]", true},
	} {
		s := schedule(t, 1, 2, "blocks: 3\n"+c.gates, "requests: 8", divergenceLane)
		d := model{schedule: s, fill: func(at place, row *pb.Row) {
			// The candidate is faster, except in the lane that is untimed.
			scale(row, math.Pow([]float64{0.5, 3}[at.lane], float64(at.arm)))
			writeChoices(row, []float64{0.9, c.candidate}[at.arm])
		}}.analyze(t)
		Equal(t, fmt.Sprint("recommended at ", c.candidate, c.gates), d.RecommendCandidate, c.recommended)
	}
}

func TestFlippedCasesAreListedEachWay(t *testing.T) {
	d := model{schedule: schedule(t, 1, 2, "blocks: 2", "requests: 4"), fill: func(at place, row *pb.Row) {
		flaky := at.arm == 1 || at.position < 2
		row.Passed = new([]bool{true, at.arm == 0, at.arm == 1, flaky}[at.index])
	}}.analyze(t)
	flips := d.Lanes["l0"].Flips[0]
	Equal(t, "flips", flips.FlipCounts, document.FlipCounts{Checked: 16, Broke: 4, Fixed: 6})
	Equal(t, "the baseline's own", flips.Baseline, document.FlipCounts{Checked: 8, Broke: 2})
	Equal(t, "broke", fmt.Sprint(flips.BrokeCases), "[{case-1 measured 1 {4 4 0}}]")
	Equal(t, "fixed", fmt.Sprint(flips.FixedCases), "[{case-2 measured 1 {4 0 4}} {case-3 measured 1 {4 0 2}}]")
}

// noisyLogits gives the standard deviations of what a launch, and what the candidate's weights, add to a logit.
type noisyLogits struct {
	launch, candidate float64
	// spread is that of the logarithm of the second, from case to case.
	spread float64
}

func (n noisyLogits) fill(at place, row *pb.Row) {
	ofLaunch := randomAt(1, at, at.index)
	ofPrompt := randomAt(2, place{block: at.block}, at.index)
	damage := float64(at.arm) * n.candidate * math.Exp(n.spread*ofPrompt.NormFloat64())
	probabilities := make([]float64, 32)
	for i := range probabilities {
		logit := 4*ofPrompt.NormFloat64() + damage*ofPrompt.NormFloat64() + n.launch*ofLaunch.NormFloat64()
		probabilities[i] = 1 / (1 + math.Exp(-logit))
	}
	writeChoices(row, probabilities...)
}

// verdictShares draws experiments from a pool of blocks, and judges them by a max on kl.
func verdictShares(pool []*tally.Run, threshold float64, fewest, most int) map[document.Verdict]float64 {
	random := rand.New(rand.NewPCG(3, 0))
	alphas := stats.BothSides(stats.Alpha(most - fewest + 1))
	shares := map[document.Verdict]float64{}
	for range fullProof {
		var runs []*tally.Run
		verdict := document.Inconclusive
		for len(runs) < most && verdict == document.Inconclusive {
			runs = append(runs, pool[random.IntN(len(pool))])
			if len(runs) >= fewest {
				bounds := estimate.Value(runs, metric.KL, metric.Mean).Bounds(alphas)
				verdict = judge.Threshold{Value: threshold, Upper: true}.Decide(bounds)
			}
		}
		shares[verdict] += 100.0 / fullProof
	}
	return shares
}

func TestKLGatesKeepTheirErrorRates(t *testing.T) {
	Slow(t)
	for _, n := range []noisyLogits{{0, 0.2, 0}, {0.05, 0.15, 0.5}, {0.05, 0, 0}} {
		m := model{schedule: schedule(t, 1, 2, "blocks: 400", divergenceLane), fill: n.fill}
		var pool []*tally.Run
		for _, run := range m.runToVerdict(t, 0).Lanes[0].RunsOf(1) {
			if run.Divergence != nil {
				pool = append(pool, run)
			}
		}
		truth := estimate.Value(pool, metric.KL, metric.Mean).Centre()
		for _, blocks := range []struct{ fewest, most int }{{4, 4}, {2, 8}} {
			if n.candidate == 0 {
				passed := verdictShares(pool, 0.002, blocks.fewest, blocks.most)[document.Pass]
				t.Logf("%+v, %v blocks: %.1f%% pass", n, blocks, passed)
				AtLeast(t, "equal builds that pass", passed, 99)
				continue
			}
			shares := verdictShares(pool, truth, blocks.fewest, blocks.most)
			t.Logf("%+v, %v blocks, kl %.4f: %.1f%% pass, %.1f%% regress",
				n, blocks, truth, shares[document.Pass], shares[document.Regress])
			AtMost(t, "passes on the limit", shares[document.Pass], 5)
			AtMost(t, "regressions on the limit", shares[document.Regress], 5)
		}
	}
}
