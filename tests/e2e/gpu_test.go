package e2e

import (
	"os"
	"regexp"
	"syscall"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestGPUFiguresAndProvenance(t *testing.T) {
	r := newRig(t)
	r.withGPUs()
	r.setenv("CUDA_VISIBLE_DEVICES", "1")
	r.write("clocks_throttle_reasons.active", "0x0000000000000044")
	uuid := regexp.MustCompile(`GPU-\w+-1`).FindString(r.shell("nvidia-smi --query-gpu=uuid"))
	r.write("apps", uuid+", 4242, 512, /usr/bin/trainer")
	d := r.submit(0, r.plan(`
arms:
  - name: a
    command: [sh, -c, 'echo "sees $CUDA_VISIBLE_DEVICES of ${gpus}"; exec %s']
    metadata: {commit: abc}
placement: {gpus: 1, labels: {gpu_model: H100}}
lanes: [%s]`, sim, tiny))
	Says(t, r.ok("logs"), "sees 1 of 1")
	Says(t, d.Warnings,
		"throttled while measuring (sw_power_cap, hw_thermal_slowdown)",
		"a foreign process was on GPU 1: /usr/bin/trainer")

	launch := d.Provenance.Incarnations[0]
	Equal(t, "GPU", launch.Host.Gpus[0].Model, "NVIDIA H100 80GB HBM3")
	Equal(t, "driver", launch.Host.Gpus[0].Driver, "570.86.15")
	Equal(t, "metadata", launch.Metadata["commit"], "abc")

	incarnation := d.Lanes["tiny"].Incarnations[0]
	phase := incarnation.Phases[0]
	gpu := phase.GPUs[0]
	Equal(t, "clock", gpu.MeanSMClock, 1980)
	Equal(t, "temperature", gpu.MaxTemperature, 61)
	Equal(t, "power", gpu.MeanPower, 300)
	Equal(t, "the memory clock, which the driver lacks, is known", gpu.MeanMemoryClock.Known(), false)
	Equal(t, "utilization, which the driver lacks, is known", gpu.MeanUtilization.Known(), false)
}

func TestEnergyIsGivenOnlyForALongPhase(t *testing.T) {
	Slow(t)
	r := newRig(t)
	r.withGPUs()
	d := r.submit(0, r.plan(`
arms: [{name: a, gpus: 2, command: '%s'}]
lanes:
  - {name: short, %[2]s, requests: 1}
  - {name: long, %[2]s, duration: 4s, rate: 10}`, sim, shortCases))
	Equal(t, "known in a short phase", d.Lanes["short"].Incarnations[0].Metrics["joules_per_token"].Mean.Known(), false)
	launch := d.Lanes["long"].Incarnations[0]
	phase := launch.Phases[len(launch.Phases)-1]
	tokens := 4 * float64(phase.Completed)
	Near(t, "joules_per_token", launch.Metrics["joules_per_token"].Mean, 2*300*float64(phase.Seconds)/tokens, 1e-6)
}

func TestPowerLimitExampleSetsAndRestoresTheLimit(t *testing.T) {
	Slow(t)
	r := newRig(t)
	r.withGPUs()
	d := r.submit(0, r.ungatedExample("power-limit", simAsServer("--token-gap 0s"), "duration=20ms", "blocks=2")...)
	limits := map[string]float64{"A": 700, "B": 450}
	agents := map[string]bool{}
	for _, launch := range d.Lanes["busy"].Incarnations {
		agents[launch.Agent] = true
		Near(t, "power of "+launch.Incarnation, launch.Phases[1].GPUs[0].MeanPower, limits[launch.Arm], 0)
	}
	Equal(t, "local agents that ran a block", len(agents), 2)
	Equal(t, "the limit of GPU 0 afterwards", r.read("power.draw.0"), "700")
	Equal(t, "the limit of GPU 1 afterwards", r.read("power.draw.1"), "700")
}

func TestOneAgentProcessForEachGPU(t *testing.T) {
	f := newRig(t).fleet()
	f.withGPUs()
	f.startAgent("node")
	f.awaitAgent("node-gpu0", "idle")
	f.awaitAgent("node-gpu1", "idle")
	Equal(t, "agent processes", len(f.running("--group")), 2)
	f.startAgent("rival", "--gpus", "1")
	Says(t, f.agents["rival"].exits(5).all(), "GPU 1: another agent on this host owns it")
	f.agents["node"].signal(syscall.SIGTERM)
	f.agents["node"].exits(0)

	f.startAgent("node")
	f.awaitAgent("node-gpu1", "idle")
	f.agents["node"].kill()
	Await(t, "the agents of a killed command exit", func() bool { return len(f.running("--group")) == 0 })
}

func TestAnAgentWhoseGPUStaysFullLeavesService(t *testing.T) {
	Slow(t)
	f := newRig(t).fleet()
	f.withGPUs()
	f.startAgent("leaky", "--gpus", "0", "--release-timeout", "300ms")
	id := f.detach(f.plan(`
arms: [{name: a}, {name: b}]
server:
  command: [sh, -c, '[ -e $ACTOR_DIR/fixed ] || echo 70000 > $ACTOR_DIR/memory.used; exec %s']
blocks: 1
lanes: [%s]`, sim, tiny))
	f.awaitAgent("leaky", "out of service")
	f.awaitStatus(id, "out of service")
	Says(t, f.ok("agents", "--json"), "GPU 0 still holds 69999 MiB")

	f.write("fixed", "")
	Must(t, os.Remove(f.path("memory.used")))
	f.ok("agents", "restore", "leaky")
	Equal(t, "lost attempts", f.document(0, "watch", id).Blocks.LostAttempts, 1)
}

func TestAMIGSliceIsNamedAndHasNoEnergy(t *testing.T) {
	r := newRig(t)
	r.withGPUs()
	r.write("mig.mode.current.0", "Enabled")
	slice := "MIG" + regexp.MustCompile(`-\w+-0`).FindString(r.shell("nvidia-smi --query-gpu=uuid"))
	r.write("slices", "MIG 3g.40gb Device 0: (UUID: MIG-other)\n  MIG 1g.10gb Device 1: (UUID: "+slice+")")
	r.setenv("CUDA_VISIBLE_DEVICES", slice)
	d := r.submit(0, r.plan(`
arms: [{name: a, command: [sh, -c, 'echo "sees $CUDA_VISIBLE_DEVICES of ${gpus}"; exec %s']}]
lanes: [%s]`, sim, tiny))
	Says(t, r.ok("logs"), "sees "+slice+" of 0")
	Says(t, r.ok("report", "--verbose"), "NVIDIA H100 80GB HBM3 MIG 1g.10gb is a slice of a card")
	Equal(t, "a slice", d.Provenance.Incarnations[0].Host.Gpus[0].Slice, true)
	gpu := d.Lanes["tiny"].Incarnations[0].Phases[0].GPUs[0]
	Equal(t, "clock", gpu.MeanSMClock, 1980)
	Equal(t, "the card's power or memory is given", gpu.MeanPower.Known() || gpu.MaxMemory.Known(), false)
}

func TestAnAMDGPUIsFoundPinnedReadAndReleased(t *testing.T) {
	f := newRig(t).fleet()
	f.withSMI("amd-smi")
	f.setenv("ROCR_VISIBLE_DEVICES", "0,1")
	f.startAgent("amd", "--gpus", "1", "--release-timeout", "300ms")
	id := f.detach(f.plan(`
arms: [{name: a}]
server:
  command:
    - sh
    - -c
    - 'echo "sees $ROCR_VISIBLE_DEVICES of ${gpus}"; echo 70283 > $ACTOR_DIR/used_vram; exec %s'
placement: {gpus: 1, labels: {gpu_model: MI300X}}
lanes: [%s]`, sim, tiny))
	d := f.document(0, "watch", id)
	Says(t, f.ok("logs", id), "sees 0 of 1")
	Says(t, d.Warnings, "GPU 1 still holds 70000 MiB")
	f.awaitAgent("amd", "out of service")

	card := d.Provenance.Incarnations[0].Host.Gpus[0]
	Equal(t, "GPU", card.Vendor+", "+card.Model+", "+card.Driver, "amd, AMD Instinct MI300X, 6.14.14")
	gpu := d.Lanes["tiny"].Incarnations[0].Phases[0].GPUs[0]
	Equal(t, "clock", gpu.MeanSMClock, 2100)
	Equal(t, "temperature", gpu.MaxTemperature, 71)
	Equal(t, "power", gpu.MeanPower, 601)
	Equal(t, "memory", gpu.MaxMemory, 70283)
	Equal(t, "utilization, which the driver lacks, is known", gpu.MeanUtilization.Known(), false)
}
