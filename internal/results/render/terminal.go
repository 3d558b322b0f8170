// Package render writes a page in each format: terminal.go, markdown.go, summary.go, junit.go, and html.go with
// grid.go and the templates. A renderer knows no kind of document, and escapes all text for itself, so that names,
// answers and logs stay text everywhere.
package render

import (
	"io"
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"

	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	columns        = 100
	columnGap      = 2
	bullet         = "  - "
	identifierRoom = 20
)

var (
	// U+2011 is the hyphen that does not break.
	hideHyphens, showHyphens = strings.NewReplacer("-", "\u2011"), strings.NewReplacer("\u2011", "-")
)

// Terminal collects text that fits 100 columns, but for what is to be copied. It has colour only where the writer is a
// terminal and NO_COLOR is unset.
type Terminal struct {
	to       io.Writer
	renderer *lipgloss.Renderer
	lines    []string
}

// NewTerminal starts some output.
func NewTerminal(to io.Writer) *Terminal {
	return &Terminal{to: to, renderer: lipgloss.NewRenderer(to)}
}

func (t *Terminal) style(tone string) lipgloss.Style {
	colours := map[string]lipgloss.Color{"good": "2", "bad": "1", "unsure": "3"}
	if colour, ok := colours[tone]; ok {
		return t.renderer.NewStyle().Foreground(colour)
	}
	return t.renderer.NewStyle()
}

func (t *Terminal) wrapped(style lipgloss.Style, lead, s string) {
	printable := strings.ReplaceAll(text.Lines(s), "\t", "    ")
	// A line may end after any hyphen, which would cut a flag or a name, or part a number from its sign.
	printable = hideHyphens.Replace(printable)
	for line := range strings.SplitSeq(ansi.Wrap(printable, columns-len(lead), ""), "\n") {
		t.lines = append(t.lines, lead+style.Render(showHyphens.Replace(line)))
		lead = strings.Repeat(" ", len(lead))
	}
}

// Say adds a paragraph.
func (t *Terminal) Say(s string) { t.wrapped(t.style(""), "", s) }

func (t *Terminal) heading(s string) {
	if len(t.lines) > 0 {
		t.lines = append(t.lines, "")
	}
	if s != "" {
		t.wrapped(t.style("").Bold(true), "", s)
	}
}

// List adds items under a heading, if there are any.
func (t *Terminal) List(heading string, items []string) {
	if len(items) > 0 {
		t.heading(heading)
	}
	for _, item := range items {
		t.wrapped(t.style(""), bullet, item)
	}
}

// step gives a command a line of its own, however long, since one that is broken across lines cannot be copied.
func (t *Terminal) step(lead string, step page.Step) {
	if step.Command == "" {
		t.wrapped(t.style(""), lead, step.String())
		return
	}
	t.wrapped(t.style(""), lead, step.Purpose+":")
	t.lines = append(t.lines, strings.Repeat(" ", len(bullet))+text.Line(step.Command))
}

// Table adds a table, wrapping its cells if it would be too wide.
func (t *Terminal) Table(content *page.Table) {
	t.heading(content.Title)
	widths := fit(content)
	t.row(content.Headers(), widths, func(_ int, line string) string { return t.style("").Faint(true).Render(line) })
	for _, row := range content.Rows {
		t.row(row, widths, func(column int, line string) string {
			return t.toned(content.Columns[column].Tone(row[column]), line)
		})
	}
	if content.Note != "" {
		t.wrapped(t.style("").Faint(true), "", content.Note)
	}
}

// row adds as many lines as its tallest cell needs. It pads them itself, since a list may have thousands of rows.
func (t *Terminal) row(cells []string, widths []int, paint func(column int, line string) string) {
	wrapped := make([][]string, len(cells))
	height := 0
	for i, cell := range cells {
		cell = text.Line(cell)
		if len(cell) > widths[i] {
			cell = ansi.Wrap(cell, widths[i], "/")
		}
		wrapped[i] = strings.Split(cell, "\n")
		height = max(height, len(wrapped[i]))
	}
	for at := range height {
		var line strings.Builder
		for i, pieces := range wrapped {
			padding := widths[i] + columnGap
			if at < len(pieces) {
				line.WriteString(paint(i, pieces[at]))
				padding -= ansi.StringWidth(pieces[at])
			}
			line.WriteString(strings.Repeat(" ", max(0, padding)))
		}
		t.lines = append(t.lines, line.String())
	}
}

