package plans

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/vars"
)

var variableName = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

func (l *loader) readVars(root *node) {
	declared := root.get("vars")
	if declared == nil {
		declared = &node{line: 1, column: 1}
	}
	for i, key := range declared.keys {
		switch {
		case vars.FromAgent(key.text):
			l.faultAt(key, "the agent supplies ${%s}; choose another name", key.text)
		case !variableName.MatchString(key.text):
			l.faultAt(key, "a variable's name has only letters, digits, _ and -")
		default:
			l.vars[key.text] = declared.items[i]
		}
	}
	names := slices.Sorted(maps.Keys(l.vars))
	for _, name := range slices.Sorted(maps.Keys(l.plan.GetSet())) {
		if old := l.vars[name]; old != nil {
			l.vars[name] = l.override(old, name, l.plan.GetSet()[name])
		} else {
			l.faultAt(declared, "--set %s: the plan's vars have no %q%s", name, name, text.Suggest(name, names))
		}
	}
}

// override takes a --set value as text, unless it is a list or replaces a mapping.
func (l *loader) override(old *node, name, value string) *node {
	replacement := &node{kind: scalar, line: old.line, column: old.column, text: value}
	if strings.HasPrefix(value, "[") && strings.HasSuffix(value, "]") || old.kind == mapping {
		scratch := &loader{plan: l.plan, faulty: map[*node]bool{}}
		parsed := scratch.parseYAML(value)
		if len(scratch.faults) > 0 {
			l.faultAt(old, "--set %s: %s", name, scratch.faults[0].Message)
			return old
		}
		return l.movedTo(parsed, old)
	}
	return replacement
}

// movedTo copies a value to the place where it is used, so that a fault points there.
func (l *loader) movedTo(n, place *node) *node {
	moved := node{kind: n.kind, line: place.line, column: place.column, text: n.text, quoted: n.quoted}
	if !l.spend(n) {
		return &moved
	}
	for _, key := range n.keys {
		moved.keys = append(moved.keys, l.movedTo(key, place))
	}
	for _, item := range n.items {
		moved.items = append(moved.items, l.movedTo(item, place))
	}
	return &moved
}

// resolve replaces a scalar that is a single reference by the variable's value, whatever its type.
func (l *loader) resolve(n *node) *node {
	for range maxDepth {
		name := strings.TrimSuffix(strings.TrimPrefix(n.text, "${"), "}")
		value := l.vars[name]
		if n.kind != scalar || value == nil || value.kind == null || n.text != vars.Reference(name) {
			break
		}
		n = l.movedTo(value, n)
	}
	return n
}

// fill fills in the plan's variables. For the agent, it leaves the agent's variables and the escapes in place.
func (l *loader) fill(at *node, s string, forAgent bool) string {
	expand := vars.Expand
	if forAgent {
		expand = vars.ExpandPartly
	}
	return expand(s, func(name string) string {
		value := l.vars[name]
		switch {
		case vars.FromAgent(name) && forAgent:
			return vars.Reference(name)
		case vars.FromAgent(name):
			l.faultAt(at, "${%s} is known only on the agent, in an arm's command, env, dir, setup, teardown, url, "+
				"ready, metrics and api_key", name)
		case value == nil:
			known := append(slices.Sorted(maps.Keys(l.vars)), vars.AgentNames...)
			l.faultAt(at, "unknown variable ${%s}%s (write $${ for a literal ${)", name, text.Suggest(name, known))
		case value.kind == null:
			l.faultAt(at, "${%s} has no value; give one with --set %s=…", name, name)
		case value.kind != scalar:
			l.faultAt(at, "${%s} is %s, so it cannot be part of a text", name, value.describe())
		case slices.Contains(l.expanding, name):
			l.faultAt(at, "${%s} refers to itself", name)
		case l.spend(value):
			l.expanding = append(l.expanding, name)
			defer func() { l.expanding = l.expanding[:len(l.expanding)-1] }()
			return l.fill(at, value.text, forAgent)
		}
		return ""
	})
}
