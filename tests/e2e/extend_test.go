package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestFollowingThePrintedCommandDecidesAnExperiment(t *testing.T) {
	r := newRig(t)
	// Every answer is right, but it takes many of them to show that at least nine in ten are.
	plan := r.plan(`arms: [{name: a, url: %q}]
blocks: 2
lanes: [{name: l, workload: {use: dataset, with: {path: %s}}, requests: 8}]
gates: [{metric: pass_rate, min: 90%%}]`, r.simulator(),
		r.write("cases.jsonl", strings.Repeat(`{"prompt": "a", "max_tokens": 2, "expect": {"regex": "."}}`+"\n", 8)))
	first := r.submit(3, plan)
	Says(t, r.ok("report", "--verbose"), first.Extend.Command, " on one host")
	Says(t, r.fails(2, "extend"), "give --blocks")
	Says(t, r.fails(2, "extend", "--blocks", "31"), "at most 30")

	last := r.document(0, append(strings.Fields(first.Extend.Command)[1:], "--out", "results")...)
	Equal(t, "blocks", last.Blocks.Analyzed, 2+first.Extend.Blocks)
	Equal(t, "launches", len(last.Provenance.Incarnations), last.Blocks.Analyzed)
	Equal(t, "the first launch", last.Provenance.Incarnations[0].LaunchID, first.Provenance.Incarnations[0].LaunchID)
	Equal(t, "the bundle's gate", fmt.Sprint(*r.document(0, "analyze", "results/bundle.zip").Gates[0]),
		fmt.Sprint(*last.Gates[0]))
	Says(t, r.ok("report", "--before-extension", "1"), "verdict "+string(document.Inconclusive))
	Says(t, r.fails(2, "extend", "--blocks", "1"), "is decided")
	r.ok("backup", "backup.tar.gz")
	r.ok("delete", last.ID)
	r.ok("backup", "empty.tar.gz")
}
