package e2e

import (
	"fmt"
	"net/http"
	"syscall"
	"testing"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// streaming is a running server that answers each request by calling answer, and then counts 16 tokens.
func streaming(t *testing.T, answer func(w http.ResponseWriter)) string {
	server := &stub{models: "m", fail: func(_ int, w http.ResponseWriter, _ *http.Request) bool {
		answer(w)
		fmt.Fprint(w, `data: {"choices": [{"finish_reason": "length"}], `+
			`"usage": {"prompt_tokens": 8, "completion_tokens": 16}}`+"\n\n")
		return true
	}}
	return server.serve(t)
}

// sending writes a chunk for each token, with a pause before each that is not held back.
func sending(text string, heldBack bool) func(http.ResponseWriter) {
	return func(w http.ResponseWriter) {
		for range 16 {
			fmt.Fprintf(w, `data: {"choices": [{"delta": {"content": %q}}]}`+"\n\n", text)
			if !heldBack {
				_ = http.NewResponseController(w).Flush()
				time.Sleep(2 * time.Millisecond)
			}
		}
	}
}

func TestAServerThatOnlyLooksFastDoesNotPass(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		candidate    func(http.ResponseWriter)
		metric, says string
		exit         int
	}{
		"no content":       {sending("", true), "e2e", "answers of b are blank", 1},
		"only spaces":      {sending(" ", true), "e2e", "answers of b are blank", 1},
		"all in one write": {sending("x", true), "tpot", "TPOT of b could not be measured", 3},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			honest := streaming(t, sending("x", false))
			d := r.submit(c.exit, r.plan(`
arms: [{name: a, url: %s}, {name: b, url: %s}]
blocks: 2
lanes: [{name: l, workload: {use: synthetic, with: {prompt_tokens: 8, output_tokens: 16}}, requests: 3}]
accept: [{code: guard_worse, metric: ttft}, {code: guard_worse, metric: visible_ttft}]
gates: [{metric: %s, max_regression: 1000%%}]`, honest, streaming(t, c.candidate), c.metric))
			Says(t, d.Reasons, c.says)
			Equal(t, "recommended", d.Candidates["B"].Recommended, false)
			Says(t, r.ok("report"), c.says)
		})
	}
}

func TestACancelDoesNotWipeOutAnArmsErrors(t *testing.T) {
	r := newRig(t)
	// The first request is the probe.
	server := &stub{models: "m", fail: func(request int, w http.ResponseWriter, held *http.Request) bool {
		switch request {
		case 2, 3, 4:
			http.Error(w, "out of memory", http.StatusInternalServerError)
		case 5:
			r.write("holding", "yes")
			<-held.Context().Done()
		default:
			return false
		}
		return true
	}}
	submit := r.start("submit", r.plan(`
arms: [{name: a, url: %s}]
lanes: [{%s, requests: 6}]`, server.serve(t), unwarmed))
	r.awaitFile("holding")
	submit.signal(syscall.SIGTERM)
	submit.exits(5)
	Says(t, r.fails(4, "resume", "latest"), "3 in attempts that were interrupted", "out of memory")
}

func TestADroppedCandidateIsInvalidAndTheOtherPasses(t *testing.T) {
	r := newRig(t)
	// On busy cores, times of a few milliseconds can differ by more than a guard allows.
	const more = "on_arm_failure: drop\naccept: [guard_worse, slow_connect]\n" +
		"gates: [{metric: completion_tokens, min: 4}]"
	d := r.submit(4, r.scripted("a b c", "[ $ARM != b ] || kill -SEGV $$", more))
	Equal(t, "the dropped candidate", fmt.Sprint(d.Candidates["B"]), "{invalid false}")
	// The other is the same server as the baseline, so chance may make it look faster.
	Equal(t, "the other's verdict", fmt.Sprint(d.Candidates["C"].Verdict), "pass")
	Equal(t, "the experiment recommends one", d.RecommendCandidate, false)
	Says(t, r.ok("report"), "segmentation fault")
	Says(t, r.ok("report", "--verbose"), "Each candidate")
}
