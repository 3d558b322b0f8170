package e2e

import (
	"fmt"
	"os"
	"testing"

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

func TestTheExamplesOfTwoHostsGiveEachRankItsLeader(t *testing.T) {
	Slow(t)
	t.Parallel()
	for name, program := range map[string]string{"vllm-two-hosts": "vllm", "sglang-two-hosts": "python3"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.write("bin/"+program, `#!/bin/sh
echo "$@"
case "$*" in *"--node-rank 1"*) exec sleep 600;; esac
while [ "$1" != --host ]; do shift; done
exec orchestrator sim --seed 1 --token-gap 0s "$1" "$2" "$3" "$4"`)
			r.putOnPath(r.path("bin"))
			f := r.fleet()
			f.joinHosts(3)
			d := f.submit(0, append(f.example(name, "per_host=0"), "--smoke")...)
			Omits(t, d.Warnings, "${")
			leader := found(`--host (\S+)`, f.ok("logs", d.ID, "1-a/model/0"))[0]
			follower := f.ok("logs", d.ID, "1-a/model/0.1")
			Says(t, follower, "--nnodes 2 --node-rank 1")
			Equal(t, "the leader that rank 1 joins", found(`-addr ([\d.]+)`, follower)[0], leader)
		})
	}
}
