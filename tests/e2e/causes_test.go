package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// The plan shows only that each arm has a wrapper, which is given two ports and the replica's number.
const wrappedPlan = `
vars: {release: old}
arms: [{name: old}, {name: new, vars: {release: new}}]
server: %s
canary: false
blocks: {min: 3, max: 8}
lanes: [{name: l, warmup: 1, %s}]
gates: [{max_regression: 5%%}]`

const (
	wrappedServer  = `{command: "${release}/serve ${port} ${port.inner}"}`
	wrappedWorkers = `{roles: {worker: {replicas: 4, serves: true, command: "${release}/serve ${port} 0 ${replica}"}}}`

	prefillLane = "workload: {use: synthetic, with: {prompt_tokens: 256, output_tokens: 2}}, requests: 3, " +
		"primary_metric: ttft"
	decodeLane = "workload: {use: synthetic, with: {prompt_tokens: 32, output_tokens: 16}}, requests: 2, " +
		"primary_metric: tpot"
)

// hiddenCause is a change from one release of a wrapper to the next.
type hiddenCause struct {
	// old and new end the wrappers, in which $llama is a command for the port $1.
	old, new string
	// prepare adds files to the folders old and new.
	prepare      func(*rig)
	server, lane string
	// named holds what the line under the headline must say.
	named []string
}

var hiddenCauses = map[string]hiddenCause{
	"a batch limit": {
		old: "exec $llama -np 4", new: "exec $llama -np 1",
		lane: "workload: {use: synthetic, with: {prompt_tokens: 16, output_tokens: 96}}, concurrency: 4, " +
			"requests: 4, primary_metric: ttft",
		named: []string{"ms: queue or outside the engine +", "4 → 1"},
	},
	"prefix caching off": {
		old: "exec $llama", new: "exec $llama --no-cache-prompt",
		lane: "workload: {use: synthetic, with: {prompt_tokens: 1000, shared_prefix_tokens: 920, output_tokens: 2}}, " +
			"cache: warm, requests: 2, primary_metric: ttft",
		named: []string{"ms: prefill +", "cache hits", "→ 0%", "--no-cache-prompt"},
	},
	"an environment variable": {
		old: "exec $llama", new: "export LLAMA_ARG_UBATCH=1; $llama",
		lane: prefillLane, named: []string{"ms: prefill +", "LLAMA_ARG_UBATCH"},
	},
	"a changed default": {
		old:     "exec $llama --chat-template-file default.jinja",
		prepare: writeDefaultTemplates, lane: prefillLane,
		named: []string{"ms: prefill +", "prompt tokens", "chat_template"},
	},
	"another version of a package": {
		old:     `$llama --port "$2" & exec venv/bin/python ../gateway.py "$1" "$2"`,
		prepare: installScreening, lane: prefillLane,
		named: []string{"ms: queue or outside the engine +", "screening 1.4.0 → 2.0.1"},
	},
	"another version of a library": {
		old:     "LD_PRELOAD=./libaudit.so.1 exec $llama",
		prepare: buildAudit, lane: prefillLane,
		named: []string{"ms: queue or outside the engine +", "libaudit", "1.2", "1.3"},
	},
	"a larger model": {
		old: "exec $llama", new: "exec $llama -m $PWD/../large.gguf",
		prepare: func(r *rig) {
			r.startProgram(built(r.T, "tinygguf"), "-dim", "384", "-layers", "6", "-o", "large.gguf").exits(0)
		},
		lane: decodeLane, named: []string{"decode +", "large.gguf"},
	},
	"a smaller chunk of the prompt": {
		old: "exec env sh -c \"$llama --batch-size 512\"", new: "exec env sh -c \"$llama --batch-size 2\"",
		lane: prefillLane, named: []string{"ms: prefill +", "batch_size 512 → 2"},
	},
	"more threads than the work can use": {
		old: "exec $llama", new: "threads=16; exec $llama --threads $threads",
		lane: decodeLane, named: []string{"ms per request: decode +", "threads 1 → 16"},
	},
	// Nothing in what runs differs, as with a throttled card.
	"one slow worker of four": {
		old:     `[ "$3" = 2 ] && export DELAY_FILE=delay; LD_PRELOAD=../libaudit.so exec $llama`,
		prepare: slowOneWorker, server: wrappedWorkers,
		lane: "workload: {use: synthetic, with: {prompt_tokens: 64, output_tokens: 8}}, requests: 12, " +
			"primary_metric: e2e",
		named: []string{"worker/2 takes", "times as long as its peers"},
	},
}

