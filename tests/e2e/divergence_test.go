package e2e

import (
	"math"
	"os/exec"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestDivergenceOfAKnownSize(t *testing.T) {
	r := newRig(t)
	instant := func(flags ...string) string {
		return r.simulator(append(flags, "--ttft", "0s", "--token-gap", "0s")...)
	}
	baseline := instant()
	d := r.submit(1, r.plan(`
arms: [{name: a, url: %[1]s}, {name: twin, url: %[1]s}, {name: surer, url: %s}, {name: mute, url: %s}]
blocks: 2
lanes:
  - {name: chat, workload: {use: synthetic, with: {prompt_tokens: 20}}, divergence: true, requests: 2}
  - {name: text, workload: {use: synthetic}, divergence: true, requests: 2, endpoint: completions}
gates: [{metric: kl, max: 0.002}]`, baseline, instant("--confidence", "60%"), instant("--confidence", "0")))

	// Each of the five tokens is a draw between it and all that follow.
	const reached = 1 + 0.5 + 0.25 + 0.125 + 0.0625
	kl := reached * 0.5 * (math.Log(0.5/0.6) + math.Log(0.5/0.4))
	verdicts := map[string]document.Verdict{"B": document.Pass, "C": document.Regress, "D": document.Inconclusive}
	for _, gate := range d.Gates {
		Equal(t, "the verdict on "+gate.Candidate, gate.Verdict, verdicts[gate.Candidate])
		figures := d.Lanes[gate.Lane].Arms[gate.Candidate].Metrics
		Equal(t, "same_output", figures["same_output"].Mean, 1)
		Equal(t, "first_difference", figures["first_difference"].Mean, 32)
		if gate.Candidate == "C" {
			Near(t, "kl", gate.Estimate, kl, 1e-5)
		}
	}
	requests := map[string]bool{}
	for _, row := range r.rows() {
		requests[row.RequestSHA256] = true
	}
	Equal(t, "distinct requests, one for each lane, block and case", len(requests), 8)
	Says(t, r.ok("report", "--verbose"), "Divergence from the baseline", "mute sent no logprobs")
	Says(t, r.ok("report", "--format", "html"), "Divergence from the baseline")
}

func TestFlippedAnswersAreReported(t *testing.T) {
	r := newRig(t)
	r.write("cases.jsonl", `{"id": "sky", "prompt": "Blue?", "expect": {"contains": "yes"}}
{"id": "sea", "prompt": "Dry?", "expect": {"contains": "no"}}`)
	r.submit(0, r.plan(`
arms: [{name: a, url: %s}, {name: b, url: %s}]
blocks: 1
lanes: [{name: l, workload: {use: dataset, with: {path: cases.jsonl}}, divergence: true, requests: 2}]`,
		r.simulator("--answer", "yes"), r.simulator("--answer", "no")))
	Says(t, r.ok("report", "--verbose"), "right to wrong 2/4 0/2 sky", "wrong to right 2/4 0/2 sea")
}

func TestLlamaPassesAKLGateThatFourBitsFail(t *testing.T) {
	r := newRig(t)
	server := r.llama()
	original := strings.Split(server, ", ")[2]
	quantised := r.path("four-bits.gguf")
	quantise := exec.CommandContext(t.Context(), Program(t, "llama-quantize"), original, quantised, "Q4_0", "1")
	if output, err := quantise.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	d := r.submit(1, r.plan(`
arms: [{name: original, command: %[1]s}, {name: same, command: %[1]s}, {name: four-bits, command: %s}]
blocks: 3
canary: false
lanes: [{name: l, workload: {use: synthetic, with: {prompt_tokens: 48}}, divergence: true}]
gates: [{metric: kl, max: 0.002}]`, server, strings.Replace(server, original, quantised, 1)))
	t.Log(r.ok("report"))
	Equal(t, "the verdict on the same build", d.Candidates["B"].Verdict, document.Pass)
	Equal(t, "the verdict on four bits", d.Candidates["C"].Verdict, document.Regress)
	Equal(t, "same_output of the same build", d.Lanes["l"].Arms["B"].Metrics["same_output"].Mean, 1)
}
