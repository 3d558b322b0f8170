package e2e

import (
	"debug/elf"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// pluginPlan takes a server's URL, and a plugin's command with any further keys of its workload.
const pluginPlan = `
arms: [{name: a}, {name: b}]
server: {url: %q}
blocks: 1
lanes: [{name: l, requests: 3, workload: {plugin: %s}}]
`

var (
	partNumber = regexp.MustCompile(`P-\d+`)
	toolResult = regexp.MustCompile(`"content":"(\d{3})"`)
)

// askForStock calls the example's tool, and once it has the result, repeats it.
func askForStock(w http.ResponseWriter, body string) bool {
	const call = `"tool_calls": [{"index": 0, "id": "c", "function": {"name": "stock", "arguments": %q}}]`
	delta := fmt.Sprintf(call, `{"part": "`+partNumber.FindString(body)+`"}`)
	if result := toolResult.FindStringSubmatch(body); result != nil {
		delta = `"content": "There are ` + result[1] + `"`
	}
	sendEvents(w, `{"choices": [{"delta": {`+delta+`}, "finish_reason": "stop"}], `+usage+`}`)
	return true
}

func TestGoExampleRunsAToolLoop(t *testing.T) {
	r := newRig(t)
	server := &mock{answer: askForStock}
	d := r.submit(0, r.plan(`
arms: [{name: a, url: %q}]
blocks: 2
lanes: [{name: l, requests: 3, concurrency: 2, workload: {plugin: %s}}]
gates: [{metric: score.directness, min: 0.9}]`, server.serve(t), built(t, "toolloop")))
	arm := d.Lanes["l"].Arms["A"]
	Equal(t, "requests", arm.Requests.Completed, 12)
	Equal(t, "conversations", arm.Metrics["session_e2e"].Count, 6)
	Equal(t, "right answers", *arm.Metrics["pass_rate"].Passed, 6)
}

func (r *rig) copyPythonExample(folder string) {
	r.Helper()
	Must(r, os.CopyFS(r.path(folder), os.DirFS(filepath.Join(repository, "plugins/examples/python"))))
}

func TestPythonExampleTravelsToAnAgent(t *testing.T) {
	f := newRig(t).fleet()
	// The example imports the SDK, which is neither beside it nor installed.
	f.copyPythonExample("mine")
	f.write("mine/helper.py", "")
	// The simulator's own words have digits, among which a sum may turn up by chance.
	server := f.simulator("--answer", "no idea")
	plan := f.plan(pluginPlan, server, "["+Python(t)+", mine/sums.py], with: {digits: 2, max_tokens: 2}")
	Says(t, f.ok("workloads", plan), "sums: Additions", "digits 3", "user: What is")
	id := f.detach(plan)
	Must(t, os.RemoveAll(f.path("mine")))
	f.startAgent("one")
	d := f.document(0, "watch", id)
	Equal(t, "turns, since every first answer is wrong", d.Lanes["l"].Arms["B"].Requests.Completed, 12)
	Equal(t, "scores", d.Lanes["l"].Arms["B"].Metrics["score.credit"].Count, 12)
	Says(t, fmt.Sprint(d.Provenance.Files), "mine/sums.py", "mine/helper.py")
}

const tokenizingPlugin = `
from orchestrator_workload import *
class Mine(Workload):
    settings = {"words": Setting(5)}
    def cases(self, settings, draw):
        print("chatter")
        for i in range(draw.count):
            text = draw.detokenize(draw.tokenize("a b c d e f g h")[: 10 // settings["words"]])
            length = draw.count_tokens(pb.Request(prompt=text))
            yield pb.Case(id=str(i), request=pb.Request(prompt=text, max_tokens=length))
serve(Mine())`

func TestPythonPluginsUseTheTokenizerAndReportTheirFaults(t *testing.T) {
	r := newRig(t)
	r.copyPythonExample(".")
	r.write("mine.py", tokenizingPlugin)
	server := r.simulator()
	command := "[" + Python(t) + ", mine.py]"

	r.submit(0, r.plan(pluginPlan, server, command))
	first := r.rows()[0]
	Equal(t, "an answer as long as its prompt", *first.CompletionTokens, *first.PromptTokens)

	d := r.submit(4, r.plan(pluginPlan, server, command+", with: {words: 0}"))
	Says(t, d.Reasons, "ZeroDivisionError", `mine.py", line 8`)

	faults := r.fails(2, "workloads", r.plan(pluginPlan, server, command+", with: {words: few, word: 1}"))
	Says(t, faults, "words: expected integer", `did you mean "words"`)
}

func TestPluginsSendTokenIDsAndOtherPaths(t *testing.T) {
	r := newRig(t)
	d := r.submit(0, r.plan(`
arms: [{name: a, command: '%s'}]
lanes:
  - {name: embeddings, requests: 2, workload: {plugin: [actor, embeddings]}}
  - {name: ids, requests: 2, cache: as_is, workload: {plugin: [actor, token-ids]}}
  - {name: slow, requests: 4, rate: 100, workload: {plugin: [actor, slow-check]}}`, sim))
	embeddings := d.Lanes["embeddings"].Arms["A"].Metrics
	Equal(t, "embeddings with an e2e", embeddings["e2e"].Count, 2)
	Equal(t, "embeddings with a ttft", embeddings["ttft"].Count, 0)
	Equal(t, "embeddings that passed their check", *embeddings["pass_rate"].Passed, 2)
	Equal(t, "prompt tokens", d.Lanes["ids"].Arms["A"].Metrics["prompt_tokens"].Max, 3)
	AtMost(t, "e2e where each check takes a second", d.Lanes["slow"].Arms["A"].Metrics["e2e"].Min, 0.99)
}

func TestABadPluginFailsItsExperimentAndNotItsAgent(t *testing.T) {
	t.Parallel()
	// The plugins that stall have a fleet each, so that their timeouts pass side by side.
	for name, causes := range map[string]map[string]string{
		"in a call":        {"hang": "no answer for 4s"},
		"in the handshake": {"mute": "handshake"},
		"at once": {
			"crash":           "out of ideas",
			"crash-in-check":  "status 3",
			"noise":           "Loading model...",
			"other-version":   "version",
			"random-ids":      "gave the arms different cases",
			"random-openings": "the opening of case",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newRig(t).fleet()
			f.join("one")
			server := f.simulator()
			for habit, cause := range causes {
				d := f.submit(4, f.plan(pluginPlan, server, "[actor, "+habit+"], timeout: 4s"))
				Says(t, d.Reasons, cause, "last words of "+habit)
				Omits(t, f.running(""), "actor", "sleep")
			}
			f.submit(0, f.plan(pluginPlan, server, "[actor, good]"))
		})
	}
}

