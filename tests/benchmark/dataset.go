package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const datasetPlan = `version: 1
seed: 1
arms: [{name: a, command: x}]
lanes: [{name: l, workload: {use: dataset, with: {path: large.jsonl}}, requests: 1000}]`

func largeDataset(l *lab) {
	writeGigabyteOfCases(filepath.Join(l.dir, "large.jsonl"))
	plan := filepath.Join(l.dir, "plan.yaml")
	check(os.WriteFile(plan, []byte(datasetPlan), 0o600))

	peak := l.peakOf("workloads", plan)
	l.print(result{
		what:    "Peak memory drawing 1,000 cases from 1 GB",
		product: fmt.Sprintf("%.0f MB", peak),
		target:  "under 200 MB",
		met:     peak < 200,
	})
}

func writeGigabyteOfCases(path string) {
	file := must(os.Create(path))
	lines := bufio.NewWriter(file)
	prompt := strings.Repeat("word ", 200)
	for i := range 1_000_000 {
		fmt.Fprintf(lines, `{"id": "case-%d", "prompt": %q}`+"\n", i, prompt)
	}
	check(lines.Flush())
	check(file.Close())
}