func (t *Terminal) toned(tone, line string) string {
	if tone == "" {
		return line
	}
	return t.style(tone).Render(line)
}

// fit narrows only the widest columns, so that figures stay whole while names and messages wrap. An identifier takes no
// more of the line's room than identifierRoom, and the rest of it makes the line longer.
func fit(table *page.Table) []int {
	widths := make([]int, len(table.Columns))
	for _, row := range append([][]string{table.Headers()}, table.Rows...) {
		for i, cell := range row {
			widths[i] = min(columns, max(widths[i], ansi.StringWidth(text.Line(cell))))
		}
	}
	total := columnGap * len(widths)
	var wrapping []int
	for i, width := range widths {
		if table.Columns[i].Kind == page.IdentifierCell {
			total += min(width, identifierRoom)
		} else {
			total += width
			wrapping = append(wrapping, i)
		}
	}
	for ; total > columns; total-- {
		widest := slices.MaxFunc(wrapping, func(a, b int) int { return widths[a] - widths[b] })
		widths[widest]--
	}
	return widths
}

// Flush writes what was collected.
func (t *Terminal) Flush() error {
	var out strings.Builder
	for _, line := range t.lines {
		out.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	_, err := io.WriteString(t.to, out.String())
	return err
}

// Text writes a page for a terminal.
func Text(to io.Writer, p *page.Page) error {
	t := NewTerminal(to)
	if p.Decision != "" {
		t.wrapped(t.style(page.Tone(p.Verdict)).Bold(true), "", p.Decision+".")
	}
	t.Say(p.Headline)
	if p.Paste.Text != "" {
		t.heading(p.Paste.Title)
		t.lines = append(t.lines, text.Lines(p.Paste.Text))
	}
	t.tables(p.KeyTables)
	t.paragraph(page.CauseHeading, p.Cause)
	t.List(page.WhyHeading, p.Why)
	t.logs(p.Failures)
	t.tables(p.Tables)
	t.List(page.CaveatsHeading, p.Caveats)
	if p.Main.Purpose != "" {
		t.heading(page.NextHeading)
		t.step("", p.Main)
	}
	t.paragraph("", p.Basis)
	switch {
	case p.Verbose:
		t.details(p)
	case p.Details.Command != "":
		t.step("", page.Step{Purpose: "Details and definitions", Command: p.Details.Command})
	case len(p.Terms) > 0:
		t.Say("Add --verbose for details and definitions.")
	}
	return t.Flush()
}

func (t *Terminal) details(p *page.Page) {
	t.paragraph(page.CauseHeading, p.Details.Cause)
	t.logs(p.Details.Failures)
	t.tables(p.Details.Tables)
	t.paragraph(confidenceHeading, p.Details.Confidence)
	t.List(moreCaveatsHeading, p.Details.Caveats)
	if len(p.OtherSteps()) > 0 {
		t.heading(page.OtherNextHeading)
	}
	for _, step := range p.OtherSteps() {
		t.step(bullet, step)
	}
	t.List(page.TermsHeading, definitions(p))
}

func (t *Terminal) paragraph(heading, content string) {
	if content != "" {
		t.heading(heading)
		t.Say(content)
	}
}

func (t *Terminal) tables(tables []*page.Table) {
	for _, content := range tables {
		t.Table(content)
	}
}

func (t *Terminal) logs(logs []page.Verbatim) {
	for _, log := range logs {
		t.heading(log.Title)
		if log.Text != "" {
			t.wrapped(t.style(""), "    ", log.Text)
		}
	}
}

// The headings of the folded part.
const (
	confidenceHeading  = "Confidence levels"
	moreCaveatsHeading = "More caveats"
)

// definitions explains the page's terms and the columns of its tables, for a format in which nothing can be hovered.
func definitions(p *page.Page) (lines []string) {
	terms := slices.Clone(p.Terms)
	for _, t := range slices.Concat(p.KeyTables, p.Tables, p.Details.Tables) {
		terms = append(terms, t.Terms()...)
	}
	for _, term := range terms {
		if line := term.Name + ": " + term.Meaning; !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines
}
