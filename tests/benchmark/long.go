package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/orchestrator/orchestrator/internal/stats"
)

const longPrompt = 100_000

func (s streams) synthetic() string {
	const lane = "concurrency: %d, requests: %d, " +
		"workload: {use: synthetic, with: {prompt_tokens: %d, output_tokens: %d}}"
	return fmt.Sprintf(lane, s.Count, s.requests(), s.promptTokens(), s.Pacing.Tokens)
}

// sessions gives each stream one, whose later turns are encoded between requests.
func (s streams) sessions() string {
	const workload = "concurrency: %d, requests: %[1]d, workload: {use: sessions, with: " +
		"{turns: %d, system_tokens: 1000, prompt_tokens: %d, growth_tokens: 100, output_tokens: %d, think_time: 0s}}"
	return fmt.Sprintf(workload, s.Count, s.RequestsEach, s.PromptTokens-1000, s.Pacing.Tokens)
}

// dataset writes prompts with a line break, which JSON must escape, after every ten words.
func (l *lab) dataset(s streams) string {
	file := must(os.Create(filepath.Join(l.dir, "long.jsonl")))
	lines := bufio.NewWriter(file)
	prompt := strings.Repeat(strings.Repeat("word ", 10)+"\n", s.PromptTokens/10)
	for i := range s.requests() {
		fmt.Fprintf(lines, `{"prompt": %q}`+"\n", fmt.Sprint(i, prompt))
	}
	check(lines.Flush())
	check(file.Close())
	return fmt.Sprintf("concurrency: %d, workload: {use: dataset, with: {path: long.jsonl, max_tokens: %d}}",
		s.Count, s.Pacing.Tokens)
}

// trace spaces its arrivals evenly, so that as many requests are in flight as there would be streams.
func (l *lab) trace(s streams) string {
	var lines []byte
	for i := range s.requests() {
		at := i * s.Pacing.Tokens * s.Pacing.GapMs / s.Count
		lines = fmt.Appendf(lines, `{"timestamp": %d, "input_length": %d, "output_length": %d}`+"\n",
			at, s.PromptTokens, s.Pacing.Tokens)
	}
	check(os.WriteFile(filepath.Join(l.dir, "trace.jsonl"), lines, 0o600))
	return "workload: {use: trace, with: {path: trace.jsonl}}"
}

// medianOf takes each figure from three runs, since one run's CPU time varies by a tenth.
func medianOf(run func() footprint) footprint {
	var errors, seconds []float64
	for range 3 {
		f := run()
		errors = append(errors, f.medianError)
		seconds = append(seconds, f.cpuSeconds)
	}
	return footprint{medianError: stats.Describe(errors).Median, cpuSeconds: stats.Describe(seconds).Median}
}

func longPrompts(l *lab) {
	url := l.serverOnItsCore(withTokenizer)
	s := streams{Count: 32, RequestsEach: 6, PromptTokens: longPrompt, Pacing: pacing{Tokens: 256, GapMs: 10}}
	floor := medianOf(func() footprint { return l.byFloor(url, s) })
	for _, w := range []struct{ name, workload string }{
		{"synthetic", s.synthetic()}, {"dataset", l.dataset(s)}, {"sessions", s.sessions()}, {"trace", l.trace(s)},
	} {
		product := medianOf(func() footprint { return l.bySubmit(url, s, w.workload) })
		what := fmt.Sprintf("32 streams, prompts of 100,000 tokens, `%s`", w.name)
		l.printError(what, product.medianError, floor.medianError)
		l.printCPU(what+": CPU for 192 requests", product, floor, 2)
	}
}

func longPromptMemory(l *lab) {
	url := l.serverOnItsCore(withTokenizer)
	s := streams{Count: 256, RequestsEach: 6, PromptTokens: longPrompt, Pacing: pacing{Tokens: 8, GapMs: 100}}
	floor := l.byFloor(url, s)
	report := func(name, workload string) {
		product := l.bySubmit(url, s, workload)
		l.print(result{
			what:    fmt.Sprintf("256 such streams, `%s`: peak memory for %d requests", name, s.requests()),
			product: fmt.Sprintf("%.0f MB", product.megabytes),
			floor:   fmt.Sprintf("%.0f MB, drain only", floor.megabytes),
			target:  "400 MB",
			met:     product.megabytes <= 400,
		})
	}
	report("sessions", s.sessions())
	report("synthetic", s.synthetic())
	// Their cases take 2.3 GB.
	s.RequestsEach = 18
	report("synthetic", s.synthetic())
}

func manyStreams(l *lab) {
	url := l.serverOnItsCore()
	s := streams{Count: 16_384, RequestsEach: 2, Pacing: pacing{Tokens: 32, GapMs: 500}}
	floor := l.byFloor(url, s)
	l.printCPU("16,384 streams, a token every 500 ms: CPU", l.bySubmit(url, s, s.synthetic()), floor, 1.4)
}

func sharedCores(l *lab) {
	s := streams{Count: 512, RequestsEach: 6, Pacing: pacing{Tokens: 64, GapMs: 10}}
	product, floor := l.compare(l.startAgents(1), l.fixedServer(), s, drain)
	l.printError("512 streams on cores shared with the server", product.medianError, floor.medianError)
}

func (l *lab) printError(what string, product, floor float64) {
	l.print(result{
		what:    what + ": median `ttft` error",
		product: ms(product),
		floor:   ms(floor) + ", drain only",
		target:  "within 1 ms",
		met:     product-floor <= 0.001,
	})
}

func (l *lab) printCPU(what string, product, floor footprint, mostTimes float64) {
	ratio := product.cpuSeconds / floor.cpuSeconds
	l.print(result{
		what:    what,
		product: fmt.Sprintf("%.2f s, or %.2f×", product.cpuSeconds, ratio),
		floor:   fmt.Sprintf("%.2f s, drain only", floor.cpuSeconds),
		target:  fmt.Sprintf("at most %g×", mostTimes),
		met:     ratio <= mostTimes,
	})
}
