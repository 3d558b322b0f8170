package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/document"
)

func (r studyResult) sheet() *sheet {
	s := &sheet{
		Title: r.Name, Byline: byline(r.ID, moment(r.Submitted), r.Submitter),
		Verdict: string(r.Verdict), Badge: strings.ReplaceAll(cmp.Or(r.Outcome, r.State), "_", " "),
		Headline: r.Headline(), Basis: r.Basis(), Why: fold(r.Causes(), firstScreenItems),
	}
	switch {
	case !r.Finished():
		s.Decision = "No answer yet"
	case r.Verdict == document.Invalid && r.IfInvalid == "":
		s.Decision = "This study cannot be judged"
	default:
		s.Decision = cmp.Or(r.Decision, r.Name+": "+s.Badge)
	}
	s.Simulated = r.Confirmation != nil && r.Confirmation.Simulated
	s.setCommand(r.Advice(), r.nextCommand(), "")
	s.Sections = slices.DeleteFunc(r.sections(), (*section).isEmpty)
	return s
}

// nextCommand is that of the advice which every kind of study gives.
func (r studyResult) nextCommand() string {
	switch {
	case r.State == "running":
		return r.command("watch", r.ID)
	case !r.Finished():
		return r.command("resume", r.ID)
	case r.Confirmation != nil:
		return r.command("report", r.Confirmation.ID)
	}
	return ""
}

func (r studyResult) sections() []*section {
	all := []*section{{ID: "paste", Title: r.PasteTitle, Paste: r.Paste}}
	if r.Confirmation != nil {
		confirmation := result{r.Confirmation}
		effects := confirmation.effectSection(gravestFirst(confirmation.judgements()))
		effects.Title = "Confirmation"
		effects.Lead = "The claim rests on this fresh experiment alone. " + effects.Lead
		all = append(all, effects)
	}
	return append(all,
		&section{ID: "doubts", Title: "What to distrust", List: fold(r.Doubts(), unfoldedDoubts)},
		&section{
			ID: "results", Title: "Results", Bars: r.Bars, Charts: r.Charts, Tables: filled(slices.Clone(r.Tables)...),
		},
		&section{ID: "steps", Title: "Steps", Tables: filled(r.StepTable())},
	)
}
