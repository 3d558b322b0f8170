package decoder

import (
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/vars"
)

// Overlay is Merge for values that may be variables.
func (d *Decoder) Overlay(under, over *Node, merge func(key string, under, over *Node) *Node) *Node {
	return Merge(d.Resolve(under), d.Resolve(over), merge)
}

// Merge returns a mapping with the entries of two, in which merge gives the value of a key that both have. Unless
// both are mappings, over takes the place of under.
func Merge(under, over *Node, merge func(key string, under, over *Node) *Node) *Node {
	if under.Kind != Mapping || over.Kind != Mapping {
		return over
	}
	merged := &Node{Kind: Mapping, Line: over.Line, Column: over.Column}
	for i, key := range under.Keys {
		if own := over.Key(key.Text); own != nil {
			merged.addEntry(own, merge(key.Text, under.Items[i], over.Get(key.Text)))
		} else {
			merged.addEntry(key, under.Items[i])
		}
	}
	for i, key := range over.Keys {
		if under.Key(key.Text) == nil {
			merged.addEntry(key, over.Items[i])
		}
	}
	return merged
}

// Referring returns the first text at or below a node that refers to a variable, or nil.
func (n *Node) Referring(name string) *Node {
	// Aliases may lead to a node any number of times.
	seen := map[*Node]bool{nil: true}
	var search func(*Node) *Node
	search = func(n *Node) *Node {
		if seen[n] {
			return nil
		}
		seen[n] = true
		if slices.Contains(vars.Names(n.Text), name) {
			return n
		}
		for _, item := range n.Items {
			if found := search(item); found != nil {
				return found
			}
		}
		return nil
	}
	return search(n)
}
