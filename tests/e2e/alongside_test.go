package e2e

import (
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// The server has one slot. The batch lane's one measured request is over long before the chat lane's last is due, so
// those wait only if its load is kept up.
func TestALaneKeepsUpItsLoadUntilTheOneAlongsideIsDone(t *testing.T) {
	r := newRig(t)
	d := r.submit(0, r.plan(`
arms: [{name: a, url: %q}]
lanes:
  - {name: chat, %s, rate: 4, arrivals: constant, requests: 4, warmup: 1, iterations: 2}
  - {name: batch, alongside: chat, workload: {use: synthetic, with: {output_tokens: 11}}, concurrency: 2, requests: 2}`,
		r.simulator("--slots", "1", "--ttft", "1ms", "--token-gap", "5ms"), oneToken))
	Equal(t, "measured chat requests", d.Lanes["chat"].Arms["A"].Requests.Completed, 8)
	Equal(t, "measured batch requests", d.Lanes["batch"].Arms["A"].Requests.Completed, 2)
	Equal(t, "launches with a queue time", d.Lanes["chat"].Arms["A"].Metrics["queue_time"].Count, 0)
	ttft := d.Lanes["chat"].Arms["A"].Metrics["ttft"]
	AtLeast(t, "chat's median ttft, behind batch requests of 51 ms", ttft.Median, 0.03)
	Says(t, r.ok("validate", "plan.yaml"), "4 requests/s, alongside batch")
	Says(t, r.ok("report", "--format", "html"), "cold cache, alongside chat")
	Omits(t, d.Warnings, "counted", "counters")
}

func TestTheExampleOfLanesAlongside(t *testing.T) {
	Slow(t)
	r := newRig(t)
	d := r.submit(1, r.example("alongside")...)
	Equal(t, "the gate on chat", d.Gates[0].Verdict, "regress")
	AtLeast(t, "chat's ttft with few slots", d.Lanes["chat"].Arms["B"].Metrics["ttft"].Mean, 0.1)
}
