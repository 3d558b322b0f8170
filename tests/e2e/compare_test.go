package e2e

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func (r *rig) comparison(args ...string) *document.Comparison {
	r.Helper()
	d := &document.Comparison{}
	printed := r.start(append([]string{"compare", "--json"}, args...)...).exits(0).stdout.String()
	Must(r, json.Unmarshal([]byte(printed), d))
	return d
}

// writeResultFiles makes three launches of a baseline, and three of a candidate that is 20% faster.
func (r *rig) writeResultFiles() {
	for name, throughput := range map[string]float64{"a1": 99, "a2": 100, "a3": 101, "b1": 119, "b2": 120, "b3": 121} {
		r.write(name, fmt.Sprintf(`{"model_id": "<i>%c", "num_prompts": 8, "completed": 8, "request_rate": "inf",
"duration": %g, "request_throughput": 1, "output_throughput": %g}`, name[0], 800/throughput, throughput))
	}
}

func TestComparingResultFiles(t *testing.T) {
	r := newRig(t)
	r.writeResultFiles()
	d := r.comparison("--candidate", "b1", "b2", "--baseline=a1", "--out", "out", "a2", "a3", "--candidate", "b3")
	Equal(t, "sides", fmt.Sprint(d.Baseline.Sources, d.Candidate.Sources), "[a1 a2 a3] [b1 b2 b3]")
	Near(t, "estimate", d.Lanes[0].Effects[0].Estimate, 20, 0.01)
	for _, file := range []string{"report.txt", "report.md", "report.html", "junit.xml"} {
		Says(t, r.read("out/"+file), "No verdict", "is better", "the day, the host")
	}
	Says(t, r.read("out/report.html"), "output throughput of each launch", "&lt;i&gt;b")
	Says(t, r.ok("compare", "--baseline", "b1", "--candidate", "a1", "a2"),
		"no confidence interval, since a side has one launch")

	Says(t, r.fails(2, "compare", "a1", "--baseline", "a2", "--candidate", "b1"), "a1 stands before --baseline")
	Says(t, r.fails(2, "compare", "--baseline", "--candidate", "b1"), "expected an experiment")
	Says(t, r.fails(2, "compare", "--baseline", "a1"), `"candidate" not set`)
	Says(t, r.fails(2, "compare", "--baseline", "a1", "--candidate", "./a1"), "the same launches as a1")
	Says(t, r.fails(2, "compare", "--baseline", "a1", "--candidate", "new/*.json"), "neither a file nor")
	Says(t, r.fails(2, "compare", "--baseline", "a1", "--candidate", "out"), "out/*.json")
}

func TestComparingExperimentsAndBundles(t *testing.T) {
	r := newRig(t)
	const plan = "arms: [{name: 'v:1', url: %s}]\nblocks: 2\n" +
		"lanes: [{name: l, " + oneToken + ", requests: %d, warmup: 0, primary_metric: ttft}]"
	url := r.simulator()
	old := r.document(0, "submit", r.plan(plan, url, 1), "--out", "old")
	r.submit(0, r.plan(plan, url, 1))
	d := r.comparison("--baseline", "old/bundle.zip:v:1", "--candidate", "latest")
	firstLaunch := old.Lanes["l"].Incarnations[0].Metrics["ttft"].Mean
	Equal(t, "the ttft of the baseline's first launch", d.Lanes[0].Baseline.Launches[0].Value, firstLaunch)
	Equal(t, "launches", len(d.Lanes[0].Candidate.Launches), len(old.Provenance.Incarnations))
	Says(t, document.Lines(d.Findings), "the server was simulated", "a restart may perform differently")

	Says(t, r.fails(2, "compare", "--baseline", "old/bundle.zip", "--candidate", old.ID), "the same launches")
	r.ok("export", old.ID, "--format", "vllm", "--out", "files")
	Says(t, r.fails(2, "compare", "--baseline", "files/001-l-A.json", "--candidate", "latest"), "results of one kind")
	r.submit(0, r.plan(plan, url, 2))
	Says(t, r.fails(2, "compare", "--baseline", old.ID, "--candidate", "latest"), "the lanes named l are unlike")
}

func TestComparisonInABrowser(t *testing.T) {
	Slow(t)
	r := newRig(t)
	r.writeResultFiles()
	r.ok("compare", "--baseline", "a1", "a2", "a3", "--candidate", "b1", "b2", "b3", "--out", "comparison")
	Says(t, r.inspect("comparison")["desktop"].Text, "No verdict", "output throughput of each launch", "<i>b")
}
