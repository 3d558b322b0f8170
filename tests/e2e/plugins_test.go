package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

const pluginPlan = "arms: [{name: a}, {name: b}]\nserver: {command: '" + sim + "'}\nblocks: 1\nlanes: [{name: l, requests: 3, workload: {plugin: %s}}]\n"

func TestGoExampleRunsAToolLoop(t *testing.T) {
	r := newRig(t)
	part, result := regexp.MustCompile(`P-\d+`), regexp.MustCompile(`"content":"(\d{3})"`)
	agent := &mock{answer: func(w http.ResponseWriter, body string) bool {
		delta := fmt.Sprintf(`"tool_calls": [{"index": 0, "id": "c", "function": {"name": "stock", "arguments": "{\"part\": \"%s\"}"}}]`, part.FindString(body))
		if found := result.FindStringSubmatch(body); found != nil {
			delta = `"content": "There are ` + found[1] + `"`
		}
		fmt.Fprintf(w, "data: {\"choices\": [{\"delta\": {%s}, \"finish_reason\": \"stop\"}], %s}\n\n", delta, usage)
		return true
	}}
	d := r.submit(0, r.plan(`arms: [{name: a, url: %q}]
blocks: 2
lanes: [{name: l, requests: 3, concurrency: 2, workload: {plugin: %s}}]
gates: [{metric: score.directness, min: 0.9}]`, agent.serve(t), built(t, "toolloop")))
	arm := d.Lanes["l"].Arms["A"]
	Equal(t, "requests, conversations and right answers", [3]int{arm.Requests.Completed, arm.Metrics["session_e2e"].Count, *arm.Metrics["pass_rate"].Passed}, [3]int{12, 6, 6})
}

func TestPythonExampleTravelsToAnAgent(t *testing.T) {
	f := newRig(t).fleet()
	Must(t, os.CopyFS(f.path("mine"), os.DirFS(filepath.Join(repository, "plugins/examples/python"))))
	plan := f.plan(pluginPlan, "["+python(t)+", mine/sums.py], with: {digits: 2, max_tokens: 2}")
	Says(t, f.ok("workloads", plan), "sums: Additions", "digits 3", "user: What is")
	id := f.detach(plan)
	Must(t, os.RemoveAll(f.path("mine")))
	f.startAgent("one")
	d := f.start("watch", id, "--json").exits(0).document()
	Equal(t, "turns, since every first answer is wrong", d.Lanes["l"].Arms["B"].Requests.Completed, 12)
	Equal(t, "scores", d.Lanes["l"].Arms["B"].Metrics["score.credit"].Count, 12)
	Says(t, fmt.Sprint(d.Provenance.Files), "mine/sums.py", "mine/orchestrator_workload.py")
}

func TestPythonPluginsUseTheTokenizerAndReportTheirFaults(t *testing.T) {
	r := newRig(t)
	Must(t, os.CopyFS(r.dir, os.DirFS(filepath.Join(repository, "plugins/examples/python"))))
	r.write("mine.py", `
from orchestrator_workload import *
class Mine(Workload):
    settings = {"words": Setting(5)}
    def cases(self, settings, draw):
        print("chatter")
        for i in range(draw.count):
            text = draw.detokenize(draw.tokenize("a b c d e f g h")[: 10 // settings["words"]])
            yield pb.Case(id=str(i), request=pb.Request(prompt=text, max_tokens=draw.count_tokens(pb.Request(prompt=text))))
serve(Mine())`)
	command := "[" + python(t) + ", mine.py]"
	r.submit(0, r.plan(pluginPlan, command))
	Equal(t, "an answer as long as its prompt", *r.rows()[0].CompletionTokens, *r.rows()[0].PromptTokens)
	Says(t, r.submit(4, r.plan(pluginPlan, command+", with: {words: 0}")).Reasons, "ZeroDivisionError", "mine.py\", line 8")
	Says(t, r.fails(2, "workloads", r.plan(pluginPlan, command+", with: {words: few, word: 1}")), "words: expected integer", `did you mean "words"`)
}

