package report

import (
	"io"
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	columns   = 100
	columnGap = 2
)

// Terminal collects text that fits 100 columns. It has colour only where the writer is a terminal and NO_COLOR is
// unset.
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
	for line := range strings.SplitSeq(ansi.Wrap(printable, columns-len(lead), ""), "\n") {
		t.lines = append(t.lines, lead+style.Render(line))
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
		t.wrapped(t.style(""), "  - ", item)
	}
}

// Table adds a table, wrapping its cells if it would be too wide.
func (t *Terminal) Table(content *Table) {
	t.heading(content.Title)
	rows := append([][]string{content.Header}, content.Rows...)
	widths := fit(rows)
	for at, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			style := t.style("").Faint(true)
			if at > 0 {
				style = t.style(content.Tone(at-1, i))
			}
			wrapped := ansi.Wrap(text.Line(cell), widths[i], "/")
			cells[i] = t.renderer.PlaceHorizontal(widths[i]+columnGap, lipgloss.Left, style.Render(wrapped))
		}
		t.lines = append(t.lines, strings.Split(lipgloss.JoinHorizontal(lipgloss.Top, cells...), "\n")...)
	}
	if content.Note != "" {
		t.wrapped(t.style("").Faint(true), "", content.Note)
	}
}

// fit narrows only the widest columns, so that figures stay whole while names and messages wrap.
func fit(rows [][]string) []int {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = min(columns, max(widths[i], ansi.StringWidth(text.Line(cell))))
		}
	}
	total := columnGap * len(widths)
	for _, width := range widths {
		total += width
	}
	for ; total > columns; total-- {
		widest := slices.Index(widths, slices.Max(widths))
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

// Text writes the result for a terminal.
func Text(to io.Writer, d *document.Document) error {
	r := result{d}
	t := NewTerminal(to)
	t.wrapped(t.style(tone(string(d.Verdict))).Bold(true), "", r.Headline())
	t.Say(r.Basis())
	t.List("Why", r.Causes())
	for _, failure := range d.Failures {
		t.heading(failureTitle(failure))
		if failure.LogTail != "" {
			t.wrapped(t.style(""), "    ", failure.LogTail)
		}
	}
	for _, content := range r.MainTables() {
		t.Table(content)
	}
	t.List("What to distrust", r.Doubts())
	t.List("What to do next", r.Next())
	return t.Flush()
}

func failureTitle(f document.Failure) string {
	return strings.TrimSpace(f.Incarnation+" on "+f.Agent) + ": " + f.Message
}