func TestAPluginForAnotherArchitectureIsExplained(t *testing.T) {
	r := newRig(t)
	binary, err := os.ReadFile(built(t, "actor"))
	Must(t, err)
	const machineOffset = 18
	foreign := map[string]elf.Machine{"amd64": elf.EM_AARCH64, "arm64": elf.EM_X86_64}
	binary[machineOffset] = byte(foreign[runtime.GOARCH])
	r.write("foreign", string(binary))
	d := r.submit(4, r.plan(pluginPlan, r.simulator(), "./foreign"))
	Says(t, d.Reasons, "it is built for linux/", "GOARCH="+runtime.GOARCH)
}

func TestWorkloadsAreListedAndPreviewed(t *testing.T) {
	r := newRig(t)
	Says(t, r.ok("workloads"), "synthetic:", "corpus:", "needle:", "dataset:", "trace:", "shared_prefix_tokens")

	r.write("cases.csv", "\uFEFFMy prompts\r\n\r\nID;Prompt\r\nq1;\"hello; \x1b[2Jworld\"\r\n")
	plan := r.plan(`
arms: [{name: a, command: x}]
lanes: [{name: l, workload: {use: dataset, with: {path: cases.csv}}, concurrency: [1, 2]}]`)
	preview := r.ok("workloads", plan, "l")
	Says(t, preview, `hello; \x1b[2Jworld`)
	Equal(t, "previews", len(found("(q1)", preview)), 1)

	r.write("cases.csv", "prompt,max_tokens\nfine,1\nbad,many\n")
	Says(t, r.fails(2, "submit", plan), "cases.csv:3")
}
