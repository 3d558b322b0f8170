package e2e

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/serving/dialect"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

var profileLaunches = flag.Bool("profile-launches", false,
	"profile vLLM and SGLang as launched arms too, which takes about 10 minutes")

const shortLane = "{name: l, workload: {use: synthetic, with: {prompt_tokens: 16, output_tokens: 3}}, requests: 1}"

// slowAttention is a sitecustomize that makes each call of vLLM's attention wait, while a file exists.
const slowAttention = `import importlib.abc, importlib.util, os, sys, time

class Finder(importlib.abc.MetaPathFinder):
    def find_spec(self, name, path, target=None):
        if name != "vllm_torch_kernels":
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        load = spec.loader.exec_module

        def load_slowed(module):
            load(module)
            attend = module._cpu_ops.cpu_attention_with_kv_cache

            def slowed(**arguments):
                if os.path.exists(%q):
                    time.sleep(%g)
                return attend(**arguments)

            module._cpu_ops.cpu_attention_with_kv_cache = slowed

        spec.loader.exec_module = load_slowed
        return spec

sys.meta_path.insert(0, Finder())
`

// The seconds that each call waits. The baseline waits too: its own work takes so little that one preemption would
// multiply it, and the interval is one of ratios.
const (
	baselineWait  = 0.005
	candidateWait = 0.040
)

// slowedByFile returns the variable that gives a vLLM slow attention whenever the rig has a file named slow.
func (r *rig) slowedByFile(wait float64) string {
	site := fmt.Sprint("site-", wait)
	r.write(site+"/sitecustomize.py", fmt.Sprintf(slowAttention, r.path("slow"), wait))
	return "PYTHONPATH=" + r.path(site)
}

// vllmProfilerFlags are those that a launched arm would get.
func (r *rig) vllmProfilerFlags() []string {
	profiler, _ := dialect.ProfilerOf("vllm")
	return append(slices.Clone(profiler.Flags), r.path("traces"))
}

func (r *rig) checkSlowAttentionIsNamed(flags ...string) {
	r.Helper()
	rows := r.kernels(append(flags, "--profile", "--steps", "2")...)
	found := weightiest(r, rows)
	r.Logf("%+v", found)
	Equal(r, "operation", found.Name, "vllm::unified_attention_with_output")
	Equal(r, "pairs", found.Pairs, 4)
	Equal(r, "its calls, one a layer", found.Calls, 30)
	AtLeast(r, "its change", found.Change, 0.8)
	AtLeast(r, "the low end of its interval", found.Low, 0)
	Says(r, r.ok("explain"), "vllm::unified_attention_with_output (attention) +")
}

func checkVLLMsSlowOperationIsNamed(r, servers *rig, baseline, slowed string) {
	servers.write("slow", "")
	r.submit(0, r.plan("arms: [{name: old, url: %q}, {name: new, url: %q}]\nlanes: [%s]", baseline, slowed, shortLane),
		"--smoke")
	Says(r, r.fails(2, "explain", "--profile"), "--trace-dir")
	r.checkSlowAttentionIsNamed("--trace-dir", servers.path("traces"))
}

func (r *rig) checkSGLangGivesTraces(flags ...string) {
	r.Helper()
	rows := r.kernels(append(flags, "--profile", "--launches", "1", "--steps", "2")...)
	for _, stage := range []string{"prefill", "decode"} {
		has := func(k document.Kernel) bool { return k.Stage == stage && k.Kind == "matmul" && k.Calls > 100 }
		Equal(r, "it has the matmuls of "+stage, slices.ContainsFunc(rows, has), true)
	}
}

const sglangAdminKey = "SGLANG_ADMIN_API_KEY=for-this-test-only"

func checkSGLangIsProfiled(r, servers *rig, url string) {
	r.env = append(r.env, sglangAdminKey)
	r.submit(0, r.plan("arms: [{name: a}, {name: b}]\nserver: {url: %q}\nlanes: [%s]", url, shortLane), "--smoke")
	r.checkSGLangGivesTraces("--trace-dir", servers.path("traces"), "--admin-secret", "SGLANG_ADMIN_API_KEY")
}

func TestLaunchedEnginesAreProfiled(t *testing.T) {
	if !*profileLaunches {
		t.Skip("-profile-launches runs it")
	}
	t.Run("vLLM", func(t *testing.T) {
		r := newSerialRig(t)
		serve := installed(t, "vllm/bin/vllm-serve")
		r.write("slow", "")
		for script, wait := range map[string]float64{"old.sh": baselineWait, "new.sh": candidateWait} {
			r.write(script, fmt.Sprintf("#!/bin/sh\n%s exec %q \"$@\"", r.slowedByFile(wait), serve))
		}
		// A whole block shows what differs between the arms, which the profile's launches must show again.
		d := r.submit(0, r.plan(`
arms:
  - {name: old, command: "./old.sh --port ${port}"}
  - {name: new, command: "./new.sh --port ${port} --max-num-seqs 2"}
blocks: 1
canary: false
lanes: [%s]`, shortLane))
		Says(t, fmt.Sprint(d.Diagnosis.Changes), "--max-num-seqs")
		r.checkSlowAttentionIsNamed()
	})
	t.Run("SGLang", func(t *testing.T) {
		r := newSerialRig(t)
		r.submit(0, r.plan(`
arms: [{name: a}, {name: b}]
server: {command: "%s --model-path %s --port ${port}"}
lanes: [%s]`, installed(t, "sglang/bin/sglang-serve"), smolFolder(t), shortLane), "--smoke")
		r.checkSGLangGivesTraces()
	})
}
