package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
)

const maxRankingBars = 30

// tuning words what tune found.
type tuning struct{ studyResult }

func wordTuning(r studyResult) studyWording {
	t := tuning{r}
	w := studyWording{
		Answer: t.answer(),
		Tables: []*Table{t.ranking(), t.variables(), t.removed()},
		Bars:   t.rankingBars(),
		Next:   t.next(),
		Shown: func(f document.Finding) bool {
			isRemoved := func(arm document.Ranked) bool { return arm.Name == f.Arm && arm.Failure != nil }
			return slices.ContainsFunc(t.Ranking, isRemoved)
		},
	}
	w.Decision = "Keep " + t.Baseline
	if t.Winner != nil {
		w.Decision = "The winner is " + t.Winner.Name
	}
	if t.Winner != nil && t.Winner.Command != "" {
		w.PasteTitle = "The winner's command"
		w.Paste = t.Winner.Command
	}
	return w
}

func (t tuning) objective() string {
	if len(t.Objective) == 1 {
		return t.Objective[0].Metric
	}
	return "the geometric mean of the primary metrics of " + text.Count(len(t.Objective), "lane")
}

func (t tuning) answer() string {
	if t.Confirmation == nil {
		return "no gain confirmed: the launches ran out before the confirmation"
	}
	confirmation := result{t.Confirmation}
	switch {
	case t.Winner == nil && t.Confirmation.RecommendCandidate:
		return fmt.Sprintf("no gain confirmed: %s is no better than %s by %s",
			confirmation.armName("B"), t.Baseline, t.objective())
	case t.Winner == nil:
		return "no gain confirmed: " + t.confirmed()
	case len(t.Objective) == 1:
		return "confirmed: " + t.confirmed()
	}
	return fmt.Sprintf("confirmed: %s is %s better than %s by %s%s",
		t.Winner.Name, percent(t.Winner.Gain), t.Baseline, t.objective(), confirmation.catches("B"))
}

// confirmed is the confirmation's headline. A study needs no gates, so it does not miss them.
func (t tuning) confirmed() string {
	confirmation := result{t.Confirmation}
	if len(t.Confirmation.Gates) > 0 {
		return confirmation.Headline()
	}
	return confirmation.lead().text + confirmation.catches("B")
}

func (t tuning) next() []string {
	switch {
	case t.Verdict == document.Invalid && len(t.Steps) > 0:
		return []string{"fix the plan and tune again; the first logs: orchestrator logs " + t.Steps[0].Experiment}
	case t.Confirmation == nil || t.Winner != nil:
		return nil
	}
	keep := "keep " + t.Baseline + ", or submit the leader against it with more blocks to look for a smaller gain"
	return append([]string{keep}, result{t.Confirmation}.remedies()...)
}

// ranked lists the arms that have a figure, and were not removed.
func (t tuning) ranked() []document.Ranked {
	return slices.DeleteFunc(slices.Clone(t.Ranking), func(arm document.Ranked) bool { return !arm.Behind.Known() })
}

// shareOfBest is the objective as a share of the first one's, which is ahead by so many percent.
func shareOfBest(behind document.Number) float64 { return 1 / (1 + float64(behind)/100) }

func ofBest(behind document.Number) string {
	if !behind.Known() {
		return unknown
	}
	return fmt.Sprintf("%.1f%%", 100*shareOfBest(behind))
}

func (t tuning) ranking() *Table {
	table := newTable("Ranking", "rank", "arm", "launches", "score", "")
	for i, arm := range t.ranked() {
		table.add(fmt.Sprint(i+1), arm.Name, fmt.Sprint(arm.Launches),
			ofBest(arm.Behind), textBar(shareOfBest(arm.Behind)))
	}
	table.Note = "A score is " + t.objective() + " against that of rank 1, where more is better. " +
		"It comes from the search, which promises nothing. Arms that lasted more rounds come first."
	return t.cut(table)
}

func (t tuning) rankingBars() []*barChart {
	ranked := t.ranked()
	if len(ranked) == 0 {
		return nil
	}
	picture := &barChart{Title: "The ranking", Note: "Longer is better, by " + t.objective() + " in the search."}
	if len(ranked) > maxRankingBars {
		picture.Note += fmt.Sprintf(" These are the first %d of %d.", maxRankingBars, len(ranked))
		ranked = ranked[:maxRankingBars]
	}
	longest := 1.0
	for _, arm := range ranked {
		longest = max(longest, shareOfBest(arm.Behind))
	}
	for _, arm := range ranked {
		bar := namedBar{
			Name: arm.Name, Figure: ofBest(arm.Behind), Percent: math.Round(1000*shareOfBest(arm.Behind)/longest) / 10,
		}
		if t.Winner != nil && t.Winner.Name == arm.Name {
			bar.Tone = "good"
		}
		picture.Bars = append(picture.Bars, bar)
	}
	return []*barChart{picture}
}

func (t tuning) variables() *Table {
	table := newTable("What each variable does", "variable", "value", "arms", "removed", "score", "")
	for _, variable := range t.Variables {
		for _, level := range variable.Values {
			removed, bar := "", ""
			if level.Removed > 0 {
				removed = fmt.Sprint(level.Removed)
			}
			if level.Behind.Known() {
				bar = textBar(shareOfBest(level.Behind))
			}
			table.add(variable.Name, level.Value, fmt.Sprint(level.Arms), removed, ofBest(level.Behind), bar)
		}
	}
	table.Note = "Against the variable's best value, with the others held equal, from the first round. " +
		"It misses what two variables do only together."
	// A few variables have many more values than the ranking has places.
	t.listed = min(maxRows, 3*t.listed)
	return t.cut(table)
}

func (t tuning) removed() *Table {
	table := newTable("Removed", "arm", "why", "logs")
	for _, arm := range t.Ranking {
		if arm.Failure == nil {
			continue
		}
		isRemoval := func(f document.Finding) bool { return f.Arm == arm.Name && f.Message == *arm.Failure }
		why, logs := text.Clip(*arm.Failure, 200), arm.RemovedIn
		if at := slices.IndexFunc(t.Findings, isRemoval); at >= 0 {
			why = describeRemoval(t.Findings[at])
			logs = strings.TrimSpace(logs + " " + t.Findings[at].Detail.Incarnation)
		}
		table.add(arm.Name, why, logs)
	}
	return t.cut(table)
}

// describeRemoval ends with the last two lines that a crashed server wrote, which usually say why.
func describeRemoval(f document.Finding) string {
	why := text.Clip(f.Message, 200)
	if f.Code != finding.LaunchFailed {
		return why + " [" + string(f.Code) + "]"
	}
	why = strings.Replace(why, " of arm "+f.Arm, "", 1)
	tail := strings.TrimSpace(f.Detail.LogTail)
	if tail == "" {
		return why
	}
	lines := strings.Split(tail, "\n")
	for _, line := range lines[max(0, len(lines)-2):] {
		why += " | " + text.Clip(line, 150)
	}
	return why
}
