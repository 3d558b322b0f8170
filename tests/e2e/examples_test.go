package e2e

import (
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// putOnPath lets plans name the programs of a folder without a path.
func (r *rig) putOnPath(folder string) {
	r.setenv("PATH", folder+":"+binDir+":"+os.Getenv("PATH"))
}

// checkInitPlanRuns runs the plan as init wrote it, with only the model chosen.
func (r *rig) checkInitPlanRuns(engine, version string) {
	r.Helper()
	r.ok("init", engine, "--model", smolFolder(r))
	d := r.submit(0, r.write("plan.yaml", seeded(r.read("plan.yaml"))), "--smoke")
	Equal(r, "launches", len(d.Provenance.Incarnations), 2)
	for _, launch := range d.Provenance.Incarnations {
		Equal(r, "engine", launch.Engine, engine)
		Equal(r, "version", launch.EngineVersion, version)
	}
	rows := r.rows()
	AtLeast(r, "rows, one for each arm and workload", len(rows), 4)
	for _, row := range rows {
		Equal(r, "prompt tokens", *row.PromptTokens, 1024)
		Equal(r, "completion tokens", *row.CompletionTokens, 128)
	}
	for name, lane := range d.Lanes {
		for _, launch := range lane.Incarnations {
			Equal(r, "output tokens that the server counted in "+name, launch.Phases[0].Server["output_tokens"], 128)
		}
	}
}

func TestThePlanOfInitRunsOnVLLM(t *testing.T) {
	programs := installed(t, "vllm/bin")
	r := newRig(t)
	r.putOnPath(programs)
	r.checkInitPlanRuns("vllm", "0.36.0")
}

func TestThePlanOfInitRunsOnSGLang(t *testing.T) {
	serve := installed(t, "sglang/bin/sglang-serve")
	r := newRig(t)
	// sglang-serve runs the same module, with the flags that a CPU needs.
	r.write("bin/python3", fmt.Sprintf(`#!/bin/sh
[ "$1 $2" = "-m sglang.launch_server" ] && shift 2 && exec %q "$@"`, serve))
	r.putOnPath(r.path("bin"))
	r.checkInitPlanRuns("sglang", "1.0.1")
}

func TestTheProfileExampleBringsBackATraceOfVLLM(t *testing.T) {
	programs := installed(t, "vllm/bin")
	Program(t, "curl")
	r := newRig(t)
	r.putOnPath(programs)
	r.submit(0, append(r.example("profile", "model="+smolFolder(t), "output_tokens=2"),
		"--smoke", "--arm", "eager", "--out", "out")...)
	traces, err := filepath.Glob(r.path("out/artifacts/*/*/*/*rank*.pt.trace.json.gz"))
	Must(t, err)
	if len(traces) != 1 {
		t.Fatalf("the worker's traces: got %v, want one", traces)
	}
	file, err := os.Open(traces[0])
	Must(t, err)
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	Must(t, err)
	trace, err := io.ReadAll(unpacked)
	Must(t, err)
	Equal(t, "it holds the model's attention", strings.Contains(string(trace), "scaled_dot_product_attention"), true)
}

// routerExample has the real router in front of two simulators, which stand in for SGLang on the two GPUs. The one on
// the second GPU first runs a script.
func routerExample(t *testing.T, onSecondGPU string) (r *rig, args []string) {
	t.Helper()
	python := installed(t, "routers/bin/python")
	Program(t, "curl")
	r = newRig(t)
	r.withGPUs()
	r.write("python", fmt.Sprintf(`#!/bin/sh
[ "$2" = sglang.launch_server ] || exec %q "$@"
echo "a server on GPU $CUDA_VISIBLE_DEVICES"
if [ "$CUDA_VISIBLE_DEVICES" = 1 ]; then %s; fi
while [ "$1" != --port ]; do shift; done
exec orchestrator sim --seed 1 --port "$2" --prefix-cache --ttft 1ms --token-gap 0s`, python, onSecondGPU))
	args = r.ungatedExample("router", "python="+r.path("python"), "model=sim", "blocks=1", "requests=8")
	// The simulator's counters have vLLM's names.
	r.write(args[0], strings.Replace(r.read(args[0]), "engine: sglang", "engine: vllm", 1))
	return r, args
}

func TestTheRouterExampleRunsOnTheRealRouter(t *testing.T) {
	r, args := routerExample(t, "sleep 1")
	d := r.submit(0, args...)
	Says(t, r.ok("logs"), "a server on GPU 0", "a server on GPU 1")
	for arm, results := range d.Lanes["shared"].Arms {
		Equal(t, "requests of "+arm, results.Requests, document.Counts{Expected: 16, Attempted: 16, Completed: 16})
	}
	for _, launch := range d.Lanes["shared"].Incarnations {
		Equal(t, "requests that the two servers counted", launch.Phases[0].Server["requests"], 8)
	}
}

func TestTheRouterExampleEndsWithEitherServer(t *testing.T) {
	r, args := routerExample(t, "echo out of memory; exit 7")
	Says(t, r.fails(4, append([]string{"submit"}, args...)...), "out of memory")
}
