package page

import (
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestOnlyTheFirstWholeMentionOfATermIsLinked(t *testing.T) {
	terms := []Term{{Name: "gate"}, {Name: "launch"}, {Name: "launch noise"}, {Name: "TTFT"}}
	for text, want := range map[string]string{
		"Gates pass; a gate":                "[Gates](gate) pass; a gate",
		"4 launches (TTFT).":                "4 [launches](launch) ([TTFT](ttft)).",
		"launch noise":                      "[launch noise](launch-noise)",
		"gate.yaml, my-gate gate-2":         "gate.yaml, my-gate gate-2",
		`it said "a \" gate" gate`:          `it said "a \" gate" [gate](gate)`,
		"Bad gate at launch time, so… gate": "Bad gate at launch time, so… [gate](gate)",
		"got (no gate), a gate":             "got (no gate), a [gate](gate)",
		"bad gate":                          "bad [gate](gate)",
		"é gateway":                         "é gateway",
	} {
		var linked strings.Builder
		for _, span := range NewLinker(terms, "bad gate at launch time, so it ends", "no gate\n", "").Spans(text) {
			if span.Term != nil {
				span.Text = "[" + span.Text + "](" + span.Term.Anchor() + ")"
			}
			linked.WriteString(span.Text)
		}
		Equal(t, text, linked.String(), want)
	}
}
