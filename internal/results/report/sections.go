package report

import (
	"fmt"
	"slices"

	"github.com/orchestrator/orchestrator/internal/results/document"
)

// sections puts first what decides, then what explains it, and last what lets a reader check it.
func (v view) sections() []*section {
	tables := map[topic][]*Table{}
	for _, t := range v.MainTables() {
		tables[t.topic] = append(tables[t.topic], t)
	}
	all := []*section{{ID: "failures", Title: "What failed", Failures: v.Failures, Tables: tables[ofFailures]}}
	doubts := &section{ID: "doubts", Title: "What to distrust"}
	doubts.List = fold(v.capitalised(v.Doubts()...), unfoldedDoubts)
	arms := v.armSection()
	answers := v.answerSection(tables[ofAnswers])
	figures := &section{ID: "figures", Title: "Measurements"}
	figures.Tables = filled(append(tables[ofFigures], v.serverFigures())...)
	switch {
	case v.Blocks.Analyzed == 0, v.Smoke && v.Verdict != document.Invalid:
		all = append(all, doubts, arms, figures)
	case v.Verdict == document.Invalid:
		// A candidate that did not fail still has its result.
		known := slices.DeleteFunc(slices.Clone(v.judged), func(j judged) bool { return !j.Estimate.Known() })
		all = append(all, answers, v.effectSection(known), doubts, arms, v.laneSection(), figures)
	case len(v.Arms) == 1:
		// With nothing to compare, the figures are the result.
		all = append(all, v.effectSection(v.judged), v.curveSection(), figures, doubts, arms, v.laneSection())
	default:
		guards := &section{ID: "guards", Title: "Automatic checks", Tables: tables[ofGuards]}
		all = append(all, v.effectSection(v.judged), guards, doubts, arms, v.curveSection(), v.laneSection(),
			answers, figures)
	}
	return append(all,
		&section{ID: "noise", Title: "Noise", Tables: tables[ofNoise], Lead: "How much of a difference chance makes."},
		&section{ID: "machines", Title: "Machines", Tables: filled(v.gpuFigures(), v.launches())},
		&section{ID: "provenance", Title: "Provenance", Tables: filled(v.provenance())},
		&section{ID: "terms", Title: "Terms", Terms: basicTerms, Tables: filled(v.definitions())},
	)
}

func (r result) effectSection(all []judged) *section {
	s := &section{ID: "effects", Title: "Effects"}
	if len(all) == 0 {
		return s
	}
	s.Lead = "Each row is one metric in one lane, a workload under one load. The dot is the estimate, and the bar " +
		"its interval: where the truth lies, allowing for chance."
	if slices.ContainsFunc(all, func(j judged) bool { return j.gate != nil }) {
		s.Lead += " Shading is beyond a gate, the limit that the plan set."
	}
	if slices.ContainsFunc(all, func(j judged) bool { return j.gate == nil && j.verdict != "" }) {
		s.Lead += " Without a gate, better and worse mean that a change is beyond chance."
	}
	if len(all) > maxRows {
		s.Note = fmt.Sprintf("The gravest %d of %d; the JSON report has all. ", maxRows, len(all))
		all = all[:maxRows]
	}
	s.Forests = r.forests(all)
	s.Note += notesOn(all)
	s.Terms = metricTerms(all)
	return s
}

func (v view) armSection() *section {
	if len(v.Arms) == 1 {
		return &section{ID: "arms", Title: "What was measured", Arms: v.armCards()}
	}
	return &section{
		ID: "arms", Title: "What was compared", Arms: v.armCards(),
		Lead: "An arm is one way to run the server. Each is shown with the settings that the others do not all share.",
	}
}

func (v view) curveSection() *section {
	s := &section{ID: "curves", Title: "Under load"}
	s.Charts = slices.Concat(v.searchCharts(), v.loadCharts(), v.depthCharts())
	s.Lead = v.drawnNote()
	if len(s.Charts) > maxCharts {
		s.Note = fmt.Sprintf("The first %d of %d charts.", maxCharts, len(s.Charts))
		s.Charts = s.Charts[:maxCharts]
	}
	return s
}

func (v view) drawnNote() string {
	if len(v.Arms) <= armColours {
		return ""
	}
	return fmt.Sprintf("A chart shows the baseline and %d candidates: first those that need attention, "+
		"then those that are recommended.", armColours-1)
}

func (v view) laneSection() *section {
	s := &section{ID: "lanes", Title: "Lanes", Lanes: v.laneCards()}
	s.Lead = "Those that need attention come first; caution marks one with a finding that no gate shows. " +
		"A launch is one start of an arm's server. " + v.drawnNote()
	if len(s.Lanes) > v.detailedLanes() {
		s.Note = fmt.Sprintf("The first %d lanes have charts and every metric; the JSON report has those of all %d.",
			v.detailedLanes(), len(s.Lanes))
	}
	return s
}

func (v view) answerSection(tables []*Table) *section {
	return &section{ID: "answers", Title: "Answers", Tables: tables, Cases: v.differingCases(v.lanesByAttention())}
}
