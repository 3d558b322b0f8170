package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/goccy/go-yaml"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

const bot = "github-actions[bot]"

// pullRequestRig has bench/plan.yaml, which passes if ${head} is good and regresses if it is bad, whatever its timings.
func pullRequestRig(t *testing.T) *rig {
	t.Helper()
	Slow(t)
	Program(t, "python3")
	r := newRig(t)
	for head, expected := range map[string]string{"good": "yes", "bad": "no"} {
		r.write("bench/"+head, strings.Repeat(`{"prompt": "Well?", "expect": {"contains": "`+expected+`"}}`+"\n", 8))
	}
	r.write("bench/plan.yaml", seeded(fmt.Sprintf(`version: 1
vars: {repo: ., base: main, head: good, blocks: 2, url: %s}
arms: [{name: engine, url: '${url}'}]
blocks: ${blocks}
lanes: [{name: l, warmup: 0, requests: 8, workload: {use: dataset, with: {path: '${head}'}}}]
gates: [{metric: pass_rate, min: 0.5}]`, r.simulator("--answer", "yes"))))
	return r
}

// inputs are those of a job on a runner that has the binary, with some more, given as name and value.
func inputs(more ...string) map[string]string {
	all := map[string]string{"plan": "bench/plan.yaml", "binary": "orchestrator"}
	for i := 0; i < len(more); i += 2 {
		all[more[i]] = more[i+1]
	}
	return all
}

// only gives an account's one comment.
func (f *forge) only(t *testing.T, author string) string {
	t.Helper()
	bodies := f.by(author)
	if len(bodies) != 1 {
		t.Fatalf("%s has %d comments, want 1: %q", author, len(bodies), bodies)
	}
	return bodies[0]
}

// summary is the one that the job's experiment wrote.
func (j *actionJob) summary() string {
	j.Helper()
	content, err := os.ReadFile(filepath.Join(j.output("results"), "summary.md"))
	Must(j, err)
	return string(content)
}

func TestTheActionKeepsOneCommentUpToDate(t *testing.T) {
	r := pullRequestRig(t)
	f := r.forge()
	f.post(150, "reviewer", "Looks good.")

	const hostile = "$(touch hit) `touch hit` \"; touch hit #"
	first := r.actionJob(f, 1, inputs("binary", "", "labels", "note="+hostile+"\n\nb=c", "args", "--label 'd=e $f'"))
	passed := first.ends("pass", true).summary()
	Says(t, f.only(t, bot), passed, "commit1", "/team/engine/actions/runs/1")
	Says(t, r.read("job-summary"), passed)
	d := r.document(0, "analyze", filepath.Join(first.output("results"), "bundle.zip"))
	Equal(t, "id", first.output("id"), d.ID)
	Equal(t, "labels", maps.Equal(d.Labels, map[string]string{"note": hostile, "b": "c", "d": "e $f"}), true)
	Says(t, d.Provenance.Revision, "v9.9.9")
	Equal(t, "recommended", first.output("recommended"), "false")

	copied := f.only(t, bot)
	f.post(1, "quoter", copied)
	f.post(1, "other[bot]", copied)
	second := r.actionJob(f, 2, inputs("plan", "./bench/plan.yaml", "set", "head=bad")).runUntil("submit")
	Says(t, f.only(t, bot), "running", "commit2")
	Omits(t, f.only(t, bot), passed)
	f.failNext()
	regressed := second.ends("regress", false).summary()
	Says(t, f.only(t, bot), regressed)
	Equal(t, "other accounts' copies", f.only(t, "quoter")+f.only(t, "other[bot]"), copied+copied)

	r.actionJob(f, 1, inputs()).ends("pass", true)
	Says(t, f.only(t, bot), regressed, "commit2")

	r.actionJob(f, 3, inputs("comment-key", "h100 --> @team", "set", "blocks=1")).ends("inconclusive", false)
	Equal(t, "comments with a second key", len(f.by(bot)), 2)
	Says(t, f.by(bot)[1], "h100 --&gt; &#64;team")
}

func TestTheActionLeavesNoPassAfterARunWithoutAResult(t *testing.T) {
	r := pullRequestRig(t)
	f := r.forge()
	withToken := func(more ...string) map[string]string {
		return inputs(append(more, "github-token", personalToken)...)
	}
	author := forgeAccounts[personalToken]
	r.actionJob(f, 1, withToken()).ends("pass", true)

	for i, c := range []struct{ input, value, cause string }{
		{"set", "haed=bad", `no "haed"`},
		{"binary", "missing", "cannot run missing"},
		{"args", "--help", "no result"},
	} {
		j := r.actionJob(f, 2+i, withToken(c.input, c.value)).ends("error", false)
		Says(t, j.log, c.cause)
		Says(t, f.only(t, author), "no result", fmt.Sprint("commit", 2+i))
		Says(t, r.read("job-summary"), "no result")
	}

	j := r.actionJob(f, 9, withToken("set", "url="+r.simulator("--ttft", "1h"))).runUntil("submit")
	step := j.action.Runs.Steps[j.next]
	submit := j.startStep(step)
	Await(t, "a block to start", func() bool { return strings.Contains(submit.all(), "block 1") })
	Must(t, submit.Process.Signal(syscall.SIGINT))
	j.endStep(step, submit)
	j.next++
	j.ends("error", false)
	Says(t, f.only(t, author), "no result", "commit9")
	Says(t, r.ok("list", "--limit", "1"), "cancelled")
}

