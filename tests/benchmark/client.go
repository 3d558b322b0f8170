package main

import (
	"cmp"
	"fmt"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
)

// rounds is how often the product and its floor take turns. The median round is reported.
const rounds = 5

// streams is a closed loop of equal requests.
type streams struct {
	Count        int
	RequestsEach int
	// PromptTokens of zero is shortPrompt.
	PromptTokens int
	Pacing       pacing
	// connections is the arm's key, if it has one. The plain clients always keep theirs.
	connections string
}

const shortPrompt = 32

func (s streams) promptTokens() int { return cmp.Or(s.PromptTokens, shortPrompt) }

func (s streams) requests() int { return s.Count * s.RequestsEach }

// cost is what a client made of some streams, in seconds.
type cost struct {
	medianError   float64
	p99Error      float64
	cpuPerMillion float64
	// rate is in requests a second.
	rate float64
}

func (s streams) cost(medianTTFT, p99TTFT, cpuSeconds, rate float64) cost {
	chunks := s.requests() * s.Pacing.Tokens
	return cost{
		medianError:   medianTTFT - firstToken.Seconds(),
		p99Error:      p99TTFT - firstToken.Seconds(),
		cpuPerMillion: cpuSeconds * 1e6 / float64(chunks),
		rate:          rate,
	}
}

func median(values []float64) float64 { return stats.Describe(values).Median }

// medianCost takes the median of each figure apart.
func medianCost(costs []cost) cost {
	var medians, p99s, cpus, rates []float64
	for _, c := range costs {
		medians = append(medians, c.medianError)
		p99s = append(p99s, c.p99Error)
		cpus = append(cpus, c.cpuPerMillion)
		rates = append(rates, c.rate)
	}
	return cost{medianError: median(medians), p99Error: median(p99s), cpuPerMillion: median(cpus), rate: median(rates)}
}

// measure runs one lane against the fixed server. Its load is given as keys of the lane.
func (l *lab) measure(url string, p pacing, connections, load string) document.Metrics {
	const plan = `
arms: [{name: fixed, url: %q, model: fixed, request: {gap_ms: %d}, connections: %s}]
lanes: [{name: l, workload: {use: synthetic, with: {prompt_tokens: 32, output_tokens: %d}}, %s}]`
	d, _ := l.await(l.submit(fmt.Sprintf(plan, url, p.GapMs, cmp.Or(connections, "auto"), p.Tokens, load)))
	return d.Lanes["l"].Arms["A"].Metrics
}

func (l *lab) byAgent(agent *child, url string, s streams) cost {
	load := fmt.Sprintf("concurrency: %d, requests: {per_stream: %d}", s.Count, s.RequestsEach)
	before := cpuSeconds(agent.pid)
	metrics := l.measure(url, s.Pacing, s.connections, load)
	spent := cpuSeconds(agent.pid) - before
	ttft := metrics["ttft"]
	return s.cost(float64(ttft.Median), float64(ttft.P99), spent, float64(metrics["request_rate"].Mean))
}

// compare runs the same streams through an agent and through a plain client.
func (l *lab) compare(agent *child, url string, s streams, read reader) (product, floor cost) {
	var products, floors []cost
	for range rounds {
		products = append(products, l.byAgent(agent, url, s))
		floors = append(floors, s.byPlainClient(url, read))
	}
	return medianCost(products), medianCost(floors)
}

func firstTokenError(l *lab) {
	const mostStreams = 512
	agent := l.startAgents(1)
	url := l.fixedServer()
	for _, s := range []streams{
		{Count: 1, RequestsEach: 20, Pacing: pacing{Tokens: 4, GapMs: 10}},
		{Count: 64, RequestsEach: 6, Pacing: pacing{Tokens: 64, GapMs: 10}},
		{Count: mostStreams, RequestsEach: 6, Pacing: pacing{Tokens: 64, GapMs: 10}},
	} {
		s.connections = "fresh"
		product, floor := l.compare(agent, url, s, drain)
		l.print(result{
			what:    fmt.Sprint("Median `ttft` error, concurrency ", s.Count),
			product: ms(product.medianError),
			floor:   ms(floor.medianError) + ", drain only",
			target:  "within 0.5 ms",
			met:     product.medianError-floor.medianError <= 0.0005,
		})
		if s.Count == mostStreams {
			l.print(result{
				what:    fmt.Sprint("p99 `ttft` error, concurrency ", s.Count),
				product: ms(product.p99Error),
				floor:   ms(floor.p99Error) + ", drain only",
				target:  "at most half",
				met:     product.p99Error <= floor.p99Error/2,
			})
		}
	}
}

func cpuPerChunk(l *lab) {
	agent := l.startAgents(1)
	url := l.fixedServer()

	paced := streams{Count: 256, RequestsEach: 2, Pacing: pacing{Tokens: 256, GapMs: 10}, connections: "fresh"}
	product, floor := l.compare(agent, url, paced, drain)
	l.print(result{
		what:    "CPU for a million chunks, paced",
		product: fmt.Sprintf("%.1f s", product.cpuPerMillion),
		floor:   fmt.Sprintf("%.1f s, drain only", floor.cpuPerMillion),
		target:  "at most 1.25×",
		met:     product.cpuPerMillion <= 1.25*floor.cpuPerMillion,
	})

	coalesced := streams{Count: 8, RequestsEach: 128, Pacing: pacing{Tokens: 1024}, connections: "fresh"}
	product, floor = l.compare(agent, url, coalesced, decode)
	l.print(result{
		what:    "CPU for a million chunks, coalesced",
		product: fmt.Sprintf("%.2f s", product.cpuPerMillion),
		floor:   fmt.Sprintf("%.2f s, encoding/json", floor.cpuPerMillion),
		target:  "at most a quarter",
		met:     product.cpuPerMillion <= floor.cpuPerMillion/4,
	})
}

func openStreams(l *lab) {
	url := l.fixedServer()
	peakOver := func(duration string) float64 {
		agent := l.startAgents(1)
		defer agent.stop()
		l.measure(url, pacing{Tokens: 16, GapMs: 300}, "fresh", "concurrency: 4096, duration: "+duration)
		return megabytes(agent.pid, peakResident)
	}
	short := peakOver("10s")
	long := peakOver("100s")
	l.print(result{
		what:    "Peak memory at 4,096 streams, for 10 s and 100 s",
		product: fmt.Sprintf("%.0f and %.0f MB", short, long),
		target:  "under 300 MB, and flat",
		met:     long < 300 && long < 1.15*short,
	})
}

func openLoop(l *lab) {
	const (
		rate  = 2000
		count = 10_000
	)
	l.startAgents(1)
	url := l.fixedServer()
	p := pacing{Tokens: 4, GapMs: 10}
	load := fmt.Sprintf("rate: %d, arrivals: constant, requests: %d", rate, count)
	var products, floors []float64
	for range rounds {
		products = append(products, float64(l.measure(url, p, "fresh", load)["lateness"].P99))
		floors = append(floors, plainOpenLoop(url, p, rate, count))
	}
	l.print(result{
		what:    "p99 send lateness at 2,000 requests/s",
		product: ms(median(products)),
		floor:   ms(median(floors)) + ", sleep and drain",
		target:  "under 2 ms",
		met:     median(products) < 0.002,
	})
}
