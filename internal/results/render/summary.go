package render

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	summaryLines = 15
	// tableLines is what a table takes besides its rows: a blank line, its header and the rule under that.
	tableLines = 3
)

// Summary writes the opening of a page in at most 15 lines of Markdown, for a comment on a pull request.
func Summary(to io.Writer, p *page.Page) error {
	m := newMarkdown(p)
	m.opening(p)
	items := summaryItems(p)
	if tables := slices.Concat(p.KeyTables, p.Tables); len(tables) > 0 {
		// The gates come last among the key tables, and matter most.
		t := *tables[max(0, len(p.KeyTables)-1)]
		// The first line, the blank one before the list, and the table's own item take three more.
		room := summaryLines - tableLines - len(items) - 3
		caption := t.Title + "."
		if len(t.Rows) > room {
			caption += fmt.Sprintf(" These are the first %d rows; the full report has all.", room)
			t.Rows = t.Rows[:room]
		} else {
			caption = strings.TrimSpace(caption + " " + t.Note)
		}
		m.grid(&t)
		items = slices.Insert(items, 0, summaryItem{label: "Above", Step: page.Step{Purpose: caption}})
	}
	m.WriteString("\n")
	for _, item := range items {
		fmt.Fprintf(m, "- **%s:** %s\n", literal(item.label), strings.TrimSpace(m.step(item.Step)))
	}
	_, err := io.WriteString(to, m.String())
	return err
}

// summaryItem is one line of the list.
type summaryItem struct {
	label string
	page.Step
}

func summaryItems(p *page.Page) (items []summaryItem) {
	add := func(label string, sentences ...string) {
		if said := strings.Join(sentences, " "); said != "" {
			items = append(items, summaryItem{label: label, Step: page.Step{Purpose: text.Clip(said, 2000)}})
		}
	}
	add(page.CauseHeading, p.Cause)
	add(page.WhyHeading, p.Why...)
	add(page.CaveatsHeading, p.Caveats...)
	if p.Paste.Text != "" && !strings.Contains(p.Paste.Text, "\n") {
		items = append(items, summaryItem{label: p.Paste.Title, Step: page.Step{Command: p.Paste.Text}})
	}
	if p.Main.Purpose != "" {
		items = append(items, summaryItem{label: page.NextHeading, Step: p.Main})
	}
	add("Evidence", p.Basis)
	return items
}