func TestTheActionGivesItsVerdictWithAForksToken(t *testing.T) {
	r := pullRequestRig(t)
	f := r.forge()
	j := r.actionJob(f, 1, inputs("github-token", readOnlyToken, "set", "head=bad")).ends("regress", false)
	Says(t, r.read("job-summary"), j.summary())
	Says(t, j.log, "::warning", "403", "pull-requests: write")
	Omits(t, j.log, readOnlyToken)

	allowed := inputs("github-token", readOnlyToken, "set", "blocks=1", "allow-inconclusive", "true")
	r.actionJob(f, 2, allowed).ends("inconclusive", true)
	Equal(t, "comments", len(f.by(bot)), 0)
}

// actionlint checks only the inputs and outputs of an action in the workflow's own repository, and never its steps. So
// the example uses a local copy here, and the steps are made a workflow.
func TestActionlintAcceptsTheActionAndItsExample(t *testing.T) {
	Slow(t)
	Program(t, "actionlint")
	r := newRig(t)
	source := r.read(r.write("action.yml", page(t, "action.yml")))
	example := page(t, "deploy/ci/github-workflow.yml")
	Says(t, page(t, "docs/recipes/gate-a-pull-request.md"), example)
	r.write(".github/workflows/example.yml", strings.Replace(example, "orchestrator/orchestrator@main", "./", 1))

	var parsed action
	Must(t, yaml.Unmarshal([]byte(source), &parsed))
	workflow := "on:\n  workflow_call:\n    inputs:\n"
	for name := range parsed.Inputs {
		workflow += "      " + name + ": {type: string}\n"
	}
	workflow += "jobs:\n  action:\n    runs-on: ubuntu-latest\n    outputs:\n"
	for name, output := range parsed.Outputs {
		workflow += "      " + name + ": " + output.Value + "\n"
	}
	_, steps, _ := strings.Cut(source, "\n  steps:\n")
	r.write(".github/workflows/steps.yml", workflow+"    steps:\n"+steps)
	Says(t, r.shell("git init -q && actionlint -verbose"), "0 errors in 2 files")
}

// gitlabSource is a repository to clone, with the files as they are now.
const gitlabSource = `
cp -r "$REPOSITORY" source
rm -rf source/.git
git -C source init -q -b main
git -C source add -A
git -C source -c user.name=test -c user.email=test@example.com commit -qm test`

func TestTheGitLabJobKeepsOneNoteUpToDate(t *testing.T) {
	r := pullRequestRig(t)
	f := r.forge()
	f.post(150, "reviewer", "Looks good.")
	r.with("REPOSITORY=" + repository).shell(gitlabSource)
	var file map[string]struct {
		Variables   map[string]string
		Script      []string
		AfterScript []string `yaml:"after_script"`
		Artifacts   struct{ Reports struct{ JUnit string } }
	}
	Must(t, yaml.Unmarshal([]byte(page(t, "deploy/ci/gitlab-ci.yml")), &file))
	job := file["benchmark"]
	for name, value := range job.Variables {
		r.setenv(name, value)
	}
	for i, c := range []struct {
		head, status, junit string
		code                int
	}{{"good", "success", `failures="0"`, 0}, {"bad", "failed", "<failure", 1}} {
		pipeline := r.with(
			"BENCHMARK_SOURCE=file://"+r.path("source"), "BENCHMARK_NOTE_TOKEN="+personalToken, "CI_API_V4_URL="+f.url,
			"CI_MERGE_REQUEST_PROJECT_ID=3", "CI_MERGE_REQUEST_IID=7", "CI_MERGE_REQUEST_DIFF_BASE_SHA=base",
			"CI_PROJECT_DIR="+r.dir, "CI_COMMIT_SHA="+c.head,
			"CI_JOB_NAME=benchmark", "CI_JOB_URL="+f.url, fmt.Sprint("CI_PIPELINE_ID=", i))
		pipeline.startProgram("sh", "-ec", strings.Join(job.Script, "\n")).exits(c.code)
		if i > 0 {
			Says(t, f.only(t, forgeAccounts[personalToken]), "running")
		}
		pipeline.with("CI_JOB_STATUS=" + c.status).shell(strings.Join(job.AfterScript, "\n"))
		summary := r.read("benchmark-results/summary.md")
		AtLeast(t, "the summary's length", len(summary), 1)
		Says(t, f.only(t, forgeAccounts[personalToken]), summary, "at "+c.head)
		Says(t, r.read(job.Artifacts.Reports.JUnit), c.junit)
	}
	const escape = `import gitlab; print(gitlab.without_quick_actions("a/b\n/merge"))`
	escaped := r.shell("cd source/deploy/ci; python3 -c '" + escape + "'")
	Equal(t, "a line that GitLab would obey", escaped, "a/b\n\\/merge\n")
}
