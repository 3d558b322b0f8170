package report

import (
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
)

// roleSettings names the role in each setting, since two roles may have the same flag.
func roleSettings(roles []document.Role) (settings []string) {
	for _, role := range roles {
		own := append([]string{role.Size()}, options(role.Command)...)
		for _, option := range options(role.FollowerCommand) {
			own = append(own, "followers "+option)
		}
		own = append(own, surroundingsOf(role)...)
		for _, setting := range own {
			settings = append(settings, role.Name+": "+setting)
		}
	}
	return settings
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
		described += "; followers: " + commandLine(role.FollowerCommand)
	}
	return described
}
