package e2e

import (
	"flag"
	"math"
	"testing"

	"gonum.org/v1/gonum/stat"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

var aaExperiments = flag.Int("aa", 0, "how many A/A experiments TestIntervalsOfIdenticalLlamaServers runs")

func TestIntervalsOfIdenticalLlamaServers(t *testing.T) {
	if *aaExperiments == 0 {
		t.Skip("it takes minutes; give -aa 40")
	}
	r, overPairs, overRequests := newSerialRig(t), 0, 0
	plan := r.plan(`
arms: [{name: llama, command: %s, request: {temperature: 0}}]
blocks: 2
lanes: [{name: l, workload: {use: synthetic, with: {prompt_tokens: 64, output_tokens: 32}}, warmup: 2, requests: 24, equal: output}]`, r.llama())
	for range *aaExperiments {
		if effect := r.submit(0, plan, "--aa").Lanes["l"].Effects[0]; effect.Low > 0 || effect.High < 0 {
			overPairs++
		}
		times := map[string][]float64{}
		for _, row := range r.rows() {
			if row.Phase == "measured" {
				times[row.Arm] = append(times[row.Arm], row.E2E)
			}
		}
		a, varianceA := stat.MeanVariance(times["A"], nil)
		b, varianceB := stat.MeanVariance(times["B"], nil)
		// Student's t at 95%, for 96 requests an arm.
		if math.Abs(b-a) > 1.973*math.Sqrt((varianceA+varianceB)/96) {
			overRequests++
		}
	}
	t.Logf("of %d experiments, %d intervals over pairs and %d over requests excluded zero", *aaExperiments, overPairs, overRequests)
	expected := 0.05 * float64(*aaExperiments)
	Equal(t, "ours are within three standard errors of one in twenty", float64(overPairs) <= expected+3*math.Sqrt(0.95*expected), true)
}
