package report

import (
	"cmp"
	"slices"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestAnOperationIsBlamedOnlyOnEvidence(t *testing.T) {
	row := func(kind, name string, change, margin float64) document.Kernel {
		return document.Kernel{
			Kind: kind, Name: name, Pairs: 4, Steps: 1, Calls: 1, Change: change,
			Low: document.Number(change - margin), High: document.Number(change + margin),
		}
	}
	for _, c := range []struct {
		why, want string
		rows      []document.Kernel
	}{
		{"one operation", "attention/fa", []document.Kernel{row("attention", "", 5, 1), row("attention", "fa", 5, 1)}},
		{"a noisy kind", "copy/memcpy", []document.Kernel{row("copy", "", 5, 9), row("copy", "memcpy", 4, 1)}},
		{"chance", "/", []document.Kernel{row("attention", "", 5, 6), row("attention", "fa", 5, 6)}},
		{"a trifle beside noise", "/", []document.Kernel{row("matmul", "", 9, 20), row("norm", "", 0.1, 0.01)}},
		{"a new name", "/", []document.Kernel{
			row("matmul", "", 0.1, 1), row("matmul", "new", 5.1, 1), row("matmul", "old", -5, 1),
		}},
		{"a slower replacement", "matmul/", []document.Kernel{
			row("matmul", "", 2, 1), row("matmul", "new", 7, 1), row("matmul", "old", -5, 1),
		}},
		{"a gain within a loss", "norm/", []document.Kernel{
			row("matmul", "", -4, 0.1), row("norm", "", 3, 0.1), row("copy", "", 2.5, 0.1),
		}},
		{"time that moved to another kind", "/", []document.Kernel{row("other", "", 5.1, 1), row("norm", "", -5, 1)}},
	} {
		sum := 0.0
		for _, k := range c.rows {
			if k.Name == "" {
				sum += k.Change
			}
		}
		c.rows = append(c.rows, row(document.AllKinds, "", sum, 1))
		slices.SortStableFunc(c.rows, func(a, b document.Kernel) int { return cmp.Compare(b.Weight(), a.Weight()) })
		kind, operation, _ := kernelCause(c.rows)
		Equal(t, c.why, kind.Kind+"/"+operation.Name, c.want)
	}
}
