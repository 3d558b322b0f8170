package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
)

// maxStatedCauses bounds a list. The table of times has the figures of all.
const maxStatedCauses = 12

// OfDiagnosis is the report that says why an experiment's arms differ.
func OfDiagnosis(d *document.Document) Report {
	return Report{writeJSON: asJSON(d.Diagnosis), build: result{d}.diagnosisPage}
}

func (r result) diagnosisPage(f form) *page.Page {
	p := r.opening()
	if r.Diagnosis == nil {
		return p
	}
	if operation := r.leadingKernel(); operation != "" {
		p.Cause = strings.TrimSpace(p.Cause + " " + operation)
	}
	if p.Next = r.traceExports(); len(p.Next) > 0 {
		p.Main = p.Next[0]
	}
	section := r.diagnosisSection()
	if f == short {
		p.Why = slices.DeleteFunc(section.List, func(cause string) bool { return strings.Contains(p.Cause, cause) })
		p.Tables = slices.Concat(section.Tables, page.Filled(r.timelineTables()...))
		p.Caveats = r.Diagnosis.Notes
		return p
	}
	p.Byline = byline(r.ID, figure.Time(r.Provenance.Submitted), r.Provenance.Submitter)
	p.Badge = r.badge()
	p.Simulated = r.Simulated
	section.Note = ""
	p.AddSections(section, caveatSection(r.Diagnosis.Notes), newView(r.Document).timeSection())
	return p
}

// leadingKernel is for the candidate that the headline is about.
func (r result) leadingKernel() string {
	if !r.explainsHeadline() {
		return ""
	}
	return r.kernelSentence(r.lead().candidate)
}

func (r result) diagnosisSection() *page.Section {
	s := &page.Section{ID: "diagnosis", Title: "Why they differ"}
	if r.Diagnosis == nil {
		return s
	}
	s.Lead = "Where a request's time went, what really ran, and which counters moved. None of it affects the verdict."
	s.List = r.statedCauses()
	tables := []*page.Table{r.timeTable(), r.changeTable(), r.counterTable()}
	s.Tables = page.Filled(append(tables, r.kernelTables()...)...)
	s.Note = strings.Join(r.Diagnosis.Notes, " ")
	return s
}

// statedCauses gives each total that changed, unless its figures are those of another.
func (r result) statedCauses() (stated []string) {
	for _, c := range r.Diagnosis.Causes {
		if c.Total.Part == document.PartAfterFirstToken && r.hasCause(c, document.PartEndToEnd) {
			continue
		}
		if len(r.Arms) == 2 && len(r.LaneOrder) == 1 {
			stated = append(stated, spellCause(c))
		} else {
			stated = append(stated, fmt.Sprintf("%s%s: %s", r.armName(c.Candidate), r.inLane(c.Lane), spellCause(c)))
		}
	}
	for _, letter := range r.letters()[1:] {
		if operation := r.kernelSentence(letter); operation != "" && (len(r.Arms) > 2 || r.leadingKernel() == "") {
			stated = append(stated, r.armName(letter)+": "+operation)
		}
	}
	if len(stated) == 0 && len(r.Diagnosis.Time) > 0 {
		return []string{"No part of a request's time differs significantly."}
	}
	return page.FirstOf(stated, maxStatedCauses)
}

func (r result) hasCause(like document.Cause, total document.Part) bool {
	return slices.ContainsFunc(r.Diagnosis.Causes, func(c document.Cause) bool {
		return c.Lane == like.Lane && c.Candidate == like.Candidate && c.Total.Part == total
	})
}

// placeCells name a lane and a candidate, where there are several.
func (r result) placeCells(lane, candidate string) []string {
	cells := []string{"", ""}
	if len(r.LaneOrder) > 1 {
		cells[0] = lane
	}
	if len(r.Arms) > 2 {
		cells[1] = r.armName(candidate)
	}
	return cells
}

func (r result) timeTable() *page.Table {
	t := page.NewTable("Where the time went (mean of a request)",
		page.Text("lane", "arm", "part"), page.Figures("baseline", "candidate", "change", "confidence interval"),
		page.Text(""))
	for _, part := range r.Diagnosis.Time {
		scale := scaleFor(max(part.Baseline, part.Baseline+part.Change))
		interval, word := figure.Unknown, ""
		if part.Low.Known() {
			interval = fmt.Sprintf("%s to %s", scale.spell(part.Low), scale.spell(part.High))
		}
		if part.IsClear() {
			word = map[bool]string{true: "longer", false: "shorter"}[part.Change > 0]
		}
		t.Add(append(r.placeCells(part.Lane, part.Candidate), partNames[part.Part],
			figure.Quantity(part.Baseline, "s"), figure.Quantity(part.Baseline+part.Change, "s"),
			scale.spell(part.Change), interval, word)...)
	}
	isCounted := func(c document.TimeChange) bool { return c.Part == document.PartDecode }
	if slices.ContainsFunc(r.Diagnosis.Time, isCounted) {
		t.Note = "Outside the engine is what its counters miss: its front end, a router, the network, the client."
	}
	return t.Tidy()
}

func (r result) counterTable() *page.Table {
	t := page.NewTable("Counters that changed significantly",
		page.Text("lane", "arm", "process", "counter"), page.Figures("baseline", "candidate"))
	for _, c := range r.Diagnosis.Counters {
		indicator, isKnown := metric.FindIndicator(c.Name)
		if !isKnown {
			t.Note = "An engine's own counter is given for one request, and a histogram as its mean."
		}
		t.Add(append(r.placeCells(c.Lane, c.Candidate), c.Process, indicator.Label,
			counterValue(c.Baseline, indicator), counterValue(c.Value, indicator))...)
	}
	return t.Tidy()
}
