package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
)

// armDifferences lists what each arm has that the others do not all have.
func (r result) armDifferences() *page.Table {
	own := r.ownSettings()
	t := newTable("Arms", page.Text("arm", "name", "differs in", "command", "metadata"))
	for _, letter := range r.letters() {
		arm := r.Arms[letter]
		server := serverOf(arm)
		t.Add(letter, arm.Name, strings.Join(own[letter], " "), server,
			strings.Join(text.Assignments(arm.Metadata), ", "))
	}
	return t.Tidy()
}

func serverOf(arm *document.Arm) string {
	var roles []string
	for _, role := range arm.Roles {
		roles = append(roles, describeRole(role))
	}
	return cmp.Or(arm.URL, commandLine(arm.Command), strings.Join(roles, "; "))
}

// commandLine quotes only the words that have spaces, so that ${port} reads as it does in the plan.
func commandLine(command []string) string {
	words := slices.Clone(command)
	for i, word := range words {
		if strings.ContainsAny(vars.Expand(word, func(string) string { return "" }), " \t\n") {
			words[i] = shellquote.Join(word)
		}
	}
	return strings.Join(words, " ")
}

// setting is a flag, a variable or a key of an arm, or of one of its roles.
type setting struct{ role, text string }

// ownSettings gives each arm's settings, less those that all share.
func (r result) ownSettings() map[string][]string {
	all := map[string][]setting{}
	for letter := range r.Arms {
		all[letter] = r.settingsOf(letter)
	}
	isCommon := func(s setting) bool {
		for _, settings := range all {
			if !slices.Contains(settings, s) {
				return false
			}
		}
		return true
	}
	own := map[string][]string{}
	for letter, settings := range all {
		own[letter] = joinedByRole(slices.DeleteFunc(slices.Clone(settings), isCommon))
	}
	return own
}

func (r result) settingsOf(letter string) []setting {
	arm := r.Arms[letter]
	keys := map[string]string{
		"url": arm.URL, "dir": arm.Dir, "model": arm.Model, "engine": arm.Engine, "request": arm.Request,
		"setup": shellquote.Join(arm.Setup...), "teardown": shellquote.Join(arm.Teardown...),
		"build": shellquote.Join(arm.Build...), "build_key": arm.BuildKey,
	}
	// One command may serve another model or version on another day, and older documents name no model of an arm.
	for _, launch := range r.Provenance.Incarnations {
		if launch.Arm == letter {
			keys["model"] = cmp.Or(keys["model"], launch.Model)
			keys["engine version"] = cmp.Or(keys["engine version"], launch.EngineVersion)
		}
	}
	if arm.GPUs > 0 {
		keys["gpus"] = fmt.Sprint(arm.GPUs)
	}
	settings := slices.Concat(options(arm.Command), text.Assignments(arm.Env))
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if keys[key] != "" {
			settings = append(settings, key+": "+keys[key])
		}
	}
	return append(roleSettings(arm.Roles), inRole("", settings)...)
}

// options keeps each flag with the values that follow it.
func options(command []string) (grouped []string) {
	for _, word := range command {
		last := len(grouped) - 1
		if last >= 0 && strings.HasPrefix(grouped[last], "-") && !strings.HasPrefix(word, "-") {
			grouped[last] += " " + word
		} else {
			grouped = append(grouped, word)
		}
	}
	return grouped
}

func (v view) armCards() (cards []page.ArmCard) {
	own := v.ownSettings()
	for _, letter := range v.letters() {
		arm := v.Arms[letter]
		card := page.ArmCard{
			Name: arm.Name, Style: v.styleOf(letter), Own: own[letter], Role: v.roleOf(letter),
			Server:   serverOf(arm),
			Metadata: strings.Join(text.Assignments(arm.Metadata), ", "),
		}
		if verdict := string(v.Candidates[letter].Verdict); page.Tone(verdict) != "" {
			card.Verdict = verdict
		}
		cards = append(cards, card)
	}
	return cards
}

func (r result) roleOf(letter string) string {
	switch {
	case len(r.Arms) == 1:
		return ""
	case letter == "A":
		return "baseline"
	case r.isRecommended(letter):
		return "recommended"
	}
	return "candidate"
}
