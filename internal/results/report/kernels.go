package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	shownOperations = 10
	// A cause makes at least this share of the largest change of any kind. A smaller one would distract from that.
	leastCauseShare = 0.2
	// A row is shown if it is significant, or takes this share of its step in either arm.
	leastShownShare = 0.005
)

// OfTraces is the report of two sets of trace files, whose rows are all of candidate B.
func OfTraces(baseline, candidate string, diagnosis *document.Diagnosis) Report {
	r := result{&document.Document{
		Arms: map[string]*document.Arm{"A": {Name: baseline}, "B": {Name: candidate}}, Diagnosis: diagnosis,
	}}
	build := func(form) *page.Page {
		p := &page.Page{
			Title:    "traces",
			Headline: cmp.Or(r.kernelSentence("B"), "No operation is shown to make a step slower or faster."),
			Tables:   r.kernelTables(), Caveats: diagnosis.Notes,
		}
		p.AddSections(&page.Section{ID: "kernels", Title: "Operations", Tables: p.Tables}, caveatSection(p.Caveats))
		return p
	}
	return Report{writeJSON: asJSON(diagnosis), build: build}
}

// kernelsOf lists a candidate's rows, the weightiest first.
func (r result) kernelsOf(candidate string) []document.Kernel {
	if r.Diagnosis == nil {
		return nil
	}
	ofOther := func(k document.Kernel) bool { return k.Candidate != candidate }
	return slices.DeleteFunc(slices.Clone(r.Diagnosis.Kernels), ofOther)
}

// kernelSentence names the operation that explains most of a candidate's change, if the traces show one.
func (r result) kernelSentence(candidate string) string {
	rows := r.kernelsOf(candidate)
	kind, operation, found := kernelCause(rows)
	if !found {
		return ""
	}
	cause := kind.Kind + " " + changeWithBounds(kind)
	switch {
	case operation.Name != "" && isStated(kind) && math.Abs(operation.Change) < 0.8*math.Abs(kind.Change):
		cause += fmt.Sprintf(", of which %s %s", operationName(operation.Name), signedTime(operation.Change))
	case operation.Name != "":
		cause = fmt.Sprintf("%s (%s) %s", operationName(operation.Name), kind.Kind, changeWithBounds(operation))
	}
	whole := wholeStep(rows, kind.Stage)
	step := fmt.Sprintf("%s (%s → %s)", stepName(kind.Stage), duration(whole.Baseline), duration(whole.Value))
	if kind.Pairs == 1 {
		return fmt.Sprintf("One pair of traces gives no interval; the largest difference in %s is %s.", step, cause)
	}
	return fmt.Sprintf("Profile of %s: %s.", step, cause)
}

// isStated holds where the interval excludes zero. A lone pair has none, and the sentence then claims no cause.
func isStated(k document.Kernel) bool { return k.Significant() || k.Pairs == 1 && k.Change != 0 }

// kernelCause goes by kinds first, since a kernel that only changed its name shows as two large changes. The operation
// is the one that makes at least a third of its kind's, if any does.
func kernelCause(rows []document.Kernel) (kind, operation document.Kernel, found bool) {
	largest := 0.0
	for _, kind := range rows {
		if kind.Name != "" || kind.Kind == document.AllKinds || !movesItsStep(kind, wholeStep(rows, kind.Stage)) {
			continue
		}
		largest = max(largest, kind.Weight())
		if kind.Weight() == 0 || kind.Weight() < leastCauseShare*largest {
			break
		}
		at := slices.IndexFunc(rows, func(k document.Kernel) bool {
			return k.Name != "" && k.Stage == kind.Stage && k.Kind == kind.Kind && isStated(k) &&
				k.Change/kind.Change >= 1.0/3
		})
		// Past 1.5, other operations of the kind make up for much of its change.
		if at >= 0 && rows[at].Change/kind.Change < 1.5 && !isOnlyItsKind(rows[at]) {
			return kind, rows[at], true
		}
		if isStated(kind) {
			return kind, document.Kernel{}, true
		}
	}
	return kind, operation, false
}

// movesItsStep is false for a kind that went against its step, or whose time only moved to or from another kind.
func movesItsStep(kind, step document.Kernel) bool {
	share := step.Change / kind.Change
	return share > 0 && (step.Significant() || share >= 0.5)
}

// isOnlyItsKind holds for idle and waiting time, which are no operations and have no calls.
func isOnlyItsKind(k document.Kernel) bool { return k.BaselineCalls+k.Calls == 0 }

func wholeStep(rows []document.Kernel, stage string) document.Kernel {
	for _, k := range rows {
		if k.Stage == stage && k.Kind == document.AllKinds {
			return k
		}
	}
	return document.Kernel{}
}

