package report

import (
	"fmt"
	"slices"

	"github.com/orchestrator/orchestrator/internal/results/chart"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/page"
)

const maxCharts = 24

// sections puts first what decides, then what explains it, and last what lets a reader check it.
func (v view) sections() []*page.Section {
	tables := v.mainTables()
	all := []*page.Section{{ID: "failures", Title: "What failed", Failures: v.failures(), Tables: tables.failures}}
	caveats := caveatSection(slices.Concat(v.why(), v.caveats().all()))
	arms := v.armSection()
	roles := v.deploymentSection()
	answers := v.answerSection(tables.answers)
	figures := &page.Section{ID: "figures", Title: "Measurements", Folded: len(v.Gates) > 0 && !v.Smoke}
	figures.Tables = slices.Concat(tables.measurements, tables.figures, page.Filled(v.serverFigures()))
	if v.showsResults() && len(v.rankings()) > 0 {
		all = append(all, v.frontierSection(nil))
	}
	switch {
	case v.Blocks.Analyzed == 0, v.Smoke && v.Verdict != document.Invalid:
		all = append(all, caveats, arms, roles, figures)
	case v.Verdict == document.Invalid:
		// A candidate that did not fail still has its result.
		known := slices.DeleteFunc(slices.Clone(v.judged), func(j judged) bool { return !j.Estimate.Known() })
		all = append(all, answers, v.effectSection(known), caveats, arms, roles, v.timeSection(), v.laneSection(),
			figures)
	case len(v.Arms) == 1:
		// With nothing to compare, the figures are the result.
		all = append(all, v.effectSection(v.judged), v.curveSection(), figures, caveats, arms, roles,
			v.timeSection(), v.laneSection())
	default:
		guards := &page.Section{ID: "guards", Title: "Automatic checks", Tables: tables.guards}
		all = append(all, v.effectSection(v.judged), v.diagnosisSection(), guards, caveats,
			arms, roles, v.curveSection(),
			v.timeSection(), v.laneSection(), answers, figures)
	}
	return append(all,
		&page.Section{
			ID: "noise", Title: "Noise", Tables: tables.noise, Folded: true,
			Lead: "How much the figures vary by chance. " + notesOn(v.judged),
		},
		&page.Section{
			ID: "machines", Title: "Machines", Tables: page.Filled(v.gpuFigures(), v.launches(), v.launchedProcesses()),
			Folded: true,
		},
		&page.Section{ID: "provenance", Title: "Provenance", Tables: page.Filled(v.provenance()), Folded: true},
		&page.Section{ID: termsID, Title: page.TermsHeading, Tables: page.Filled(v.definitions())},
	)
}

func (r result) effectSection(all []judged) *page.Section {
	s := &page.Section{ID: "effects", Title: "Effects"}
	if len(all) == 0 {
		return s
	}
	s.Lead = "Each row is one metric in one lane (a workload at one load). The dot is the estimate, and the bar " +
		"its confidence interval."
	if slices.ContainsFunc(all, func(j judged) bool { return j.gate != nil }) {
		s.Lead += " The shaded side is beyond the gate's limit."
	}
	if slices.ContainsFunc(all, func(j judged) bool { return j.gate == nil && j.verdict != "" }) {
		s.Lead += " Without a gate, better and worse mean that a change is statistically significant."
	}
	if len(all) > page.MaxRows {
		s.Note = fmt.Sprintf("The gravest %d of %d; the JSON report has all. ", page.MaxRows, len(all))
		all = all[:page.MaxRows]
	}
	s.Forests = r.forests(all)
	s.Terms = metricTerms(all)
	return s
}

func (v view) armSection() *page.Section {
	if len(v.Arms) == 1 {
		return &page.Section{ID: "arms", Title: "What was measured", Arms: v.armCards()}
	}
	return &page.Section{
		ID: "arms", Title: "What was compared", Arms: v.armCards(),
		Lead: "An arm is one way to run the server. Each is shown with the settings that the others do not all share.",
	}
}

func (v view) curveSection() *page.Section {
	s := &page.Section{ID: "curves", Title: "Under load"}
	s.Charts = slices.Concat(v.searchCharts(), v.loadCharts(), v.depthCharts())
	s.Lead = v.drawnNote()
	if len(s.Charts) > maxCharts {
		s.Note = fmt.Sprintf("The first %d of %d charts.", maxCharts, len(s.Charts))
		s.Charts = s.Charts[:maxCharts]
	}
	return s
}

func (v view) drawnNote() string {
	if len(v.Arms) <= chart.Colours {
		return ""
	}
	return fmt.Sprintf("A chart shows the baseline and %d candidates: the best and the worst.", chart.Colours-1)
}

func (v view) laneSection() *page.Section {
	s := &page.Section{ID: "lanes", Title: "Lanes", Lanes: v.laneCards()}
	s.Lead = "Those that need attention come first; caution marks one with a finding that no gate shows. " +
		"A launch is one start of an arm's server. " + v.drawnNote()
	if len(s.Lanes) > v.detailedLanes() {
		s.Note = fmt.Sprintf("The first %d lanes have charts and every metric; the JSON report has those of all %d.",
			v.detailedLanes(), len(s.Lanes))
	}
	return s
}

func (v view) answerSection(tables []*page.Table) *page.Section {
	return &page.Section{ID: "answers", Title: "Answers", Tables: tables, Cases: v.differingCases(v.lanesByAttention())}
}
