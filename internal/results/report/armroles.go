package report

import (
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
)

// roleSettings keeps the role with each setting, since two roles may have the same flag.
func roleSettings(roles []document.Role) (settings []setting) {
	for _, role := range roles {
		own := append([]string{role.Size()}, options(role.Command)...)
		for _, option := range options(role.FollowerCommand) {
			own = append(own, "followers "+option)
		}
		own = append(own, surroundingsOf(role)...)
		settings = append(settings, inRole(role.Name, own)...)
	}
	return settings
}

func inRole(role string, texts []string) (settings []setting) {
	for _, t := range texts {
		settings = append(settings, setting{role: role, text: t})
	}
	return settings
}

// joinedByRole names each role once, before all of its settings.
func joinedByRole(settings []setting) (joined []string) {
	for i, s := range settings {
		switch {
		case s.role == "":
			joined = append(joined, s.text)
		case i > 0 && settings[i-1].role == s.role:
			joined[len(joined)-1] += " " + s.text
		default:
			joined = append(joined, "["+s.role+"] "+s.text)
		}
	}
	return joined
}

func surroundingsOf(role document.Role) []string {
	settings := text.Assignments(role.Env)
	for _, label := range text.Assignments(role.Labels) {
		settings = append(settings, "label "+label)
	}
	if role.Dir != "" {
		settings = append(settings, "dir "+role.Dir)
	}
	return settings
}

// describeRole has all that a role's processes are started with, as the plan spells it.
func describeRole(role document.Role) string {
	described := role.Name + " (" + strings.Join(append([]string{role.Size()}, surroundingsOf(role)...), ", ") + "): " +
		commandLine(role.Command)
	if len(role.FollowerCommand) > 0 {
		described += ", and on other ranks: " + commandLine(role.FollowerCommand)
	}
	return described
}
