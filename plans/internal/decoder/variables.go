package decoder

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/vars"
)

var variableName = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

// Declare takes the variables of a mapping, which may be nil, and overrides them with the values typed after --set.
func (d *Decoder) Declare(declared *Node, overrides map[string]string) {
	if declared == nil {
		declared = startOfFile()
	}
	for i, key := range declared.Keys {
		switch {
		case vars.FromAgent(key.Text):
			d.FaultAt(key, "the agent supplies ${%s}; choose another name", key.Text)
		case !variableName.MatchString(key.Text):
			d.FaultAt(key, "a variable's name has only letters, digits, _ and -")
		default:
			d.vars[key.Text] = declared.Items[i]
		}
	}
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		if d.vars[name] == nil {
			d.FaultAt(declared, "--set %s: the plan's vars have no %q%s", name, name, d.suggestVariable(name, nil))
			continue
		}
		d.vars[name] = d.Typed(name, overrides[name])
	}
}

// Typed takes a --set value of a declared variable as text, unless it is a list or replaces a mapping.
func (d *Decoder) Typed(name, value string) *Node {
	old := d.vars[name]
	isList := strings.HasPrefix(value, "[") && strings.HasSuffix(value, "]")
	if !isList && old.Kind != Mapping {
		return old.ScalarHere(value)
	}
	scratch := New()
	parsed := scratch.parseYAML(value)
	if scratch.Failed() {
		d.FaultAt(old, "--set %s: %s", name, scratch.faults[0].Message)
		return old
	}
	return d.movedTo(parsed, old)
}

// movedTo copies a value to the place where it is used, so that a fault points there.
func (d *Decoder) movedTo(n, place *Node) *Node {
	moved := &Node{Kind: n.Kind, Line: place.Line, Column: place.Column, Text: n.Text, quoted: n.quoted}
	if !d.spend(n) {
		return moved
	}
	for i, item := range n.Items {
		if n.Kind == Mapping {
			moved.addEntry(d.movedTo(n.Keys[i], place), d.movedTo(item, place))
		} else {
			moved.Items = append(moved.Items, d.movedTo(item, place))
		}
	}
	return moved
}

// Resolve replaces a scalar that is a single reference by the variable's value, whatever its type.
func (d *Decoder) Resolve(n *Node) *Node {
	for range maxDepth {
		name := strings.TrimSuffix(strings.TrimPrefix(n.Text, "${"), "}")
		if n.Kind != Scalar || n.Text != vars.Reference(name) {
			break
		}
		value := d.lookUp(name)
		if value == nil || value.Kind == Null {
			break
		}
		n = d.movedTo(value, n)
	}
	return n
}

// Fill returns a scalar's text with the plan's variables filled in.
func (d *Decoder) Fill(n *Node) string { return d.fill(n, n.Text, false) }

// FillForAgent is Fill for text that an agent will expand again: its variables and the escapes stay in place.
func (d *Decoder) FillForAgent(n *Node) string { return d.fill(n, n.Text, true) }

func (d *Decoder) fill(at *Node, s string, forAgent bool) string {
	valueOf := func(name string) string { return d.textOfVariable(at, name, forAgent) }
	if forAgent {
		return vars.ExpandPartly(s, valueOf)
	}
	return vars.Expand(s, valueOf)
}

func (d *Decoder) textOfVariable(at *Node, name string, forAgent bool) string {
	value := d.lookUp(name)
	switch {
	case d.fromAgent(name) && forAgent && vars.IsList(name):
		return vars.Reference(d.fill(at, name, true))
	case d.fromAgent(name) && forAgent:
		return vars.Reference(name)
	case d.fromAgent(name):
		d.FaultAt(at, "${%s} is known only on the agent, in an arm's command, env, dir, setup, teardown, url, "+
			"ready, metrics and api_key", name)
	case value == nil:
		hint := d.suggestVariable(name, slices.Concat(vars.AgentNames, vars.ProcessNames))
		d.FaultAt(at, "unknown variable ${%s}%s (write $${ for a literal ${)", name, hint)
	case value.Kind == Null:
		d.FaultAt(at, "${%s} has no value; give one with --set %s=…", name, name)
	case value.Kind != Scalar:
		d.FaultAt(at, "${%s} is %s, so it cannot be part of a text", name, value.describe())
	case d.expanding[name]:
		d.FaultAt(at, "${%s} refers to itself", name)
	case d.spend(value):
		d.expanding[name] = true
		defer delete(d.expanding, name)
		return d.fill(at, value.Text, forAgent)
	}
	return ""
}

func (d *Decoder) suggestVariable(name string, alsoKnown []string) string {
	if _, searched := d.suggestions[name]; !searched && len(d.faults) < maxFaults {
		d.suggestions[name] = d.Suggest(name, append(slices.Sorted(maps.Keys(d.vars)), alsoKnown...))
	}
	return d.suggestions[name]
}
