// Package decoder fills Go values from a plan's YAML. Unlike a YAML library, it carries on after a fault, fills in
// variables, and remembers where each value came from, so that later checks can point at it.
//
// A value is named by a pointer to the field that holds it. These tags describe a struct's fields:
//
//	json:"key"        the key
//	enum:"a,b"        the choices of a text, or of each text in a list
//	range:"1,100"     the least and the greatest whole number
//	decode:"later"    only its origin is kept, for the caller to decode
package decoder

import (
	"cmp"
	"fmt"
	"slices"
)

// MaxBytes is the limit on a plan's text.
const MaxBytes = 1 << 20

const (
	maxValues    = 200_000
	maxTextBytes = 16 << 20
	maxDepth     = 64
	maxFaults    = 100
)

// Fault is one thing wrong, at a place in the file.
type Fault struct {
	Line, Column int
	Message      string
}

// Decoder reads one plan.
type Decoder struct {
	vars      map[string]*Node
	expanding map[string]bool
	// own holds the values that stand over vars for the time being, and used the variables that were read meanwhile.
	own  map[string]*Node
	used map[string]bool
	// supplied tells further variables of the agent's, which give way to the plan's own.
	supplied func(name string) bool
	// suggestions holds the hint for each unknown variable, which takes a pass over all the known ones.
	suggestions map[string]string

	values    int
	textBytes int

	// origins maps a pointer into the decoded plan to the node that filled it.
	origins map[any]*Node
	faulty  map[*Node]bool
	faults  []Fault
}

// New returns a decoder with no variables.
func New() *Decoder {
	return &Decoder{
		vars:        map[string]*Node{},
		expanding:   map[string]bool{},
		used:        map[string]bool{},
		supplied:    func(string) bool { return false },
		suggestions: map[string]string{},
		origins:     map[any]*Node{},
		faulty:      map[*Node]bool{},
	}
}

// Given reports whether the plan sets a field.
func (d *Decoder) Given(field any) bool { return d.origins[field] != nil }

// Origin returns the node that filled a field, or an empty one at the start of the file.
func (d *Decoder) Origin(field any) *Node {
	if n := d.origins[field]; n != nil {
		return n
	}
	return startOfFile()
}

// Faulty reports whether a node has a fault.
func (d *Decoder) Faulty(n *Node) bool { return d.faulty[n] }

// MarkFaulty keeps further faults off a node, one of whose parts has been reported.
func (d *Decoder) MarkFaulty(n *Node) { d.faulty[n] = true }

// Failed reports whether there is any fault.
func (d *Decoder) Failed() bool { return len(d.faults) > 0 }

// Faults lists the faults in file order.
func (d *Decoder) Faults() []Fault {
	return slices.SortedStableFunc(slices.Values(d.faults), func(a, b Fault) int {
		return cmp.Or(a.Line-b.Line, a.Column-b.Column)
	})
}

// FaultAt reports a fault at a node.
func (d *Decoder) FaultAt(n *Node, format string, args ...any) {
	d.faulty[n] = true
	if len(d.faults) == maxFaults {
		return
	}
	fault := Fault{Line: n.Line, Column: n.Column, Message: fmt.Sprintf(format, args...)}
	if !slices.Contains(d.faults, fault) {
		d.faults = append(d.faults, fault)
	}
}

// FaultInFile reports a fault of the plan as a whole.
func (d *Decoder) FaultInFile(format string, args ...any) { d.FaultAt(startOfFile(), format, args...) }

// Fault reports a wrong value. A value gets one fault, since a second would only repeat the first in other words.
func (d *Decoder) Fault(field any, format string, args ...any) {
	if n := d.Origin(field); !d.faulty[n] {
		d.FaultAt(n, format, args...)
	}
}

// FaultAtKey reports one entry of a mapping.
func (d *Decoder) FaultAtKey(mapping any, key, format string, args ...any) {
	n := d.Origin(mapping)
	d.FaultAt(cmp.Or(n.Key(key), n), format, args...)
}

// Lacks reports what is missing from a struct, unless the plan gave something other than a mapping for it.
func (d *Decoder) Lacks(parent any, format string, args ...any) {
	if n := d.Origin(parent); n.Kind == Mapping || !d.faulty[n] {
		d.FaultAt(n, format, args...)
	}
}

// PastLimits reports whether decoding gave up, and so left values out.
func (d *Decoder) PastLimits() bool { return d.values > maxValues || d.textBytes > maxTextBytes }

// spend counts a value against the limits, which stop aliases and variables from multiplying without end.
func (d *Decoder) spend(n *Node) bool {
	d.values++
	d.textBytes += len(n.Text)
	if d.PastLimits() {
		d.FaultInFile("with aliases and variables filled in, the plan is past the limit of %d values or %d MiB",
			maxValues, maxTextBytes>>20)
		return false
	}
	return true
}

func (d *Decoder) faultOfDepth(n *Node) {
	d.FaultAt(n, "values nest deeper than the limit of %d", maxDepth)
}
