package e2e

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

const profiledEngine = "actor profiled --port ${port}"

// kernels runs explain, and returns its comparison of traces.
func (r *rig) kernels(args ...string) []document.Kernel {
	r.Helper()
	var d document.Diagnosis
	Must(r, json.Unmarshal([]byte(r.ok(slices.Concat([]string{"explain", "--json"}, args)...)), &d))
	return d.Kernels
}

// weightiest is the operation whose change adds up to the most.
func weightiest(t testing.TB, rows []document.Kernel) document.Kernel {
	t.Helper()
	at := slices.IndexFunc(rows, func(k document.Kernel) bool { return k.Name != "" })
	if at < 0 {
		t.Fatalf("no operation among %v", rows)
	}
	return rows[at]
}

func (r *rig) experiments() int { return strings.Count(r.ok("list", "--json"), `"id"`) }

func TestAProfileNamesTheSlowedOperationAndLeavesTheVerdict(t *testing.T) {
	Slow(t)
	r := newRig(t)
	r.write("new.sh", "#!/bin/sh\nexec actor profiled --attention 5000 \"$@\"\n")
	d := r.submit(0, r.plan(`
name: nightly
files: [new.sh]
arms:
  - {name: old, command: "%[1]s"}
  - {name: same, command: "%[1]s"}
  - {name: new, command: "./new.sh --port ${port}"}
blocks: 1
canary: false
lanes:
  - {name: prompts, %[2]s, requests: 2}
  - {name: chat, workload: {use: synthetic, with: {prompt_tokens: 32, output_tokens: 4}}, requests: 2}`,
		profiledEngine, oneToken), "--lane", "chat")
	before := r.ok("report", "--format", "json")
	// The profile is of the script that was measured.
	r.write("new.sh", "#!/bin/sh\nexec actor profiled \"$@\"\n")

	run := r.start("explain", "--profile", "--launches", "2", "--steps", "7", "--arm", "new").exits(0)
	Says(t, run.all(), "profile of new against old in lane chat: 4 launches, each tracing up to 7 steps",
		"paged_attention (attention) +4.00 ms")
	Equal(t, "the latest report", r.ok("report", "--format", "json"), before)

	found := weightiest(t, r.kernels())
	Equal(t, "operation", found.Name, "paged_attention")
	Equal(t, "candidate", found.Candidate, "C")
	Equal(t, "pairs", found.Pairs, 2)
	Near(t, "change", found.Change, 0.004, 1e-9)
	Says(t, r.ok("logs", found.Experiment), `start_profile {"max_iterations":7}`)
	Says(t, r.ok("explain", d.ID, "--format", "html"), "paged_attention", found.Experiment)
	Says(t, r.ok("explain", d.ID), "export "+found.Experiment+" --format artifacts --out traces --data")
	Says(t, r.fails(2, "explain", found.Experiment, "--profile"), "is itself a profile")

	r.ok("export", found.Experiment, "--format", "bundle", "--out", "profile.zip")
	r.ok("export", found.Experiment, "--format", "artifacts", "--out", "traces")
	traces, err := filepath.Glob(r.path("traces/*/1-1/*-?"))
	Must(t, err)
	Equal(t, "launches with traces", len(traces), 4)
	for _, folder := range traces {
		arm := r.path(folder[len(folder)-1:])
		Must(t, os.MkdirAll(arm, 0o755))
		Must(t, os.Rename(folder, filepath.Join(arm, filepath.Base(folder))))
	}
	Equal(t, "pairs among folders", weightiest(t, r.kernels("--traces", "a", "b")).Pairs, 2)
	Says(t, r.ok("explain", "profile.zip"), "paged_attention (attention) +4.00 ms")
}

func TestAProfileIsRefusedWhereNoStoredScriptCanStandIn(t *testing.T) {
	Slow(t)
	r := newRig(t)
	script := r.path(r.write("serve", "#!/bin/sh\nexec actor profiled \"$@\"\n"))
	r.submit(0, r.plan(`
files: [%[1]s]
arms: [{name: a}, {name: b}]
server: {command: '%[1]s --port ${port}'}
lanes: [%s]`, script, tiny), "--smoke")
	r.write("serve", "#!/bin/sh\nexec actor profiled --attention 5000 \"$@\"\n")
	Says(t, r.fails(2, "explain", "--profile"), script, "has changed or gone since")
	Equal(t, "experiments", r.experiments(), 1)
}

func TestAProfileOfAnEditedWrapperNamesNoCause(t *testing.T) {
	Slow(t)
	r := newRig(t)
	r.write("bin/new-engine", "#!/bin/sh\nexec actor profiled --attention 5000 \"$@\"\n")
	r.putOnPath(r.path("bin"))
	d := r.submit(0, r.plan(`
arms: [{name: old, command: "%s"}, {name: new, command: "new-engine --port ${port}"}]
blocks: 1
canary: false
lanes: [%s]`, profiledEngine, tiny))
	r.write("bin/new-engine", "#!/bin/sh\nexec actor profiled --attention 9000 \"$@\"\n")

	refusal := r.fails(5, "explain", "--profile", "--launches", "2")
	Says(t, refusal, "argument --attention was unset → 5000, and is now unset → 9000")
	Equal(t, "rows", len(r.kernels(d.ID)), 0)
	Says(t, r.ok("explain", d.ID), "is left out")
	profile := found(`orchestrator explain (\w+)`, refusal)[0]
	Near(t, "the profile's own change", weightiest(t, r.kernels(profile)).Change, 0.008, 1e-9)
}

