package e2e

import (
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestAnArmGetsOnlyItsGPUs(t *testing.T) {
	Slow(t)
	r := newRig(t)
	r.withGPUs()
	r.write("serve", "#!/bin/sh\necho \"size $3 sees $CUDA_VISIBLE_DEVICES.\"\nexec orchestrator sim --port $1 "+
		"--token-gap 0s")
	d := r.submit(0, r.ungatedExample("tensor-parallel", `server=[`+r.path("serve")+`, "${port}"]`,
		"more=2", "fewer=1", "streams=1", "output_tokens=2", "blocks=1")...)
	seen := map[string]string{"A": "size 2 sees 0,1.", "B": "size 1 sees 0."}
	for _, launch := range d.Lanes["busy"].Incarnations {
		Says(t, r.ok("logs", d.ID, launch.Incarnation), seen[launch.Arm])
		arm := d.Arms[launch.Arm]
		phase := launch.Phases[1]
		tokens := 2 * float64(phase.Completed)
		seconds := float64(phase.Seconds)
		gpus := float64(arm.GPUs)
		Equal(t, "GPUs with figures", len(phase.GPUs), int(arm.GPUs))
		Near(t, "output_tps_per_gpu", launch.Metrics["output_tps_per_gpu"].Mean, tokens/seconds/gpus, 1e-6)
		Near(t, "cost_per_mtok", launch.Metrics["cost_per_mtok"].Mean, arm.CostPerHour*seconds/3600/tokens*1e6, 1e-6)
	}
	Says(t, r.ok("report", "--verbose"), "Cost (means)", "output throughput per GPU")
}

func TestAnArmWithMoreGPUsThanItsAgent(t *testing.T) {
	r := newRig(t)
	r.withGPUs()
	plan := r.plan("arms: [{name: wide, gpus: 4, command: '%s'}]\nlanes: [%s]", sim, tiny)
	Says(t, r.fails(5, "submit", plan), "arm wide needs 4 GPUs, and this machine has 2")

	f := r.fleet()
	f.startAgent("small", "--gpus", "0")
	f.awaitAgent("small", "idle")
	f.awaitStatus(f.detach(plan), "arm wide needs 4 GPUs on one host, and no host has more than 1 in service")
}
