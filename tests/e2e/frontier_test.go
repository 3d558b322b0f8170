package e2e

import (
	"cmp"
	"flag"
	"slices"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestAFrontierRunsOneSearchForAllItsSpeeds(t *testing.T) {
	r := newRig(t)
	url := r.simulator("--slots", "1", "--ttft", "2ms", "--token-gap", "0")
	plan := r.plan(`
arms: [{name: a, url: %q}]
lanes:
  - {name: l, %s, frontier: [1, 100000], requests: 16, warmup: 1}`, url, shortCases)
	Says(t, r.ok("validate", plan), "1 tokens/s a user, by search", "shared with l/at1")
	d := r.submit(0, plan)
	reached, unreached := d.Lanes["l/at1"].Incarnations[0], d.Lanes["l/at100000"].Incarnations[0]
	attempted := 0
	for _, phase := range unreached.Phases {
		attempted += phase.Attempted
	}
	Equal(t, "rows, which the speeds share", len(r.rows()), attempted)
	Equal(t, "a figure at the low speed", reached.Metrics["output_tps"].Count, 1)
	Equal(t, "a figure at the high one", unreached.Metrics["output_tps"].Count, 0)
	for _, format := range []string{"text", "markdown", "html", "junit"} {
		Says(t, flowedText(r.ok("report", "--format", format)),
			flowedText("ranking at each speed per user"), flowedText("none at 100000, which it never reaches"))
	}
	Says(t, r.ok("export", "--format", "vllm"), `"l/at1"`, `"l/at100000"`)

	part := r.submit(0, plan, "--lane", "l/at100000")
	Equal(t, "probes for the high speed alone", len(part.Lanes["l/at100000"].Incarnations[0].Search.Probes), 2)
	smoke := r.submit(0, plan, "--smoke")
	Equal(t, "requests of a smoke run", smoke.Lanes["l/at100000"].Arms["A"].Requests.Completed, 1)
}

var knownFrontier = flag.Bool("known-frontier", false, "time a frontier on the simulator, which needs idle cores")

func TestAFrontierFindsAKnownAnswer(t *testing.T) {
	if !*knownFrontier {
		t.Skip("it needs idle cores, and -known-frontier; the search is also tested on a simulated clock")
	}
	r := newSerialRig(t)
	// A lone user gets 11 tokens in 100 ms, and each further one adds a tenth to all times, up to 48 of them.
	// The speeds are low, since near a lone user's a wake-up that is 1% late costs several percent of throughput.
	url := r.simulator("--slots", "48", "--slowdown", "10%", "--ttft", "0s", "--token-gap", "10ms")
	truth := func(speed float64) float64 { return min(speed*(1+10*(110/speed-1)), 48*110/5.7) }
	plan := r.plan(`
arms: [{name: a, url: %q}]
canary: false
lanes:
  - name: l
    workload: {use: synthetic, with: {prompt_tokens: 32, output_tokens: 11}}
    frontier: [16, 22, 26, 31, 38]
    requests: {per_stream: 4}`, url)
	five := r.submit(0, plan)
	for name, lane := range five.Lanes {
		found, want := lane.Frontier.Ranking[0].Estimate, truth(lane.Frontier.Speed)
		t.Logf("%s: %.1f tokens/s, against %.1f", name, found, want)
		Near(t, "output_tps in "+name, found, want, 0.03*want)
	}
	probesOf := func(d *document.Document) int { return len(d.Lanes["l/at26"].Incarnations[0].Search.Probes) }
	one := r.submit(0, plan, "--lane", "l/at26")
	t.Logf("%d probes, and %d for one speed", probesOf(five), probesOf(one))
	AtMost(t, "probes for five speeds", probesOf(five), 2*probesOf(one)-1)
}

func TestTheExampleOfAFrontierInABrowser(t *testing.T) {
	Slow(t)
	r := newSerialRig(t)
	d := r.submit(0, append(r.example("frontier"), "--out", "frontier")...)
	for lane, best := range map[string]string{"chat/at150": "batched", "chat/at300": "quick"} {
		// By figure and not by place, which a busy host may withhold.
		highest := slices.MaxFunc(d.Lanes[lane].Frontier.Ranking, func(a, b document.Standing) int {
			return cmp.Compare(a.Estimate, b.Estimate)
		})
		Equal(t, "the highest in "+lane, d.Arms[highest.Arm].Name, best)
	}
	Says(t, r.inspect("frontier")["paper"].Text, "output throughput against speed per user",
		"ranking at each speed")
}
