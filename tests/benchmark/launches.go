package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

func launchPlan(blocks int, loadTime string) string {
	return fmt.Sprintf(`arms: [{name: a}, {name: b}]
server: {command: "${orchestrator} sim --port ${port} --ttft 0s --load-time %s"}
blocks: %d
lanes: [{name: l, workload: {use: synthetic, with: {prompt_tokens: 32, output_tokens: 1}}, requests: 1}]`, loadTime, blocks)
}

func idlePerIncarnation(l *lab) {
	const blocks, launches, loadTime = 8, 32, 500 * time.Millisecond
	l.agents(1)
	_, took := l.await(l.submit(launchPlan(blocks, loadTime.String())))
	began := time.Now()
	for range launches {
		server, _ := l.listen(l.binary, "sim", "--port", "0")
		server.stop()
	}
	own := (time.Since(began)/launches + loadTime).Seconds()
	added := took.Seconds()/launches - own
	result("Time added to each incarnation", ms(added), "beyond the server's own "+ms(own), "under 100 ms", added < 0.1)
}

func scaling(l *lab) {
	l.agents(1)
	_, alone := l.await(l.submit(launchPlan(8, "3s")))
	l.agents(7)
	_, together := l.await(l.submit(launchPlan(8, "3s")))
	gain := alone.Seconds() / together.Seconds()
	result("8 blocks on 8 agents", fmt.Sprintf("%.1f s, %.1f× faster", together.Seconds(), gain), fmt.Sprintf("%.1f s on one", alone.Seconds()), "at least 7×", gain >= 7)
}

func largeDataset(l *lab) {
	file := must(os.Create(filepath.Join(l.dir, "large.jsonl")))
	lines, prompt := bufio.NewWriter(file), strings.Repeat("word ", 200)
	for i := range 1_000_000 {
		fmt.Fprintf(lines, "{\"id\": \"case-%d\", \"prompt\": %q}\n", i, prompt)
	}
	check(lines.Flush())
	check(file.Close())
	plan := filepath.Join(l.dir, "plan.yaml")
	check(os.WriteFile(plan, []byte("version: 1\narms: [{name: a, command: x}]\nlanes: [{name: l, workload: {use: dataset, with: {path: large.jsonl}}, requests: 1000}]"), 0o600))
	draw := exec.Command(l.binary, "workloads", plan)
	check(draw.Start())
	// The peak that wait4 reports includes this process's, from before the exec.
	peak := 0.0
	stop := every(20*time.Millisecond, func() { peak = max(peak, (&child{Cmd: draw}).megabytes("VmHWM")) })
	check(draw.Wait())
	stop()
	result("Peak memory drawing 1,000 cases from 1 GB", fmt.Sprintf("%.0f MB", peak), "", "under 200 MB", peak < 200)
}