func TestAnEngineWithoutAProfilerLaunchesNothing(t *testing.T) {
	r := newRig(t)
	r.submit(0, r.plan("arms: [{name: a}, {name: b}]\nserver: {url: %q}\nlanes: [%s]", r.simulator(), tiny), "--smoke")
	Says(t, r.fails(2, "explain", "--profile"), "the simulator has no profiler")
	Says(t, r.fails(2, "explain", "--steps", "5"), "only with --profile")
	Equal(t, "experiments", r.experiments(), 1)
	Says(t, r.ok("explain"), "smoke run")
}

func TestAProfileThatGivesNoTraceSaysWhy(t *testing.T) {
	Slow(t)
	t.Parallel()
	for script, cause := range map[string]string{
		`exec actor profiled "$1" "$2"`:                                   `its wrapper with "$@"`,
		`exec actor profiled --cut "$@"`:                                  "the trace is cut short",
		`exec actor profiled "$@" --profiler-config.torch_profiler_dir .`: "needs --trace-dir",
		`exec env -u SGLANG_ADMIN_API_KEY actor profiled --as sglang $@`:  "its profiler needs an admin key",
	} {
		t.Run(cause, func(t *testing.T) {
			r := newRig(t)
			r.write("serve", "#!/bin/sh\n"+script)
			r.submit(0, r.plan(`arms: [{name: a}, {name: b}]
server: {command: "./serve --port ${port}"}
lanes: [%s]`, tiny), "--smoke")
			before := r.ok("report")
			Says(t, r.fails(5, "explain", "--profile", "--launches", "1"), cause)
			Equal(t, "the report", r.ok("report"), before)
			Equal(t, "rows", len(r.kernels()), 0)
		})
	}
}

func TestAFleetProfilesTheWorkersBehindARouter(t *testing.T) {
	Slow(t)
	r := newRig(t)
	r.write("serve", "#!/bin/sh\nexec actor profiled --as sglang \"$@\"")
	f := r.fleet()
	f.joinHosts(1)
	f.submit(0, f.plan(`
files: [serve]
vars: {attention: 1000}
arms: [{name: a}, {name: b, vars: {attention: 3000}}]
server:
  roles:
    router: {serves: true, after: [worker], command: "actor route --listen ${host}:${port} ${each worker {url}}"}
    worker:
      replicas: 2
      engine: sglang
      command: ./serve --host ${host} --port ${port} --attention ${attention}
lanes: [%s]`, tiny), "--smoke")
	// What the controller stored must do.
	Must(t, os.Remove(r.path("serve")))
	row := weightiest(t, f.kernels("--profile", "--launches", "1"))
	Near(t, "change", row.Change, 0.002, 1e-9)
	Equal(t, "steps of both replicas", row.Steps, 6)
	Equal(t, "it has an interval", row.Low.Known(), false)

	f.ok("export", row.Experiment, "--format", "bundle", "--out", "profile.zip")
	archive, err := zip.OpenReader(r.path("profile.zip"))
	Must(t, err)
	defer archive.Close()
	shown := f.ok("logs", row.Experiment)
	for _, name := range []string{"plan.yaml", "schedule.json", "experiment.json"} {
		content, err := fs.ReadFile(archive, name)
		Must(t, err)
		shown += string(content)
	}
	Says(t, shown, "key: ${secret:PROFILER_KEY}")
	Equal(t, "keys in plain text", fmt.Sprint(found(`(?:key|KEY)"?: +"?([A-Z2-7]{26})`, shown)), "[]")
}

func TestTracesAmongArtifactsAreComparedAndACutOneIsNamed(t *testing.T) {
	Slow(t)
	r := newRig(t)
	const trace = `{"traceEvents":[{"ph":"X","cat":"cpu_op","name":"aten::mm","pid":1,"tid":1,"ts":0,"dur":%d}]}`
	r.write("a.in", fmt.Sprintf(trace, 1000))
	r.write("b.in", fmt.Sprintf(trace, 3000))
	r.write("c.in", trace[:40])
	d := r.submit(0, r.plan(`
vars: {from: a}
arms: [{name: a}, {name: b, vars: {from: b}}, {name: c, vars: {from: c}}]
server:
  url: %q
  after_phase: [sh, -c, 'cp ${from}.in ${launch_id}.json; echo {} > ${launch_id}-other.json']
  artifacts: '*.json'
blocks: 1
canary: false
lanes: [%s]`, r.simulator(), tiny))
	explained := r.ok("explain", d.ID)
	Says(t, explained, "aten::mm (matmul) +2.00 ms", "the trace is cut short", "traces of c: no pair")
	Omits(t, explained, "other.json")
	Says(t, r.fails(2, "explain", "--traces", "a.in", "c.in"), "c.in was left out: the trace is cut short")
	Says(t, r.fails(2, "explain", "--traces", "a.in", "plan.yaml"), "not a trace of PyTorch's profiler")
}
