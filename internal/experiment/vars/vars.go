// Package vars reads ${name} references. A plan fills in its own; those that depend on a launch are left to the agent.
package vars

import (
	"regexp"
	"strings"
)

// The variables that an agent supplies.
const (
	Port         = "port"
	GPUs         = "gpus"
	LaunchID     = "launch_id"
	Files        = "files"
	Orchestrator = "orchestrator"
	PortPrefix   = "port."
	SecretPrefix = "secret:"
)

// These are supplied only to an arm that has a build, or commands around its phases. Plans that are older than they are
// may have variables of these names.
const (
	Build = "build"
	Lane  = "lane"
	Phase = "phase"
)

// Scratch is an empty folder for each launch. A plan's own variable of that name takes its place.
const Scratch = "scratch"

// AgentNames lists the agent's variables that need no suffix.
var AgentNames = []string{Port, GPUs, LaunchID, Files, Orchestrator}

var (
	// A list of a role's processes holds placeholders in braces.
	reference = regexp.MustCompile(`\$\$\{|\$\{(?:each|join) (?:[^{}]|\{[^{}]*\})*\}|\$\{[^{}]*\}`)
	agentName = regexp.MustCompile(`^(` + strings.Join(AgentNames, "|") + `|port\.[\w-]+|secret:\w+)$`)
)

// FromAgent reports whether the agent supplies the variable.
func FromAgent(name string) bool { return agentName.MatchString(name) }

// OfLaunch reports whether the variable differs from one launch to another.
func OfLaunch(name string) bool {
	return IsPort(name) || name == GPUs || name == LaunchID || name == Scratch || OfDeployment(name)
}

// IsPort reports whether the variable is ${port} or a ${port.NAME}.
func IsPort(name string) bool {
	return name == Port || strings.HasPrefix(name, PortPrefix) && FromAgent(name)
}

// Expand replaces each reference by its value, and each $${ by a literal ${.
func Expand(s string, value func(name string) string) string { return replace(s, "${", value) }

// ExpandPartly is Expand for text that will be expanded again, so $${ stays as it is.
func ExpandPartly(s string, value func(name string) string) string { return replace(s, "$${", value) }

func replace(s, escaped string, value func(name string) string) string {
	return reference.ReplaceAllStringFunc(s, func(match string) string {
		if match == "$${" {
			return escaped
		}
		return value(match[2 : len(match)-1])
	})
}

// Reference spells a reference to the variable.
func Reference(name string) string { return "${" + name + "}" }

// Names lists the variables that the texts refer to.
func Names(texts ...string) []string {
	var names []string
	for _, s := range texts {
		Expand(s, func(name string) string {
			names = append(names, name)
			return ""
		})
	}
	return names
}