func writeDefaultTemplates(r *rig) {
	const messages = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant: "
	r.write("old/default.jinja", messages)
	r.write("new/default.jinja", strings.Repeat("Be brief, and be kind. ", 150)+messages)
}

func installScreening(r *rig) {
	r.write("gateway.py", r.testdata("causes/gateway.py"))
	for release, installed := range map[string]struct{ version, seconds string }{
		"old": {"1.4.0", "0"}, "new": {"2.0.1", "0.1"},
	} {
		r.startProgram(Program(r, "python3"), "-m", "venv", "--without-pip", release+"/venv").exits(0)
		folders, err := filepath.Glob(r.path(release + "/venv/lib/*/site-packages"))
		Must(r, err)
		folder, err := filepath.Rel(r.dir, folders[0])
		Must(r, err)
		r.write(folder+"/screening.py",
			"import time\ndef screen(data):\n    time.sleep("+installed.seconds+" * (b'messages' in data))\n")
		r.write(folder+"/screening-"+installed.version+".dist-info/METADATA",
			"Metadata-Version: 2.1\nName: screening\nVersion: "+installed.version+"\n")
	}
}

func (r *rig) testdata(name string) string {
	content, err := os.ReadFile(filepath.Join("testdata", name))
	Must(r, err)
	return string(content)
}

func (r *rig) compileAudit(library, delayUs string) {
	r.write("audit.c", r.testdata("causes/audit.c"))
	r.startProgram(Program(r, "gcc"), "-shared", "-fPIC", "-DDELAY_US="+delayUs, "-o", library, "audit.c").exits(0)
}

func buildAudit(r *rig) {
	for library, delayUs := range map[string]string{"old/libaudit.so.1.2": "0", "new/libaudit.so.1.3": "100000"} {
		r.compileAudit(library, delayUs)
		Must(r, os.Symlink(filepath.Base(library), r.path(filepath.Dir(library)+"/libaudit.so.1")))
	}
}

func slowOneWorker(r *rig) {
	r.compileAudit("libaudit.so", `(getenv("DELAY_FILE") && !access("delay", F_OK) ? 200000 : 0)`)
	r.write("new/delay", "")
}

func TestCausesHiddenInWrappersAreNamedUnderTheHeadline(t *testing.T) {
	Slow(t)
	for name, c := range hiddenCauses {
		t.Run(name, func(t *testing.T) {
			r := newSerialRig(t)
			llama := fmt.Sprintf("%s -m %s --host 127.0.0.1 --port $1 --offline --metrics --alias m -c 8192 -t 1",
				Program(r, "llama-server"), r.model())
			for release, end := range map[string]string{"old": c.old, "new": cmp.Or(c.new, c.old)} {
				script := fmt.Sprintf("#!/bin/sh\ncd %s\nllama=\"%s\"\n%s\n", r.path(release), llama, end)
				r.write(release+"/serve", script)
			}
			if c.prepare != nil {
				c.prepare(r)
			}
			r.submit(1, r.plan(wrappedPlan, cmp.Or(c.server, wrappedServer), c.lane))
			line := r.causeLine("report")
			t.Log(line)
			Says(t, line, c.named...)
		})
	}
}

// causeLine returns the paragraph under a report's headline.
func (r *rig) causeLine(args ...string) string {
	r.Helper()
	_, rest, _ := strings.Cut(r.ok(args...), "\nCause\n")
	cause, _, _ := strings.Cut(rest, "\n\n")
	return strings.ReplaceAll(cause, "\n", " ")
}
