package main

import (
	"fmt"
	"sync"
	"time"
)

const (
	launchBlocks = 8
	launchCount  = 4 * launchBlocks
)

// timeLaunches runs an experiment that measures next to nothing, and returns the seconds that it took.
func (l *lab) timeLaunches(loadTime time.Duration) float64 {
	const plan = `
arms: [{name: a}, {name: b}]
server: {command: "${orchestrator} sim --port ${port} --ttft 0s --load-time %s"}
blocks: %d
lanes: [{name: l, workload: {use: synthetic, with: {prompt_tokens: 32, output_tokens: 1}}, requests: 1}]`
	_, took := l.await(l.submit(fmt.Sprintf(plan, loadTime, launchBlocks)))
	return took.Seconds()
}

func idlePerLaunch(l *lab) {
	const loadTime = 500 * time.Millisecond
	l.startAgents(1)
	eachLaunch := l.timeLaunches(loadTime) / launchCount
	serversOwn := l.timeBareServers(1) + loadTime.Seconds()
	added := eachLaunch - serversOwn
	l.print(result{
		what:    "Time added to each launch",
		product: ms(added),
		floor:   "beyond the server's own " + ms(serversOwn),
		target:  "under 100 ms",
		met:     added < 0.1,
	})
}

const (
	gangHosts       = 8
	replicasPerHost = 2
)

// gangPlan pins a role to each host, so that every process is waited for.
func gangPlan(loadTime time.Duration) string {
	plan := fmt.Sprintf(`
arms: [{name: a}, {name: b}]
blocks: %d
lanes: [{name: l, workload: {use: synthetic, with: {prompt_tokens: 32, output_tokens: 1}}, requests: 2}]
server:
  roles:`, launchBlocks)
	for host := range gangHosts {
		plan += fmt.Sprintf(`
    on_h%[1]d:
      labels: {host: h%[1]d}
      replicas: %[2]d
      serves: %[3]t
      ready: /health
      command: ${orchestrator} sim --host ${host} --port ${port} --ttft 0s --load-time %[4]s`,
			host, replicasPerHost, host == 0, loadTime)
	}
	return plan
}

func idlePerGangLaunch(l *lab) {
	const loadTime = 500 * time.Millisecond
	for host := range gangHosts {
		l.startAgents(1, "--label", fmt.Sprint("host=h", host), "--address", fmt.Sprint("127.0.0.", 2+host))
	}
	_, took := l.await(l.submit(gangPlan(loadTime)))
	serversOwn := l.timeBareServers(gangHosts*replicasPerHost) + loadTime.Seconds()
	added := took.Seconds()/launchCount - serversOwn
	l.print(result{
		what:    "Time added to a launch of 16 processes on 8 agents",
		product: ms(added),
		floor:   "beyond the servers' own " + ms(serversOwn),
		target:  "under 1 s",
		met:     added < 1,
	})
}

// timeBareServers returns the mean seconds that some simulators take to start and stop side by side.
func (l *lab) timeBareServers(count int) float64 {
	began := time.Now()
	for range launchCount {
		var servers sync.WaitGroup
		for range count {
			servers.Go(func() {
				server, _ := l.listen(l.binary, "sim", "--port", "0")
				server.stop()
			})
		}
		servers.Wait()
	}
	return time.Since(began).Seconds() / launchCount
}

func scaling(l *lab) {
	const loadTime = 3 * time.Second
	l.startAgents(1)
	alone := l.timeLaunches(loadTime)
	l.startAgents(launchBlocks - 1)
	together := l.timeLaunches(loadTime)
	gain := alone / together
	l.print(result{
		what:    "8 blocks on 8 agents",
		product: fmt.Sprintf("%.1f s, %.1f× faster", together, gain),
		floor:   fmt.Sprintf("%.1f s on one", alone),
		target:  "at least 7×",
		met:     gain >= 7,
	})
}
