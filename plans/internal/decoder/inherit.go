package decoder

// linesPerFile is more than a plan can have, so one number tells a node's file and its line there.
const linesPerFile = 2 * MaxBytes

// ParseBase is Parse for the plan that another extends. Files count from 0, which is the plan that is submitted.
func (d *Decoder) ParseBase(saved []byte, file int) *Node {
	own := New()
	root := own.Parse(saved)
	for _, fault := range own.faults {
		d.FaultAt(&Node{Line: fault.Line + file*linesPerFile, Column: fault.Column}, "%s", fault.Message)
	}
	root.moveDown(file*linesPerFile, map[*Node]bool{nil: true})
	return root
}

func (n *Node) moveDown(lines int, moved map[*Node]bool) {
	if moved[n] {
		return
	}
	moved[n] = true
	n.Line += lines
	for _, key := range n.Keys {
		key.moveDown(lines, moved)
	}
	for _, item := range n.Items {
		item.moveDown(lines, moved)
	}
}

// Place returns the number of the fault's file, as in ParseBase, and its line there.
func (f Fault) Place() (file, line int) { return f.Line / linesPerFile, f.Line % linesPerFile }

// Without returns a copy of a mapping, less the keys for which drop holds.
func (n *Node) Without(drop func(key string, value *Node) bool) *Node {
	kept := &Node{Kind: Mapping, Line: n.Line, Column: n.Column}
	for i, key := range n.Keys {
		if !drop(key.Text, n.Items[i]) {
			kept.addEntry(key, n.Items[i])
		}
	}
	return kept
}

// Written spells a mapping as YAML.
func Written(mapping *Node) []byte { return []byte(written(mapping)) }
