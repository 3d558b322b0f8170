package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func effectOf(d *document.Document, code finding.Code) finding.Effect {
	at := slices.IndexFunc(d.Findings, func(f document.Finding) bool { return f.Code == code })
	if at < 0 {
		return ""
	}
	return d.Findings[at].Effect
}

func guardOn(d *document.Document, candidate, lane, metric string) *document.Guard {
	for _, guard := range d.Guards {
		if guard.Candidate == candidate && guard.Lane == lane && guard.Metric == metric {
			return guard
		}
	}
	return &document.Guard{}
}

func TestAFastServerThatTalksNonsenseRegressesAndCannotWinATuning(t *testing.T) {
	Slow(t)
	r := newRig(t)
	plan := r.plan(`
arms: [{name: sound, url: %s}, {name: looping, url: %s}]
blocks: {min: 2, max: 8}
lanes: [{name: l, workload: {use: synthetic, with: {prompt_tokens: 32, output_tokens: 16}}, requests: 4, warmup: 0}]
gates: [{metric: e2e, max_regression: 5%%}]`,
		r.simulator("--ttft", "30ms"), r.simulator("--answer", strings.Repeat("again ", 16)))
	d := r.submit(1, plan)
	Equal(t, "blocks", d.Blocks.Analyzed, 2)
	Equal(t, "malformed", guardOn(d, "B", "l", "malformed").Verdict, document.Regress)
	Equal(t, "facts", guardOn(d, "B", "canary/facts", "pass_rate").Verdict, document.Regress)
	Says(t, r.ok("report", "--verbose"), "Checks of the answers", "again again", `a regression in "looping"`)

	study := r.study(4, "tune", plan)
	Equal(t, "there is a winner", study.Winner != nil, false)
	Says(t, *study.Ranking[0].Failure, "100% of the answers of looping")
}

func TestTwoRunningServersAreJudgedButNotRecommended(t *testing.T) {
	Slow(t)
	r := newRig(t)
	d := r.submit(0, r.passingPlanWithURLs())
	Equal(t, "recommended", d.RecommendCandidate, false)
	Equal(t, "effect", effectOf(d, finding.RunningServer), finding.NoRecommendation)
	Says(t, r.ok("report"), "but not recommended", "these two running servers")
}

func TestAProgramThatIsEditedBeforeAnExtensionCannotPass(t *testing.T) {
	r := newRig(t)
	script := r.path(r.write("serve.sh", `exec "$1" sim --seed 1 --port "$2" --ttft 50ms`))
	first := r.submit(3, r.plan(`
arms: [{name: a, command: 'sh %s ${orchestrator} ${port}'}]
blocks: 2
lanes: [{name: l, workload: {use: dataset, with: {path: %s}}, requests: 8, concurrency: 8, warmup: 0}]
gates: [{metric: pass_rate, min: 85%%}]`, script,
		r.write("cases.jsonl", strings.Repeat(`{"prompt": "a", "max_tokens": 1, "expect": {"regex": "."}}`+"\n", 8))))
	Equal(t, "before the edit", effectOf(first, finding.ProgramChanged), "")

	r.write("serve.sh", strings.Replace(r.read("serve.sh"), "50ms", "30ms", 1))
	extended := r.document(3, strings.Fields(first.Extend.Command)[1:]...)
	Equal(t, "after it", effectOf(extended, finding.ProgramChanged), finding.NoPass)
	Says(t, extended.Reasons, script)
}

func TestNoLaunchFindsTheTuningOfAnEarlierOne(t *testing.T) {
	r := newRig(t)
	// As an engine does, it tunes only when it finds no cache. It starts only with a scratch folder of its own.
	script := r.path(r.write("serve.sh", `cache=${VLLM_FLASHINFER_AUTOTUNE_CACHE_DIR:-$3/cache}
mkdir "$cache" 2> /dev/null && echo "$cache" >> "$3/tunings"
[ -d "$4" ] && [ ! -e "$4/left" ] && touch "$4/left" || exit
exec "$1" sim --seed 1 --port "$2" --ttft 1ms`))
	for _, c := range []struct {
		mode    string
		tunings int
		effect  finding.Effect
	}{{"fresh", 4, ""}, {"keep", 1, finding.Note}} {
		r.write("tunings", "")
		d := r.submit(0, r.plan(`
arms: [{name: a}, {name: b}]
server: {command: 'sh %s ${orchestrator} ${port} %s ${scratch}', tuning_cache: %s}
blocks: 1
lanes: [{%s, requests: 1}]`, script, r.dir, c.mode, unwarmed))
		caches := strings.Fields(r.read("tunings"))
		Equal(t, "tunings with "+c.mode, len(caches), c.tunings)
		Equal(t, "finding with "+c.mode, effectOf(d, finding.TuningKept), c.effect)
		_, err := os.Stat(caches[0])
		Equal(t, "the cache is left with "+c.mode, err == nil, c.mode == "keep")
	}
}
