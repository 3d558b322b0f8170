package report

import (
	"io"
	"regexp"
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

var (
	leadingHyphens = regexp.MustCompile(`[ (]-+`)
	// U+2011 is the hyphen that does not break.
	hideHyphens, showHyphens = strings.NewReplacer("-", "\u2011"), strings.NewReplacer("\u2011", "-")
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
	// A line may end after any hyphen, which would part a number from its sign, or a flag from its dashes.
	printable = leadingHyphens.ReplaceAllStringFunc(printable, hideHyphens.Replace)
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
	const bullet = "  - "
	for _, item := range items {
		purpose, args, hasCommand := strings.Cut(item, ": orchestrator ")
		if !hasCommand || len(bullet)+len(item) <= columns || strings.Contains(args, "\n") {
			t.wrapped(t.style(""), bullet, item)
			continue
		}
		t.wrapped(t.style(""), bullet, purpose+":")
		// A command that is broken across lines cannot be copied.
		t.lines = append(t.lines, strings.Repeat(" ", len(bullet))+"orchestrator "+text.Line(args))
	}
}

// Table adds a table, wrapping its cells if it would be too wide.
func (t *Terminal) Table(content *Table) {
	t.heading(content.Title)
	rows := append([][]string{content.Header}, content.Rows...)
	widths := fit(rows)
	t.row(content.Header, widths, func(_ int, line string) string { return t.style("").Faint(true).Render(line) })
	for at, row := range content.Rows {
		t.row(row, widths, func(column int, line string) string { return t.toned(content.Tone(at, column), line) })
	}
	if note := content.noteInText(); note != "" {
		t.wrapped(t.style("").Faint(true), "", note)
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
	t.List("Why", r.why())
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
