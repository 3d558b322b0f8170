package report

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	// firstScreenItems is how much of a list the first screen has room for. The rest is folded under it.
	firstScreenItems = 2
	unfoldedDoubts   = 6
	maxCharts        = 24
	maxListItems     = 200
)

// sheet is a report as a page: of an experiment, or of a study.
type sheet struct {
	Title, Byline string
	Simulated     bool
	// Verdict gives the colour, and Badge the word.
	Verdict, Badge            string
	Decision, Headline, Basis string
	Why, Next                 folded
	// Command is the one to type next, and Purpose says what it does.
	Command, Purpose string
	Facts            []term
	Sections         []*section
}

// folded is a list whose end is put away.
type folded struct{ First, Rest []string }

func fold(items []string, room int) folded {
	items = firstOf(items, maxListItems)
	if len(items) <= room+1 {
		return folded{First: items}
	}
	return folded{First: items[:room], Rest: items[room:]}
}

// section is an entry of the contents. Its parts are shown in this order.
type section struct {
	ID, Title, Lead string
	Failures        []document.Failure
	Paste           string
	List            folded
	Forests         []*forest
	Arms            []armCard
	Bars            []*barChart
	Charts          []*chart
	Lanes           []laneCard
	Note            string
	Terms           []term
	Tables          []*Table
	Cases           []differingCase
}

func (s *section) isEmpty() bool {
	return len(s.Failures)+len(s.Paste)+len(s.List.First)+len(s.Forests)+len(s.Arms)+len(s.Bars)+len(s.Charts)+
		len(s.Lanes)+len(s.Terms)+len(s.Tables)+len(s.Cases) == 0
}

// setCommand takes the command out of the step that ends with it, which becomes its purpose.
func (s *sheet) setCommand(steps []string, command, purpose string) {
	s.Command = command
	s.Purpose = purpose
	endsWithIt := func(step string) bool { return strings.HasSuffix(step, ": "+command) }
	if at := slices.IndexFunc(steps, endsWithIt); at >= 0 {
		s.Purpose = strings.TrimSuffix(steps[at], ": "+command)
		steps = slices.Delete(slices.Clone(steps), at, at+1)
	}
	s.Next = fold(steps, firstScreenItems)
}

func (v view) sheet() *sheet {
	s := &sheet{
		Title: v.Name, Byline: byline(v.ID, moment(v.Provenance.Submitted), v.Provenance.Submitter),
		Verdict: string(v.Verdict), Badge: string(v.Verdict), Simulated: v.Simulated,
		Decision: v.decision(), Headline: v.Headline(), Basis: v.Basis(),
		Why: fold(v.capitalised(v.reasons()...), firstScreenItems), Facts: v.facts(),
	}
	switch {
	case v.Verdict == document.None:
		s.Badge = "no verdict"
	case v.Verdict != document.Invalid && !v.Finished():
		s.Badge = v.State
	}
	command, purpose := v.nextCommand()
	s.setCommand(v.capitalised(v.Next()...), command, purpose)
	s.Sections = slices.DeleteFunc(v.sections(), (*section).isEmpty)
	return s
}

// capitalised gives each line a capital, unless it begins with a name, whose case matters.
func (r result) capitalised(lines ...string) []string {
	lines = slices.Clone(lines)
	for i, line := range lines {
		word := firstWord.FindString(line)
		isArm := func(letter string) bool { return strings.HasPrefix(line, r.armName(letter)+" ") }
		if word != "" && metric.Find(word[:len(word)-1]) == nil && !slices.ContainsFunc(r.letters(), isArm) {
			lines[i] = strings.ToUpper(line[:1]) + line[1:]
		}
	}
	return lines
}

var firstWord = regexp.MustCompile(`^[a-z]+[ ,]`)

func byline(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " · ")
}

// facts says how much evidence there is, and where it comes from.
func (r result) facts() []term {
	var requests document.Counts
	for _, lane := range r.lanes() {
		for _, arm := range lane.Arms {
			requests.Add(arm.Requests)
		}
	}
	agents, gpus, engines := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, l := range r.Provenance.Incarnations {
		agents[l.Agent] = true
		engines[strings.TrimSpace(l.Engine+" "+l.EngineVersion)] = true
		for _, g := range l.Host.GetGpus() {
			gpus[g.Model] = true
		}
	}
	facts := []term{
		{"Gates", r.gateTally()},
		{"Evidence", text.Count(len(r.Provenance.Incarnations), "launch") + " on " + text.Count(len(agents), "agent")},
		{"Requests", fmt.Sprintf("%d of %d completed", requests.Completed, requests.Expected)},
		{"Engine", fewOf(engines)},
		{"GPU", fewOf(gpus)},
	}
	return slices.DeleteFunc(facts, func(fact term) bool {
		return fact.Meaning == "" || strings.HasPrefix(fact.Meaning, "0 of 0")
	})
}

func (r result) gateTally() string {
	counts := map[string]int{}
	for _, g := range r.verdictGates() {
		counts[string(g.Verdict)]++
	}
	var parts []string
	for _, word := range gravestWords {
		if counts[word] > 0 {
			parts = append(parts, fmt.Sprint(counts[word], " ", word))
		}
	}
	return strings.Join(parts, ", ")
}

func fewOf(set map[string]bool) string {
	delete(set, "")
	return text.Clip(strings.Join(slices.Sorted(maps.Keys(set)), ", "), 80)
}