func stepName(stage string) string {
	switch stage {
	case document.UnlabelledStage:
		return "a step"
	case document.WholeTraceStage:
		return "the whole trace"
	}
	return "a " + stage + " step"
}

var signatureNoise = strings.NewReplacer("void ", "", "at::native::", "", "(anonymous namespace)::", "")

// operationName shortens a kernel's signature, which can run to thousands of characters.
func operationName(name string) string { return text.Clip(signatureNoise.Replace(name), 72) }

func duration(seconds float64) string { return figure.Quantity(document.Number(seconds), "s") }

func kernelBounds(k document.Kernel) string {
	if !k.Low.Known() || !k.High.Known() || float64(k.High-k.Low) > 1000*(k.Baseline+k.Value) {
		return ""
	}
	return signedTime(float64(k.Low)) + " to " + signedTime(float64(k.High))
}

func changeWithBounds(k document.Kernel) string {
	if bounds := kernelBounds(k); bounds != "" {
		return signedTime(k.Change) + " (" + bounds + ")"
	}
	return signedTime(k.Change)
}

// traceExports gives the command that fetches the traces behind each candidate's rows.
func (r result) traceExports() (steps []page.Step) {
	for _, k := range r.Diagnosis.Kernels {
		step := page.Step{
			Purpose: "Get the profiler's traces",
			Command: commandFrom(r.Origin, "export", k.Experiment, "--format", "artifacts", "--out", "traces"),
		}
		if k.Experiment != "" && step.Command != "" && !slices.Contains(steps, step) {
			steps = append(steps, step)
		}
	}
	return steps
}

// kernelTables compares the profiler's traces: for each candidate, by kind and by operation.
func (r result) kernelTables() (tables []*page.Table) {
	for candidate := 'B'; r.Arms[string(candidate)] != nil; candidate++ {
		rows := r.kernelsOf(string(candidate))
		if len(rows) == 0 {
			continue
		}
		arms := r.armName(string(candidate)) + " against " + r.armName("A")
		kinds, operations := kernelTable("Time in a step, by kind: "+arms), kernelTable("By operation: "+arms)
		for _, k := range rows {
			whole := wholeStep(rows, k.Stage)
			matters := k.Significant() || max(k.Baseline, k.Value) >= leastShownShare*max(whole.Baseline, whole.Value)
			switch {
			case !matters:
			case k.Name == "":
				kinds.Add(kernelCells(k, k.Kind)...)
			case len(operations.Rows) < shownOperations && !isOnlyItsKind(k):
				operations.Add(kernelCells(k, operationName(k.Name))...)
			}
		}
		isPart := func(cells []string) int { return map[bool]int{true: 1}[cells[1] != document.AllKinds] }
		slices.SortStableFunc(kinds.Rows, func(a, b []string) int {
			return cmp.Or(strings.Compare(a[0], b[0]), isPart(a)-isPart(b))
		})
		kinds.Columns[1].Header = "kind"
		kinds.Note = kernelBasis(rows)
		operations.Note = "The largest changes; the JSON report has more, with whole names."
		tables = append(tables, page.Filled(kinds.Tidy(), operations.Tidy())...)
	}
	return tables
}

func kernelTable(title string) *page.Table {
	return page.NewTable(title, page.Text("step", "operation"),
		page.Figures("baseline", "candidate", "change", "confidence interval"), page.Text("calls"))
}

func kernelCells(k document.Kernel, name string) []string {
	calls := k.Presence
	if calls == "" && math.Abs(k.Calls-k.BaselineCalls) > 0.01*k.BaselineCalls {
		calls = figure.Plain(document.Number(k.BaselineCalls)) + " → " + figure.Plain(document.Number(k.Calls))
	}
	return []string{
		k.Stage, name, duration(k.Baseline), duration(k.Value), signedTime(k.Change), kernelBounds(k), calls,
	}
}

func kernelBasis(rows []document.Kernel) string {
	first := rows[0]
	what := "Time of GPU kernels"
	if first.Device == document.OnCPU {
		what = "Self time of CPU operators"
	}
	var steps []string
	for _, k := range rows {
		if k.Kind == document.AllKinds && k.Stage != document.WholeTraceStage {
			steps = append(steps, text.Count(k.Steps, strings.TrimPrefix(stepName(k.Stage), "a ")))
		}
	}
	what += " under the profiler"
	if first.Lane != "" {
		what += " in lane " + first.Lane
	}
	if len(steps) > 0 {
		what += ", over " + strings.Join(steps, " and ") + " of like size"
	} else {
		what += ", in total, since the traces mark no steps"
	}
	if first.Pairs == 1 {
		return what + ". One pair of traces gives no interval, so any difference may be chance."
	}
	return fmt.Sprintf("%s, from %d pairs of launches. The intervals hold together at 95%%.", what, first.Pairs)
}
