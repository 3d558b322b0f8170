package records

import (
	"fmt"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/plugins"
)

// MaxTallied bounds a tally of a file in which every record has fields of its own.
const MaxTallied = 24

// Tally counts the records to which each of a few things applies. Its zero value is ready.
type Tally struct {
	entries []tallied
	more    bool
}

type tallied struct {
	what    string
	records int
	// first names the first record.
	first string
}

// Add counts the record at a line.
func (t *Tally) Add(what string, line int) { t.AddIn("", what, line) }

// AddIn is Add for a tally over several files.
func (t *Tally) AddIn(file, what string, line int) {
	what = text.Clip(what, 80)
	for i := range t.entries {
		if t.entries[i].what == what {
			t.entries[i].records++
			return
		}
	}
	if len(t.entries) == MaxTallied {
		t.more = true
		return
	}
	first := fmt.Sprintf("line %d", line)
	if file != "" {
		first += " of " + file
	}
	t.entries = append(t.entries, tallied{what: what, records: 1, first: first})
}

// String lists the things in the order in which the file first has them.
func (t *Tally) String() string {
	var parts []string
	for _, entry := range t.entries {
		where := fmt.Sprintf("%d records from %s", entry.records, entry.first)
		if entry.records == 1 {
			where = entry.first
		}
		parts = append(parts, fmt.Sprintf("%s (%s)", entry.what, where))
	}
	if t.more {
		parts = append(parts, "and more")
	}
	return strings.Join(parts, ", ")
}

// LeftOutNotes names the tallied fields as ones that are not sent, if there are any.
func (f File) LeftOutNotes(fields *Tally) []*plugins.Note {
	if len(fields.entries) == 0 {
		return nil
	}
	message := fmt.Sprintf("%s has fields that are left out of the requests: %s", f.Name, fields)
	return []*plugins.Note{{Kind: plugins.NoteLeftOut, Message: message}}
}
