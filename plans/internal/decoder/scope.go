package decoder

import (
	"cmp"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/vars"
)

// With calls read while some variables have other values, and returns the names of all the variables that it read.
func (d *Decoder) With(values map[string]*Node, read func()) map[string]bool {
	outerValues, outerUsed := d.own, d.used
	defer func() { d.own, d.used = outerValues, outerUsed }()
	d.own = values
	d.used = map[string]bool{}
	read()
	return d.used
}

// Supplying calls read while an agent supplies further variables, unless the plan has its own of those names.
func (d *Decoder) Supplying(supplies func(name string) bool, read func()) {
	outer := d.supplied
	defer func() { d.supplied = outer }()
	d.supplied = supplies
	read()
}

func (d *Decoder) fromAgent(name string) bool {
	return vars.FromAgent(name) || d.supplied(name) && !d.Declared(name)
}

// Used returns the names of the variables that were read so far, and starts a new count.
func (d *Decoder) Used() map[string]bool {
	used := d.used
	d.used = map[string]bool{}
	return used
}

// Declared reports whether the plan's vars have the name.
func (d *Decoder) Declared(name string) bool { return d.vars[name] != nil }

// CheckDeclared reports whether a key names one of the plan's variables, and makes a fault if it does not.
func (d *Decoder) CheckDeclared(key *Node) bool {
	if !d.Declared(key.Text) {
		d.FaultAt(key, "the plan's vars have no %q%s", key.Text, d.suggestVariable(key.Text, nil))
	}
	return d.Declared(key.Text)
}

func (d *Decoder) lookUp(name string) *Node {
	d.used[name] = true
	return cmp.Or(d.own[name], d.vars[name])
}

// Spell writes a value of any shape on one line, with the plan's variables filled in.
func (d *Decoder) Spell(n *Node) string { return d.spell(n, 0) }

func (d *Decoder) spell(n *Node, depth int) string {
	n = d.Resolve(n)
	if depth > maxDepth {
		d.faultOfDepth(n)
		return ""
	}
	if n.Kind == Null || !d.spend(n) {
		return "null"
	}
	if n.Kind == Scalar {
		return d.FillForAgent(n)
	}
	parts := make([]string, len(n.Items))
	for i, item := range n.Items {
		parts[i] = d.spell(item, depth+1)
		if n.Kind == Mapping {
			parts[i] = n.Keys[i].Text + ": " + parts[i]
		}
	}
	if n.Kind == Mapping {
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return "[" + strings.Join(parts, ", ") + "]"
}
