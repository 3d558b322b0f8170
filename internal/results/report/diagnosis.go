package report

import (
	"slices"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/page"
)

// OfDiagnosis is the report that says why an experiment's arms differ.
func OfDiagnosis(d *document.Document) Report {
	return Report{writeJSON: asJSON(d.Diagnosis), build: result{d}.diagnosisPage}
}

func (r result) diagnosisPage(form) *page.Page {
	p := &page.Page{ID: r.ID, Title: r.Name, Verdict: string(r.Verdict), Headline: r.headline()}
	if r.Diagnosis == nil {
		return p
	}
	p.Basis = r.kernelSentence("B") + changedSentence(r.Diagnosis.Changes)
	p.Tables = page.Filled(slices.Concat([]*page.Table{r.changeTable()}, r.kernelTables(), r.timelineTables())...)
	p.Caveats = r.Diagnosis.Notes
	return p
}
