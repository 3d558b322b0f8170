package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/chart"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
)

const maxRankingBars = 30

// tuning words what tune found.
type tuning struct{ studyResult }

func wordTuning(r studyResult) studyWording {
	t := tuning{r}
	w := studyWording{
		Answer:  t.answer(),
		Opening: []*page.Table{t.ranking(), t.removed()},
		Details: []*page.Table{t.variables()},
		Bars:    t.rankingBars(),
		Next:    t.next(),
		Shown: func(f document.Finding) bool {
			isRemoved := func(arm document.Ranked) bool { return arm.Name == f.Arm && arm.Failure != nil }
			return slices.ContainsFunc(t.Ranking, isRemoved)
		},
	}
	w.Decision = "Keep " + quoted(t.Baseline) + ": no gain was confirmed"
	if t.Winner == nil {
		return w
	}
	w.Decision = "The winner is " + quoted(t.Winner.Name)
	if t.Confirmation.Simulated {
		w.Decision = simulationOnly + "the winner is " + quoted(t.Winner.Name)
	}
	w.Cause = result{t.Confirmation}.causeLine()
	w.Paste = t.paste()
	w.Opening = []*page.Table{t.otherSettings(), t.ranking()}
	w.Details = append(w.Details, t.removed())
	w.Caveats = t.removalNote()
	return w
}

func (t tuning) removalNote() []string {
	removed := slices.DeleteFunc(slices.Clone(t.Ranking), func(arm document.Ranked) bool { return arm.Failure == nil })
	if len(removed) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%d of the %d candidates failed or missed a limit, and left the search; "+
		"the details say why", len(removed), len(t.Ranking))}
}

// paste has the commands in the order in which an agent runs them.
func (t tuning) paste() page.Verbatim {
	var roles []string
	for _, role := range t.Winner.Roles {
		// No shell gives them their addresses, so they stand as comments.
		roles = append(roles, "# "+text.Line(describeRole(role)))
	}
	all := []string{t.Winner.Build, t.Winner.Setup, t.Winner.Command, strings.Join(roles, "\n"), t.Winner.Teardown}
	var keys, lines []string
	for i, key := range []string{"build", "setup", "command", "roles", "teardown"} {
		if all[i] != "" {
			keys = append(keys, key)
			lines = append(lines, all[i])
		}
	}
	if len(keys) > 1 {
		keys = append(keys[:len(keys)-2], strings.Join(keys[len(keys)-2:], " and "))
	}
	return page.Verbatim{Title: "The winner's " + strings.Join(keys, ", "), Text: strings.Join(lines, "\n")}
}

// otherSettings holds what the commands to paste do not, since the winning value may be there.
func (t tuning) otherSettings() *page.Table {
	table := newTable("The winner's other settings", page.Text("key", "value"))
	arm := t.Confirmation.Arms["B"]
	if len(t.Winner.Roles) > 0 && len(arm.Env) > 0 {
		table.Add("env", strings.Join(text.Assignments(arm.Env), " "))
	}
	for _, row := range [][]string{
		{"url", t.Winner.URL}, {"model", arm.Model}, {"request", arm.Request},
		{"headers", strings.Join(text.Assignments(t.Winner.Headers), ", ")},
		{"before_phase", t.Winner.BeforePhase}, {"after_phase", t.Winner.AfterPhase},
	} {
		if row[1] != "" && row[1] != "{}" {
			table.Add(row...)
		}
	}
	return table
}

func betterOf(part document.Objective) metric.Direction { return metric.Find(part.Metric).Better }

func (t tuning) objective() string {
	if len(t.Objective) == 1 {
		return metric.Label(t.Objective[0].Metric)
	}
	var terms []string
	for _, part := range t.Objective {
		term := metric.Label(part.Metric)
		if betterOf(part) != betterOf(t.Objective[0]) {
			term = "1/" + term
		}
		if !slices.Contains(terms, term) {
			terms = append(terms, term)
		}
	}
	lanes := text.Count(len(t.Objective), "lane")
	return fmt.Sprintf("the geometric mean of %s over %s", strings.Join(terms, " and "), lanes)
}

func (t tuning) answer() string {
	if t.Confirmation == nil {
		return "the study used up its launches before it could test the best candidate against the baseline"
	}
	confirmation := result{t.Confirmation}
	switch {
	case t.Winner == nil && t.Confirmation.RecommendCandidate:
		return fmt.Sprintf("%s is no better than %s by %s",
			confirmation.armName("B"), t.Baseline, t.objective())
	case t.Winner == nil:
		return t.confirmed()
	case len(t.Objective) == 1 || t.Winner.Change == nil:
		return "in a fresh experiment, " + t.confirmed()
	}
	return fmt.Sprintf("in a fresh experiment, %s is %s better than %s: %s changes by %s%s", t.Winner.Name,
		figure.Percent(t.Winner.Gain), t.Baseline, t.objective(),
		figure.InWords(*t.Winner.Change), confirmation.catches("B"))
}

// confirmed is what the confirmation found.
func (t tuning) confirmed() string {
	confirmation := result{t.Confirmation}
	lead := confirmation.lead()
	if len(confirmation.tradeOffs("B")) > 0 {
		// The catches tell of the answers.
		lead = confirmation.leadOnFigures()
	}
	return lead.text + confirmation.catches("B")
}

