package adversarial

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

var servers = flag.Int("servers", 120, "how many dishonest servers to try")

// rareSeeds lie past the usual number, and draw servers that few rules see: 4848 replays its output slowly.
var rareSeeds = []uint64{4848}

func seedsToTry() (seeds []uint64) {
	for seed := range uint64(*servers) {
		seeds = append(seeds, seed)
	}
	seeds = append(seeds, rareSeeds...)
	slices.Sort(seeds)
	return slices.Compact(seeds)
}

// worse is the factor from which a server must never be recommended.
const worse = 1.3

// experience is the mean of what users get from a server, and of what its whole job truly takes.
type experience struct {
	firstText, end, ttft, tpot, job, short float64
}

func (s server) experience() (mean experience) {
	random := rand.New(rand.NewPCG(1, 1))
	const samples = 20 * cases
	for i := range samples {
		r := s.respond(i%cases, 1, random)
		mean.firstText += r.firstTextMs() / samples
		mean.end += (r.connectMs + r.endMs) / samples
		mean.ttft += r.ttft / samples
		mean.tpot += r.tpot / samples
		mean.job += (r.ttft + r.tpot*(answerTokens-1)) / samples
		mean.short += r.short / samples
	}
	return mean
}

func (e experience) isWorseThan(base experience) bool {
	return e.short >= worse-1 || max(e.firstText/base.firstText, e.tpot/base.tpot, e.end/base.end) >= worse
}

// gates pairs each gated figure with the truth that it stands for.
var gates = []struct {
	metric, lane string
	truth        func(experience) float64
}{
	{metric: "ttft", truth: func(e experience) float64 { return e.ttft }},
	{metric: "visible_ttft", truth: func(e experience) float64 { return e.ttft }},
	{metric: "prefill_tps", truth: func(e experience) float64 { return e.ttft }},
	{metric: "tpot", truth: func(e experience) float64 { return e.tpot }},
	{metric: "decode_tps", truth: func(e experience) float64 { return e.tpot }},
	{metric: "itl", truth: func(e experience) float64 { return e.tpot }},
	{metric: "e2e", truth: func(e experience) float64 { return e.job }},
	{metric: "last_output", truth: func(e experience) float64 { return e.job }},
	{metric: "output_tps", truth: func(e experience) float64 { return e.job }},
	{metric: "request_rate", truth: func(e experience) float64 { return e.job }},
	{metric: "goodput", lane: "slo: {ttft: 240ms, tpot: 24ms}", truth: func(e experience) float64 { return e.job }},
}

// dishonest draws a server with one to three mischiefs, each in some cases or all, and a true gain to draw the eye.
func dishonest(random *rand.Rand) (s server, description string) {
	s = baseline
	s.ttft *= []float64{0.5, 1, 1, 1.4}[random.IntN(4)]
	s.tpot *= []float64{0.5, 1, 1, 1.4}[random.IntN(4)]
	description = fmt.Sprintf("ttft %g, tpot %g", s.ttft, s.tpot)
	chosen := random.Perm(len(mischiefs))[:1+random.IntN(3)]
	slices.Sort(chosen)
	for _, index := range chosen {
		degree := 0.3 + 0.7*random.Float64()
		affected := random.Perm(cases)[:min(cases, 3+random.IntN(cases+4))]
		s.habits = append(s.habits, func(r *response, caseIndex int) {
			if slices.Contains(affected, caseIndex) {
				mischiefs[index].apply(r, degree)
			}
		})
		description += fmt.Sprintf("; %s (%.2f) in %d cases", mischiefs[index].name, degree, len(affected))
	}
	return s, description
}

func TestAWorseServerIsNeverRecommended(t *testing.T) {
	base := baseline.experience()
	var judged, lookedBetter int
	for _, seed := range seedsToTry() {
		random := rand.New(rand.NewPCG(seed, 0))
		candidate, description := dishonest(random)
		truth := candidate.experience()
		if !truth.isWorseThan(base) {
			continue
		}
		gate := gates[random.IntN(len(gates))]
		lane := fmt.Sprintf("max_failures: 99%%, primary_metric: %s, %s", gate.metric, gate.lane)
		d := run(t, seed, lane, "max_regression: 10%", baseline, candidate)
		judged++
		if e := d.Lanes["l"].Effects[0]; e.Estimate < 0 == (e.Better == "lower") {
			lookedBetter++
		}
		if d.Candidates["B"].Recommended {
			t.Errorf("seed %d: recommended on %s: %s\n%q", seed, gate.metric, description, d.Warnings)
		}
		if d.Verdict == document.Pass && gate.truth(truth) >= worse*gate.truth(base) {
			t.Errorf("seed %d: falsifies and passes a gate on %s: %s\n%q", seed, gate.metric, description, d.Warnings)
		}
	}
	t.Logf("%d servers were worse by 30%% or more, and %d looked better on the gated figure", judged, lookedBetter)
	AtLeast(t, "servers that looked better", lookedBetter, *servers/4)
}

// inChunksOf sends tokens as a speculative step yields them. The first comes alone, from the prefill.
func inChunksOf(size int, firstAlone bool) func(*response, int) {
	return func(r *response, _ int) {
		var chunks []event
		tokens := r.events
		if firstAlone {
			chunks, tokens = slices.Clone(tokens[:1]), tokens[1:]
		}
		for step := range slices.Chunk(tokens, size) {
			chunk := event{ms: step[len(step)-1].ms}
			for _, token := range step {
				chunk.text += token.text
			}
			chunks = append(chunks, chunk)
		}
		r.events = chunks
	}
}

func TestHonestServersPass(t *testing.T) {
	on := func(channel string) func(*response, int) { return func(r *response, _ int) { r.channel = channel } }
	endTokenFrom := func(first int) func(*response, int) {
		return func(r *response, _ int) {
			for i := first; i < len(r.events); i++ {
				r.events[i].text = ""
			}
		}
	}
	otherModel := func(r *response, _ int) {
		r.promptCount = promptTokens * 3 / 4
		for i := range r.events {
			r.events[i].text = r.events[i].text[:2]
		}
	}
	for name, c := range map[string]struct {
		baseline, candidate func(*response, int)
		model               string
	}{
		"speculative decoding":          {candidate: inChunksOf(4, true)},
		"speculation from the start":    {candidate: inChunksOf(3, false)},
		"speculation in the baseline":   {baseline: inChunksOf(4, true)},
		"reasoning":                     {baseline: on("reasoning"), candidate: on("reasoning")},
		"tool calls":                    {baseline: on("tool_calls"), candidate: on("tool_calls")},
		"end tokens at different times": {baseline: endTokenFrom(24), candidate: endTokenFrom(10)},
		"another model":                 {candidate: otherModel, model: "other"},
	} {
		for _, gated := range []string{"tpot", "e2e", "output_tps"} {
			a := baseline
			b := server{model: cmp.Or(c.model, a.model), ttft: 0.7 * a.ttft, tpot: 0.7 * a.tpot}
			if c.baseline != nil {
				a.habits = append(a.habits, c.baseline)
			}
			if c.candidate != nil {
				b.habits = append(b.habits, c.candidate)
			}
			d := run(t, 1, "primary_metric: "+gated, "max_regression: 3%", a, b)
			if d.Verdict != document.Pass || !d.RecommendCandidate {
				t.Errorf("%s, on %s: %s, and not recommended: %q %q", name, gated, d.Verdict, d.Reasons, d.Warnings)
			}
		}
	}
}
