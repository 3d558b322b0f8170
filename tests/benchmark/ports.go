package main

import (
	"fmt"
	"os"
	"os/exec"

	"github.com/orchestrator/orchestrator/internal/results/document"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// inNamespace is the argument under which this program runs itself in a network namespace.
const inNamespace = "in-namespace"

// fewPortsSetup leaves 500 ports, and holds a closed one for a minute on loopback too, as for a remote address.
const fewPortsSetup = `ip link set lo up &&
echo 40000 40499 > /proc/sys/net/ipv4/ip_local_port_range &&
echo 0 > /proc/sys/net/ipv4/tcp_tw_reuse &&
exec "$@"`

func fewPorts(l *lab) {
	command := exec.Command("unshare", "--map-root-user", "--net", "sh", "-c", fewPortsSetup, "sh",
		must(os.Executable()), inNamespace, l.binary)
	command.Stdout = os.Stdout
	command.Stderr = os.Stderr
	check(command.Run())
}

func runInNamespace(binary string) {
	inLab(binary, func(l *lab) {
		const (
			rate = 2000
			// The cap keeps a stall of the host from asking for more connections at once than there are ports.
			plan = `
arms: [{name: fixed, url: %q, model: fixed, request: {gap_ms: 10}, connections: %s}]
lanes:
  - name: l
    workload: {use: synthetic, with: {prompt_tokens: 32, output_tokens: 4}}
    rate: %d
    arrivals: poisson
    max_in_flight: 400
    duration: 1m`
		)
		l.startAgents(1)
		// Each run has a server of its own, so that the first leaves the second all its ports.
		d, _ := l.await(l.submit(fmt.Sprintf(plan, l.fixedServer(), "reuse", rate)))
		arm := d.Lanes["l"].Arms["A"]
		held := float64(arm.Metrics["request_rate"].Mean)
		l.print(result{
			what: "A minute at 2,000 requests/s on 500 ports",
			product: fmt.Sprintf("%.0f requests/s, %d of %d failed, p99 lateness %s",
				held, arm.Requests.Failed, arm.Requests.Attempted, ms(float64(arm.Metrics["lateness"].P99))),
			floor:  "fresh: " + l.fate(l.submit(fmt.Sprintf(plan, l.fixedServer(), "fresh", rate))),
			target: "all, within 1% of the rate",
			met:    arm.Requests.Failed == 0 && held > 0.99*rate,
		})
	})
}

// fate says how an experiment's first attempt ended, where that was the host's fault, and otherwise its verdict.
func (l *lab) fate(id string) string {
	ended := must(l.Follow(l.ctx, &pb.WatchRequest{Id: id}, func(*pb.Status) {}))
	if reason := ended.Attempts[0].Reason; reason != "" {
		return reason
	}
	if d := must(l.Analysis(l.ctx, id)); d.Verdict != document.None {
		return fmt.Sprint(d.Verdict, d.Reasons)
	}
	return "all completed"
}