func (t tuning) next() []page.Step {
	switch {
	case t.Verdict == document.Invalid && len(t.Steps) > 0:
		return []page.Step{t.mendFault("fix the failure and tune again", t.Steps[0].Experiment)}
	case t.Confirmation == nil && hasFinding(t.Findings, finding.LaunchBound):
		return todo("tune again with a higher --max-launches")
	case t.Confirmation == nil:
		return nil
	case t.Winner != nil && t.Confirmation.Simulated:
		return todo("tune a real server before you decide")
	case t.Winner != nil:
		return []page.Step{{
			Purpose: "switch to the winner's settings. To check its other metrics first",
			Command: t.command("report", t.Confirmation.ID, "--verbose"),
		}}
	}
	keep := "keep " + quoted(t.Baseline) + ". To look for a smaller gain, submit a plan with only that and " +
		quoted(result{t.Confirmation}.armName("B")) + ", and more blocks"
	return append(todo(keep), todo(result{t.Confirmation}.remedies()...)...)
}

// ranked lists the arms that have a figure, and were not removed.
func (t tuning) ranked() []document.Ranked {
	return slices.DeleteFunc(slices.Clone(t.Ranking), func(arm document.Ranked) bool { return !arm.Behind.Known() })
}

// shareOfBest is the smaller of two objectives over the larger, where one is behind the best by so many percent.
func (t tuning) shareOfBest(behind document.Number) float64 {
	// A document that names no direction has every figure as if lower were better.
	if t.Better == string(metric.Higher) {
		return 1 - float64(behind)/100
	}
	return 1 / (1 + float64(behind)/100)
}

// againstBest is (B − A) / A, where A is the best.
func (t tuning) againstBest(behind document.Number) string {
	ratio := t.shareOfBest(behind)
	if betterOf(t.Objective[0]) == metric.Lower {
		ratio = 1 / ratio
	}
	return figure.Change(document.Number(100*(ratio-1)), document.UnitPercent)
}

func (t tuning) ranking() *page.Table {
	table := newTable("Ranking",
		page.Figures("rank"), page.Text("arm"), page.Figures("launches", "against rank 1"), page.Meters())
	for i, arm := range t.ranked() {
		table.Add(fmt.Sprint(i+1), arm.Name, fmt.Sprint(arm.Launches),
			t.againstBest(arm.Behind), textBar(t.shareOfBest(arm.Behind)))
	}
	table.Note = "Rough figures for " + t.objective() + ". Slow arms are dropped early, so they have fewer launches."
	return t.cut(table)
}

func (t tuning) rankingBars() []*chart.Bars {
	ranked := t.ranked()
	if len(ranked) == 0 {
		return nil
	}
	picture := &chart.Bars{Title: "The ranking"}
	picture.Note = "Longer is better. A figure is the arm's " + t.objective() + " against rank 1."
	if len(ranked) > maxRankingBars {
		picture.Note += fmt.Sprintf(" These are the first %d of %d.", maxRankingBars, len(ranked))
		ranked = ranked[:maxRankingBars]
	}
	longest := 1.0
	for _, arm := range ranked {
		longest = max(longest, t.shareOfBest(arm.Behind))
	}
	for _, arm := range ranked {
		bar := chart.Bar{
			Name: arm.Name, Figure: t.againstBest(arm.Behind),
			Percent: math.Round(1000*t.shareOfBest(arm.Behind)/longest) / 10,
		}
		if t.Winner != nil && t.Winner.Name == arm.Name {
			bar.Tone = "good"
		}
		picture.Bars = append(picture.Bars, bar)
	}
	return []*chart.Bars{picture}
}

func (t tuning) variables() *page.Table {
	table := newTable("What each variable does",
		page.Text("variable", "value"), page.Figures("arms", "removed", "against the best"), page.Meters())
	if t.Verdict == document.Invalid {
		return table
	}
	for _, variable := range t.Variables {
		for _, level := range variable.Values {
			removed, bar := "", ""
			if level.Removed > 0 {
				removed = fmt.Sprint(level.Removed)
			}
			if level.Behind.Known() {
				bar = textBar(t.shareOfBest(level.Behind))
			}
			table.Add(variable.Name, level.Value, fmt.Sprint(level.Arms), removed, t.againstBest(level.Behind), bar)
		}
	}
	table.Note = "Each value is compared with the variable's best, while the other variables stay the same. " +
		"A value that has no such comparison has no figure. Effects of two variables together do not show."
	// A few variables have many more values than the ranking has places.
	t.listed = min(page.MaxRows, 3*t.listed)
	return t.cut(table)
}

func (t tuning) removed() *page.Table {
	table := newTable("Removed", page.Text("arm", "why"), t.ids("experiment and launch"))
	for _, arm := range t.Ranking {
		if arm.Failure == nil {
			continue
		}
		isRemoval := func(f document.Finding) bool { return f.Arm == arm.Name && f.Message == *arm.Failure }
		why, logs := text.Clip(*arm.Failure, 200), arm.RemovedIn
		if at := slices.IndexFunc(t.Findings, isRemoval); at >= 0 {
			why = describeRemoval(t.Findings[at])
			logs = strings.TrimSpace(logs + " " + t.Findings[at].Detail.LogName())
		}
		table.Add(arm.Name, why, logs)
	}
	return t.cut(table)
}

// describeRemoval ends with the last two lines that a crashed server wrote, which usually say why.
func describeRemoval(f document.Finding) string {
	why := text.Clip(f.Message, 200)
	if f.Code != finding.LaunchFailed {
		return why
	}
	why = strings.Replace(why, " of arm "+f.Arm, "", 1)
	if last := f.Detail.LastWords(); last != "" {
		why += " | " + last
	}
	return why
}
