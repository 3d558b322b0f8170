package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"
)

// pin holds a process to some cores, in taskset's notation.
func pin(pid int, cores string) {
	must(exec.Command("taskset", "--all-tasks", "--pid", "--cpu-list", cores, fmt.Sprint(pid)).Output())
}

// aCoreEach gives the server one core. The other has the floor, or the agent together with its controller.
func aCoreEach(l *lab) {
	agent := l.startAgents(1)
	server, url := l.startFixedServer()
	pin(server.pid, serverCore)
	for _, pid := range []int{agent.pid, l.controller.pid, os.Getpid()} {
		pin(pid, clientCore)
	}
	defer pin(os.Getpid(), fmt.Sprint("0-", runtime.NumCPU()-1))
	// A Go program looks once a second at how many cores it has.
	time.Sleep(2 * time.Second)

	for _, mode := range []string{"reuse", "fresh"} {
		paced := streams{Count: 256, RequestsEach: 8, Pacing: pacing{Tokens: 32, GapMs: 10}, connections: mode}
		product, floor := l.compare(agent, url, paced, drain)
		l.print(result{
			what:    "Median `ttft` error, concurrency 256, a core each, " + mode,
			product: ms(product.medianError),
			floor:   ms(floor.medianError) + ", drain only",
			target:  "within 0.5 ms",
			met:     product.medianError-floor.medianError <= 0.0005,
		})
		l.printRate("a token every 10 ms, "+mode, product, floor)

		saturating := streams{Count: 256, RequestsEach: 24, Pacing: pacing{Tokens: 32, GapMs: 1}, connections: mode}
		product, floor = l.compare(agent, url, saturating, drain)
		l.printRate("a token every 1 ms, "+mode, product, floor)

		atOnce := streams{Count: 256, RequestsEach: 64, Pacing: pacing{Tokens: 32}, connections: mode}
		product, floor = l.compare(agent, url, atOnce, drain)
		l.printRate("all tokens at once, "+mode, product, floor)
	}
}

func (l *lab) printRate(how string, product, floor cost) {
	l.print(result{
		what:    "Requests a second, concurrency 256, a core each, " + how,
		product: fmt.Sprintf("%.0f, or %.2f×", product.rate, product.rate/floor.rate),
		floor:   fmt.Sprintf("%.0f, drain only", floor.rate),
		target:  "at least 0.9×",
		met:     product.rate >= 0.9*floor.rate,
	})
}
