package main

import (
	"fmt"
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

func idlePerIncarnation(l *lab) {
	const loadTime = 500 * time.Millisecond
	l.startAgents(1)
	eachLaunch := l.timeLaunches(loadTime) / launchCount

	began := time.Now()
	for range launchCount {
		server, _ := l.listen(l.binary, "sim", "--port", "0")
		server.stop()
	}
	serversOwn := (time.Since(began)/launchCount + loadTime).Seconds()
	added := eachLaunch - serversOwn
	l.print(result{
		what:    "Time added to each launch",
		product: ms(added),
		floor:   "beyond the server's own " + ms(serversOwn),
		target:  "under 100 ms",
		met:     added < 0.1,
	})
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
