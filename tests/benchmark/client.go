package main

import (
	"fmt"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/metric"
)

// rounds is how often the product and its floor take turns. The median round is reported.
const rounds = 5

func (l *lab) measure(url string, p pacing, load string) analysis.Metrics {
	d, _ := l.await(l.submit(fmt.Sprintf(`arms: [{name: fixed, url: %q, model: fixed, request: {gap_ms: %d, varied: %t}}]
lanes: [{name: l, workload: {use: synthetic, with: {prompt_tokens: 32, output_tokens: %d}}, %s}]`, url, p.GapMs, p.Varied, p.Tokens, load)))
	return d.Lanes["l"].Arms["A"].Metrics
}

// compare runs the same streams through an agent and through a plain client.
func (l *lab) compare(agent *child, url string, s streams, read reader) (product, floor []cost) {
	for range rounds {
		before := cpuSeconds(agent.Process.Pid)
		metrics := l.measure(url, s.pacing, fmt.Sprintf("concurrency: %d, requests: {per_stream: %d}", s.count, s.each))
		product = append(product, cost{metrics[metric.TTFT.Name], s.perMillionChunks(cpuSeconds(agent.Process.Pid) - before)})
		floor = append(floor, s.byPlainClient(url, read))
	}
	return product, floor
}

func typical(costs []cost, figure func(cost) float64) float64 {
	var figures []float64
	for _, c := range costs {
		figures = append(figures, figure(c))
	}
	return float64(analysis.Summarize(figures).Median)
}

func firstTokenError(l *lab) {
	agent, url := l.agents(1), l.fixedServer()
	for _, s := range []streams{{1, 20, pacing{Tokens: 4, GapMs: 10}}, {64, 6, pacing{Tokens: 64, GapMs: 10}}, {512, 6, pacing{Tokens: 64, GapMs: 10}}} {
		product, floor := l.compare(agent, url, s, drain)
		median := func(c cost) float64 { return float64(c.ttft.Median) - firstToken.Seconds() }
		ours, least := typical(product, median), typical(floor, median)
		result(fmt.Sprint("Median `ttft` error, concurrency ", s.count), ms(ours), ms(least)+", drain only", "within 0.5 ms", ours-least <= 0.0005)
		if s.count == 512 {
			p99 := func(c cost) float64 { return float64(c.ttft.P99) - firstToken.Seconds() }
			ours, least = typical(product, p99), typical(floor, p99)
			result("p99 `ttft` error, concurrency 512", ms(ours), ms(least)+", drain only", "at most half", ours <= least/2)
		}
	}
}

func cpuPerChunk(l *lab) {
	agent, url := l.agents(1), l.fixedServer()
	cpu := func(c cost) float64 { return c.cpu }
	for _, varied := range []bool{false, true} {
		kind := map[bool]string{true: ", no two envelopes alike"}[varied]
		product, floor := l.compare(agent, url, streams{256, 2, pacing{256, 10, varied}}, drain)
		ours, least := typical(product, cpu), typical(floor, cpu)
		result("CPU for a million chunks, paced"+kind, fmt.Sprintf("%.1f s", ours), fmt.Sprintf("%.1f s, drain only", least), "at most 1.25×", ours <= 1.25*least)
		product, floor = l.compare(agent, url, streams{8, 128, pacing{1024, 0, varied}}, decode)
		ours, least = typical(product, cpu), typical(floor, cpu)
		result("CPU for a million chunks, coalesced"+kind, fmt.Sprintf("%.2f s", ours), fmt.Sprintf("%.2f s, encoding/json", least), "at most a quarter", ours <= least/4)
	}
}

func openStreams(l *lab) {
	url := l.fixedServer()
	var peaks []float64
	for _, duration := range []string{"10s", "100s"} {
		agent := l.agents(1)
		l.measure(url, pacing{Tokens: 16, GapMs: 300}, "concurrency: 4096, duration: "+duration)
		peaks = append(peaks, agent.megabytes("VmHWM"))
		agent.stop()
	}
	result("Peak memory at 4,096 streams, for 10 s and 100 s", fmt.Sprintf("%.0f and %.0f MB", peaks[0], peaks[1]), "", "under 300 MB, and flat",
		peaks[1] < 300 && peaks[1] < 1.15*peaks[0])
}

func openLoop(l *lab) {
	const rate, count = 2000, 10_000
	url, p := l.fixedServer(), pacing{Tokens: 4, GapMs: 10}
	l.agents(1)
	var product, floor []float64
	for range rounds {
		product = append(product, float64(l.measure(url, p, fmt.Sprintf("rate: %d, arrivals: constant, requests: %d", rate, count))["lateness"].P99))
		floor = append(floor, float64(plainOpenLoop(url, p, rate, count).P99))
	}
	ours := float64(analysis.Summarize(product).Median)
	result("p99 send lateness at 2,000 requests/s", ms(ours), ms(float64(analysis.Summarize(floor).Median))+", sleep and drain", "under 2 ms", ours < 0.002)
}
