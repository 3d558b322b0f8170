package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/page"
)

const (
	maxNamedChanges = 3
	// changesWidth leaves room for "Changed:" and "and 12 more" in a line of about 100 characters.
	changesWidth = 80
	// The widths of one value in the sentence and in the table.
	phraseValueWidth = 24
	cellValueWidth   = 60
)

// changedSentence names the first of one candidate's changes, as in "Changed: max_num_seqs 16 → 2."
func changedSentence(changes []document.SettingChange) string {
	causes := likelyCauses(changes)
	if len(causes) == 0 {
		return ""
	}
	named := changePhrase(causes[0])
	count := 1
	for _, c := range causes[1:min(len(causes), maxNamedChanges)] {
		longer := named + ", " + changePhrase(c)
		if utf8.RuneCountInString(longer) > changesWidth {
			break
		}
		named = longer
		count++
	}
	if count < len(causes) {
		named += fmt.Sprintf(", and %d more", len(causes)-count)
	}
	return "Changed: " + named + "."
}

// likelyCauses leaves out repeats, and indirect changes unless there are no others. Fifty packages must not crowd out
// one changed default, so a kind's third change waits for the other kinds.
func likelyCauses(changes []document.SettingChange) []document.SettingChange {
	var first, later, indirect []document.SettingChange
	ofKind := map[string]int{}
	for _, c := range changes {
		switch {
		case c.SameAs != "":
		case c.Indirect:
			indirect = append(indirect, c)
		case c.Kind != "argument" && ofKind[c.Kind] >= maxNamedChanges-1:
			later = append(later, c)
		default:
			ofKind[c.Kind]++
			first = append(first, c)
		}
	}
	if len(first) == 0 {
		return indirect
	}
	return slices.Concat(first, later)
}

func changePhrase(c document.SettingChange) string {
	before, after := valuesThatCount(c)
	before, after = whereTheyDiffer(before, after, phraseValueWidth)
	var phrase string
	switch {
	case c.Baseline == c.Value:
		phrase = fmt.Sprintf("%s (%s)", settingName(c), unseenDifference(c))
	case c.Baseline == document.Unset && (c.Value == document.Switch || isInstalled(c)):
		phrase = c.Name + " added"
	case c.Value == document.Unset && (c.Baseline == document.Switch || isInstalled(c)):
		phrase = c.Name + " removed"
	default:
		phrase = fmt.Sprintf("%s %s → %s", settingName(c), cmp.Or(before, "unset"), cmp.Or(after, "unset"))
	}
	if len(c.Processes) > maxNamedChanges {
		return fmt.Sprintf("%s in %d processes", phrase, len(c.Processes))
	}
	if len(c.Processes) > 0 {
		return phrase + " in " + strings.Join(c.Processes, " and ")
	}
	return phrase
}

// valuesThatCount drops the leading values that a repeated flag has in both arms, since wrappers override by repeating.
// The values of several processes all hold.
func valuesThatCount(c document.SettingChange) (before, after string) {
	const separator = document.ValueSeparator
	x, y := strings.Split(c.Baseline, separator), strings.Split(c.Value, separator)
	if c.IsOfExtraProcess() {
		return strings.Join(x, " and "), strings.Join(y, " and ")
	}
	if !c.IsFlag() {
		return c.Baseline, c.Value
	}
	common := 0
	for common < min(len(x), len(y)) && x[common] == y[common] {
		common++
	}
	return strings.Join(x[min(common, len(x)-1):], separator), strings.Join(y[min(common, len(y)-1):], separator)
}

func isInstalled(c document.SettingChange) bool { return c.Kind == "package" || c.Kind == "library" }

// settingName spells a long flag as engines spell the setting, so that it reads alike however it was set.
func settingName(c document.SettingChange) string {
	if name, isLong := strings.CutPrefix(c.Name, "--"); isLong {
		return strings.ReplaceAll(name, "-", "_")
	}
	return c.Name
}

// unseenDifference is for a change whose two values read the same.
func unseenDifference(c document.SettingChange) string {
	if c.Value == document.Hidden {
		return "value hidden"
	}
	return "other contents"
}

// whereTheyDiffer clips two long values to the part where they begin to differ, from the start of a word.
func whereTheyDiffer(a, b string, width int) (string, string) {
	x, y := []rune(a), []rune(b)
	if max(len(x), len(y)) <= width {
		return a, b
	}
	if len(x) == 0 || len(y) == 0 || a == b {
		return lastRunes(x, width), lastRunes(y, width)
	}
	common, start := 0, 0
	for common < min(len(x), len(y)) && x[common] == y[common] {
		common++
		if strings.ContainsRune("/:, ", x[common-1]) && common < min(len(x), len(y)) {
			start = common
		}
	}
	start = max(start, common-width/2)
	return runesFrom(x, start, width), runesFrom(y, start, width)
}

// lastRunes keeps the end, which of a path is the file.
func lastRunes(value []rune, width int) string {
	return runesFrom(value, max(0, len(value)-width), width)
}

func runesFrom(value []rune, start, width int) string {
	clipped := string(value[start:min(len(value), start+width)])
	if start > 0 {
		clipped = "…" + clipped
	}
	if start+width < len(value) {
		clipped += "…"
	}
	return clipped
}

// changeTable lists them all.
func (r result) changeTable() *page.Table {
	table := page.NewTable("What changed",
		page.Text("arm", "kind"), page.Identifiers("name"), page.Text("baseline", "value", "in", "note"))
	if r.Diagnosis == nil {
		return table
	}
	for _, c := range r.Diagnosis.Changes {
		before, after := whereTheyDiffer(c.Baseline, c.Value, cellValueWidth)
		var arm, note string
		if len(r.Arms) > 2 {
			arm = r.Arms[c.Candidate].Name
		}
		if c.SameAs != "" {
			note = "same as " + c.SameAs
		} else if c.Baseline == c.Value {
			note = unseenDifference(c)
		}
		table.Add(arm, c.Kind, c.Name, cmp.Or(before, "unset"), cmp.Or(after, "unset"),
			strings.Join(c.Processes, ", "), note)
	}
	return table.Tidy()
}