func TestAPluginBuildsInAModuleOfItsOwn(t *testing.T) {
	r := newRig(t)
	manual, err := os.ReadFile(filepath.Join(repository, "docs/plugins.md"))
	Must(t, err)
	r.write("mine/main.go", regexp.MustCompile("(?s)```go\n(package main.*?)```").FindStringSubmatch(string(manual))[1])
	// With the product's own requirements, the build needs no network.
	for _, name := range []string{"go.mod", "go.sum"} {
		content, err := os.ReadFile(filepath.Join(repository, name))
		Must(t, err)
		r.write("mine/"+name, string(content))
	}
	const module = "github.com/orchestrator/orchestrator"
	Must(t, goTool(r.path("mine"), nil, "mod", "edit", "-module", "example.com/mine", "-require", module+"@v0.0.0", "-replace", module+"="+repository))
	Must(t, goTool(r.path("mine"), nil, "build", "-o", "../my-workload"))
	d := r.submit(0, r.plan(pluginPlan, "./my-workload"))
	Equal(t, "checked answers", d.Lanes["l"].Arms["A"].Metrics["pass_rate"].Count, 6)
}

func TestPluginsSendTokenIDsAndOtherPaths(t *testing.T) {
	r := newRig(t)
	d := r.submit(0, r.plan(`arms: [{name: a, command: '%s'}]
lanes:
  - {name: embeddings, requests: 2, workload: {plugin: [actor, embeddings]}}
  - {name: ids, requests: 2, cache: as_is, workload: {plugin: [actor, token-ids]}}
  - {name: slow, requests: 4, rate: 100, workload: {plugin: [actor, slow-check]}}`, sim))
	embeddings := d.Lanes["embeddings"].Arms["A"].Metrics
	Equal(t, "embeddings with e2e, with ttft, and checked", [3]int{embeddings["e2e"].Count, embeddings["ttft"].Count, *embeddings["pass_rate"].Passed}, [3]int{2, 0, 2})
	Equal(t, "prompt tokens", d.Lanes["ids"].Arms["A"].Metrics["prompt_tokens"].Max, 3)
	Equal(t, "checks of a second each are outside the timing", d.Lanes["slow"].Arms["A"].Metrics["e2e"].Min < 1, true)
}

func TestABadPluginFailsItsExperimentAndNotItsAgent(t *testing.T) {
	f := newRig(t).fleet()
	f.join("one")
	for habit, cause := range map[string]string{
		"crash": "out of ideas", "crash-in-check": "status 3", "hang": "no answer for 5s", "mute": "handshake", "noise": "Loading model...",
		"other-version": "version", "random-ids": "gave the arms different cases", "random-openings": "the opening of case",
	} {
		Says(t, f.submit(4, f.plan(pluginPlan, "[actor, "+habit+"], timeout: 5s")).Reasons, cause, "last words of "+habit)
		Equal(t, habit+" left processes", len(f.running("actor"))+len(f.running("sleep")), 0)
	}
	f.submit(0, f.plan(pluginPlan, "[actor, good]"))
}

func TestAPluginForAnotherArchitectureIsExplained(t *testing.T) {
	r := newRig(t)
	binary, err := os.ReadFile(built(t, "tinygguf"))
	Must(t, err)
	// The machine field of an ELF header.
	binary[18] = map[string]byte{"amd64": 183, "arm64": 62}[runtime.GOARCH]
	Says(t, r.submit(4, r.plan(pluginPlan, "./"+r.write("foreign", string(binary)))).Reasons, "it is built for linux/", "GOARCH="+runtime.GOARCH)
}

func TestWorkloadsAreListedAndPreviewed(t *testing.T) {
	r := newRig(t)
	Says(t, r.ok("workloads"), "synthetic:", "corpus:", "needle:", "dataset:", "trace:", "shared_prefix_tokens")
	r.write("cases.csv", "\uFEFFMy prompts\r\n\r\nID;Prompt\r\nq1;\"hello; \x1b[2Jworld\"\r\n")
	plan := r.plan("arms: [{name: a, command: x}]\nlanes: [{name: l, workload: {use: dataset, with: {path: cases.csv}}, concurrency: [1, 2]}]")
	preview := r.ok("workloads", plan, "l")
	Says(t, preview, "q1", `hello; \x1b[2Jworld`)
	Equal(t, "previews", strings.Count(preview, "q1"), 1)
	r.write("cases.csv", "prompt,max_tokens\nfine,1\nbad,many\n")
	Says(t, r.fails(2, "submit", plan), "cases.csv:3")
}
