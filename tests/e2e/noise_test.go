package e2e

import (
	"flag"
	"math"
	"testing"

	"gonum.org/v1/gonum/stat"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

var aaExperiments = flag.Int("aa", 0, "how many A/A experiments TestIntervalsOfIdenticalLlamaServers runs")

const identicalLlamaPlan = `
seed: %d
arms: [{name: llama, command: %s, request: {temperature: 0}}]
canary: false
blocks: 2
lanes:
  - name: l
    workload: {use: synthetic, with: {prompt_tokens: 64, output_tokens: 32}}
    warmup: 2
    requests: 24
    equal: output`

func TestIntervalsOfIdenticalLlamaServers(t *testing.T) {
	if *aaExperiments == 0 {
		t.Skip("it takes minutes; give -aa 40")
	}
	r := newSerialRig(t)
	server := r.llama()
	var overPairs, overRequests int
	for i := range *aaExperiments {
		effect := r.submit(0, r.plan(identicalLlamaPlan, i+1, server), "--aa").Lanes["l"].Effects[0]
		if effect.Low > 0 || effect.High < 0 {
			overPairs++
		}
		if differOverRequests(r.rows()) {
			overRequests++
		}
	}
	t.Logf("of %d experiments, %d intervals over pairs and %d over requests excluded zero",
		*aaExperiments, overPairs, overRequests)
	// One in twenty, and three standard errors.
	expected := 0.05 * float64(*aaExperiments)
	AtMost(t, "intervals over pairs that excluded zero", float64(overPairs), expected+3*math.Sqrt(0.95*expected))
}

// differOverRequests is the test that takes each request for independent evidence.
func differOverRequests(rows []row) bool {
	const (
		requestsOfAnArm = 96
		studentsTAt95   = 1.973
	)
	times := map[string][]float64{}
	for _, row := range rows {
		if row.Phase == "measured" {
			times[row.Arm] = append(times[row.Arm], row.E2E)
		}
	}
	meanA, varianceA := stat.MeanVariance(times["A"], nil)
	meanB, varianceB := stat.MeanVariance(times["B"], nil)
	return math.Abs(meanB-meanA) > studentsTAt95*math.Sqrt((varianceA+varianceB)/requestsOfAnArm)
}
