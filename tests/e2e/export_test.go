package e2e

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// exported gives a column of a table, with each run of equal values once.
func (r *rig) exported(column string, args ...string) string {
	r.Helper()
	table := r.ok(append([]string{"export", "--format", "csv"}, args...)...)
	records, err := csv.NewReader(strings.NewReader(table)).ReadAll()
	Must(r, err)
	var values []string
	for _, record := range records[1:] {
		values = append(values, record[slices.Index(records[0], column)])
	}
	return strings.Join(slices.Compact(values), " ")
}

func TestExportTakesManyExperiments(t *testing.T) {
	Slow(t)
	r := newRig(t)
	plan := r.plan(`
name: ${name}
vars: {name: nightly, requests: 1}
arms: [{name: old, url: %s}, {name: new, url: %[1]s}]
blocks: 1
canary: false
lanes: [{name: l, warmup: 0, requests: '${requests}', workload: {use: synthetic, with: {output_tokens: 2}}}]`,
		r.simulator())
	first := r.submit(0, plan, "--label", "branch=main").ID
	second := r.submit(0, plan, "--label", "branch=fix", "--set", "requests=2").ID
	other := r.submit(0, plan, "--set", "name=other").ID

	Equal(t, "by name", r.exported("var_requests", "--name", "nightly"), "1 2")
	Equal(t, "by label", r.exported("experiment", "--label", "branch=fix", "--table", "effects"), second)
	Equal(t, "by id", r.exported("experiment", "latest", first[:6], first), first+" "+other)

	Says(t, r.fails(2, "export", "--name", "nighty", "--format", "parquet", "--out", "x"), "no experiment has")
	Equal(t, "the file of a failed export", r.read("x"), "")
	Says(t, r.fails(2, "export", first, "--name", "nightly"), "either ids")
	Says(t, r.fails(2, "export", "--name", "nightly", "--format", "bundle"), "takes one experiment")
}
