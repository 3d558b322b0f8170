package e2e

import (
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestGPUFiguresAndProvenance(t *testing.T) {
	r := newRig(t)
	r.withGPUs()
	r.write("clocks_throttle_reasons.active", "0x0000000000000044")
	r.env = append(r.env, "CUDA_VISIBLE_DEVICES=1")
	uuid := regexp.MustCompile(`GPU-\w+-1`).FindString(r.startProgram(r.path("nvidia-smi"), "--query-gpu=uuid").exits(0).all())
	r.write("apps", uuid+", 4242, /usr/bin/trainer")
	d := r.submit(0, r.plan(`
arms: [{name: a, command: [sh, -c, 'echo "sees $CUDA_VISIBLE_DEVICES of ${gpus}"; exec %s'], metadata: {commit: abc}}]
placement: {gpus: 1, labels: {gpu_model: H100}}
lanes: [%s]`, sim, tiny))
	Says(t, r.ok("logs"), "sees 1 of 1")
	launch, incarnation := d.Provenance.Incarnations[0], d.Lanes["tiny"].Incarnations[0]
	Equal(t, "GPU, driver and metadata", launch.Host.Gpus[0].Model+" "+launch.Host.Gpus[0].Driver+" "+launch.Metadata["commit"], "NVIDIA H100 80GB HBM3 570.86.15 abc")
	phase := incarnation.Phases[0]
	gpu := phase.GPUs[0]
	Equal(t, "clock, temperature and power", [3]float64{float64(gpu.MeanSMClock), float64(gpu.MaxTemperature), float64(gpu.MeanPower)}, [3]float64{1980, 61, 300})
	Equal(t, "what the driver does not know is known", gpu.MeanMemoryClock.Known() || gpu.MeanUtilization.Known(), false)
	Near(t, "joules_per_token", incarnation.Metrics["joules_per_token"].Mean, 300*float64(phase.Seconds)/12, 1e-9)
	Says(t, d.Warnings, "throttled while measuring (sw_power_cap, hw_thermal_slowdown)", "a foreign process was on GPU 1: /usr/bin/trainer")
}

func TestPowerLimitExampleSetsAndRestoresTheLimit(t *testing.T) {
	r := newRig(t)
	r.withGPUs()
	args := example("power-limit", `server=["${orchestrator}", sim, --port, "${port}", --token-gap, 1ms]`, "duration=100ms", "blocks=2")
	d := r.start(append([]string{"submit", "--json"}, args...)...).exits(0, 1, 3).document()
	agents := map[string]bool{}
	for _, i := range d.Lanes["busy"].Incarnations {
		agents[i.Agent] = true
		Near(t, "power of "+i.Incarnation, i.Phases[1].GPUs[0].MeanPower, map[string]float64{"A": 700, "B": 450}[i.Arm], 0)
	}
	Equal(t, "local agents that ran a block", len(agents), 2)
	Equal(t, "limits afterwards", r.read("power.draw.0")+" "+r.read("power.draw.1"), "700 700")
}

func TestOneAgentProcessForEachGPU(t *testing.T) {
	r := newRig(t)
	r.withGPUs()
	f := r.fleet()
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
	r := newRig(t)
	r.withGPUs()
	f := r.fleet()
	f.startAgent("leaky", "--gpus", "0", "--release-timeout", "300ms")
	id := f.detach(f.plan(`arms: [{name: a}, {name: b}]
server: {command: [sh, -c, '[ -e $ACTOR_DIR/fixed ] || echo 70000 > $ACTOR_DIR/memory.used; exec %s']}
blocks: 1
lanes: [%s]`, sim, tiny))
	f.awaitAgent("leaky", "out of service")
	Await(t, "status says why", func() bool { return strings.Contains(f.ok("status", id), "out of service") })
	Says(t, f.ok("agents", "--json"), "GPU 0 still holds 69999 MiB")
	f.write("fixed", "")
	Must(t, os.Remove(f.path("memory.used")))
	f.ok("agents", "restore", "leaky")
	Equal(t, "lost attempts", f.start("watch", id, "--json").exits(0).document().Blocks.LostAttempts, 1)
}
