package report

import (
	"slices"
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
			settings = append(settings, rolePrefix(role)+setting)
		}
	}
	return settings
}

func rolePrefix(role document.Role) string { return "[" + role.Name + "] " }

// joinedByRole names each role once, before all of its settings.
func joinedByRole(settings []string, roles []document.Role) []string {
	var ofRoles []string
	for _, role := range roles {
		var own []string
		settings = slices.DeleteFunc(settings, func(setting string) bool {
			rest, isOwn := strings.CutPrefix(setting, rolePrefix(role))
			if isOwn {
				own = append(own, rest)
			}
			return isOwn
		})
		if len(own) > 0 {
			ofRoles = append(ofRoles, rolePrefix(role)+strings.Join(own, " "))
		}
	}
	return append(ofRoles, settings...)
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
