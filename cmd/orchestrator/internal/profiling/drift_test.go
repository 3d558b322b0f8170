package profiling

import (
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// withBatchLimit has two launches of each arm, which differ in one flag.
func withBatchLimit(candidate string) *document.Document {
	d := &document.Document{
		Arms: map[string]*document.Arm{"A": {Name: "old"}, candidate: {Name: "new"}},
		Diagnosis: &document.Diagnosis{Changes: []document.SettingChange{
			{Candidate: candidate, Kind: "argument", Name: "--max-num-seqs", Baseline: "16", Value: "2"},
		}},
	}
	for _, arm := range []string{"A", candidate, candidate, "A"} {
		launch := &document.Launch{Arm: arm, Engine: "vllm", EngineVersion: "0.36.0"}
		d.Provenance.Incarnations = append(d.Provenance.Incarnations, launch)
	}
	return d
}

func TestAProfileOfOtherServersIsToldApart(t *testing.T) {
	add := func(d *document.Document, candidate, kind, value string, indirect bool) {
		d.Diagnosis.Changes = append(d.Diagnosis.Changes, document.SettingChange{
			Candidate: candidate, Kind: kind, Name: "x", Value: value, Indirect: indirect,
		})
	}
	for _, c := range []struct {
		name, want string
		change     func(measured, profile *document.Document)
	}{
		{"nothing changed", "", func(_, _ *document.Document) {}},
		{"an upgrade", "new ran vllm 0.36.0, and now runs vllm 0.37.0", func(_, p *document.Document) {
			p.Provenance.Incarnations[1].EngineVersion = "0.37.0"
		}},
		{"a flag is gone", "argument --max-num-seqs no longer differs between the arms", func(_, p *document.Document) {
			p.Diagnosis.Changes = nil
		}},
		{"another value", "argument --max-num-seqs was 16 → 2, and is now 16 → 4", func(_, p *document.Document) {
			p.Diagnosis.Changes[0].Value = "4"
		}},
		{"a new variable", "env x now differs between the arms", func(_, p *document.Document) {
			add(p, "B", "env", "1", false)
		}},
		{"another candidate's change", "", func(m, _ *document.Document) { add(m, "B", "env", "1", false) }},
		{"resolved or indirect", "", func(_, p *document.Document) {
			add(p, "B", "config", "1", false)
			add(p, "B", "env", "1", true)
		}},
		{"another folder and another build", "", func(m, p *document.Document) {
			add(m, "C", "argument", "/plan/x", false)
			add(p, "B", "argument", "/copy/x", false)
			add(m, "C", "library", "ab12", false)
			add(p, "B", "library", "cd34", false)
		}},
		{"another model", "argument x was unset → org/a, and is now unset → org/b", func(m, p *document.Document) {
			add(m, "C", "argument", "org/a", false)
			add(p, "B", "argument", "org/b", false)
		}},
		{"one launch shows no changes", "", func(_, p *document.Document) {
			p.Diagnosis.Changes = nil
			p.Provenance.Incarnations = p.Provenance.Incarnations[:2]
		}},
		{"two engines' profilers", "", func(m, p *document.Document) {
			for _, d := range []*document.Document{m, p} {
				d.Provenance.Incarnations[1].Engine = "sglang"
				d.Provenance.Incarnations[2].Engine = "sglang"
			}
			add(p, "B", "env", "1", false)
		}},
	} {
		measured, profile := withBatchLimit("C"), withBatchLimit("B")
		c.change(measured, profile)
		Equal(t, c.name, strings.Join(Drift(measured, profile, "C"), "; "), c.want)
	}
}
