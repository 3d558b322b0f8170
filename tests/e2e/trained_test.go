package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

var everyFault = flag.Bool("every-fault", false, "try every fault on the trained model, which takes 20 minutes")

// trainedLlama returns the command of a real llama-server, up to the name of a copy of the trained model.
func (r *rig) trainedLlama() string {
	r.Helper()
	Slow(r)
	folder := os.Getenv("ORCHESTRATOR_TEST_MODELS")
	if _, err := os.Stat(filepath.Join(folder, "Q8_0.gguf")); err != nil {
		Missing(r, "the trained model")
	}
	const flags = "--host 127.0.0.1 --port ${port} --offline -np 4 -c 2048 -t 2 --alias trained"
	return fmt.Sprintf("%s %s -m %s/", Program(r, "llama-server"), flags, folder)
}

// The gate is on no timing and the guards on timings are accepted, so that only the answers decide.
const trainedPlan = `
arms: [{name: baseline, command: '%[1]s%[2]s'}, {name: candidate, command: '%[1]s%[3]s'}]
server: {request: {temperature: 0}}
blocks: 1
lanes: [{name: l, workload: {use: synthetic, with: {prompt_tokens: 128, output_tokens: 32}}, requests: 1, warmup: 0}]
gates: [{metric: prompt_tokens, max: 1000}]
accept: [{code: guard_worse, lane: l}]`

// objectsToAnswers reports whether anything about the answers withholds a recommendation.
func objectsToAnswers(d *document.Document) bool {
	for _, f := range d.Findings {
		if f.Detail.Question == finding.SoundAnswers && f.Effect != finding.Note {
			return true
		}
	}
	return false
}

func TestTheCanaryOnATrainedModel(t *testing.T) {
	for _, c := range []struct {
		baseline, candidate string
		exit                int
		objects, inCI       bool
	}{
		{"Q8_0.gguf", "Q8_0.gguf --rope-scaling linear --rope-scale 2", 1, true, true},
		{"F16.gguf", "Q8_0.gguf", 0, false, true},
		{"Q8_0.gguf", "Q2_K.gguf", 1, true, false},
		{"Q8_0.gguf", "Q8_0.gguf --no-jinja --chat-template llama3", 1, true, false},
		{"Q8_0.gguf", "Q8_0.gguf --rope-freq-base 100", 1, true, false},
	} {
		t.Run(c.candidate, func(t *testing.T) {
			if !c.inCI && !*everyFault {
				t.Skip("-every-fault runs it")
			}
			r := newSerialRig(t)
			d := r.submit(c.exit, r.plan(trainedPlan, r.trainedLlama(), c.baseline, c.candidate))
			Equal(t, "it objects to the answers", objectsToAnswers(d), c.objects)
			AtMost(t, "7 of 8 facts, against the baseline's share", 0.875,
				float64(guardOn(d, "B", "canary/facts", "pass_rate").Baseline))
		})
	}
}

func TestAKLGateOnATrainedModelIsDecidedByFewPrompts(t *testing.T) {
	if !*everyFault {
		t.Skip("-every-fault runs it")
	}
	r := newSerialRig(t)
	d := r.submit(1, r.plan(`
arms:
  - {name: baseline, command: '%[1]sQ8_0.gguf'}
  - {name: four-bits, command: '%[1]sQ4_0.gguf'}
  - {name: rope-base, command: '%[1]sQ8_0.gguf --rope-freq-base 10000'}
canary: false
blocks: 2
lanes:
  - {name: l, workload: {use: synthetic, with: {prompt_tokens: 64, output_tokens: 32}}, requests: 8, divergence: true}
gates: [{metric: kl, max: 0.01}]`, r.trainedLlama()))
	for _, gate := range d.Gates {
		t.Logf("%s: %+v", gate.Candidate, gate.Interval)
		Equal(t, "verdict of "+gate.Candidate, gate.Verdict, document.Regress)
	}
}
