// Package terminal works out what a terminal would show of a program's output: colours are kept, and progress bars
// are drawn over themselves. Unlike a terminal, it never lets the output clear or rewrite what has scrolled away.
package terminal

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/cellbuf"
)

// The cursor may be moved this far. Text itself goes on past the width.
const (
	width  = 240
	height = 50
)

const tabWidth = 8

// Line is a line of the screen.
type Line struct {
	// Offset is where in the output it began, which names it however much is added.
	Offset int
	Spans  []Span
}

// Text returns the line without its styles.
func (l Line) Text() string {
	var text strings.Builder
	for _, span := range l.Spans {
		text.WriteString(span.Text)
	}
	return text.String()
}

// Span is text in one style.
type Span struct {
	Text string
	Style
}

// Style is how text looks. A colour is 1 to 16, for ANSI's 0 to 15, or 0 for the default.
type Style struct {
	Ink, Background        uint8
	Bold, Faint, Underline bool
}

type cell struct {
	character rune
	style     Style
}

type row struct {
	offset int
	cells  []cell
}

type screen struct {
	rows    []*row
	maxRows int
	dropped bool
	// y and x are the cursor.
	y, x   int
	pen    cellbuf.Style
	style  Style
	offset int
}

// Show returns the last lines of some output, and whether there were more.
func Show(output []byte, maxLines int) (lines []Line, more bool) {
	s := &screen{rows: []*row{{}}, maxRows: maxLines}
	parser := ansi.NewParser()
	parser.SetHandler(ansi.Handler{Print: s.print, Execute: s.execute, HandleCsi: s.command})
	for line := range strings.Lines(string(output)) {
		content, ended := strings.CutSuffix(line, "\n")
		for _, b := range []byte(strings.ToValidUTF8(content, "\uFFFD")) {
			parser.Advance(b)
		}
		// A sequence that is never closed costs the rest of its line, and not of the output.
		parser.Reset()
		s.offset += len(line)
		if ended {
			s.newLine()
		}
	}
	if last := len(s.rows) - 1; len(s.rows[last].cells) == 0 {
		s.rows = s.rows[:last]
	}
	for _, r := range s.rows {
		lines = append(lines, Line{Offset: r.offset, Spans: spansOf(r.cells)})
	}
	return lines, s.dropped
}

// Plain returns all the lines of some output, without their styles.
func Plain(output []byte) string {
	lines, _ := Show(output, len(output))
	texts := make([]string, len(lines))
	for i, line := range lines {
		texts[i] = line.Text()
	}
	return strings.Join(texts, "\n")
}

func spansOf(cells []cell) (spans []Span) {
	var text strings.Builder
	for i, c := range cells {
		text.WriteRune(c.character)
		if i+1 == len(cells) || cells[i+1].style != c.style {
			spans = append(spans, Span{Text: text.String(), Style: c.style})
			text.Reset()
		}
	}
	return spans
}

var blank = cell{character: ' '}

func (s *screen) print(character rune) {
	r := s.rows[s.y]
	for len(r.cells) <= s.x {
		r.cells = append(r.cells, blank)
	}
	r.cells[s.x] = cell{character: character, style: s.style}
	s.x++
}

func (s *screen) newLine() {
	s.x = 0
	s.y++
	if s.y == len(s.rows) {
		s.rows = append(s.rows, &row{offset: s.offset})
	}
	// The last row is empty, and does not count.
	if len(s.rows) > s.maxRows+1 {
		s.rows = s.rows[1:]
		s.y--
		s.dropped = true
	}
}

func (s *screen) execute(control byte) {
	switch control {
	case '\r':
		s.x = 0
	case '\b':
		s.x = max(0, s.x-1)
	case '\t':
		s.x += tabWidth - s.x%tabWidth
	}
}

func (s *screen) command(command ansi.Cmd, params ansi.Params) {
	if command.Prefix() != 0 {
		return
	}
	first, _, _ := params.Param(0, 0)
	count := max(1, first)
	switch command.Final() {
	case 'm':
		cellbuf.ReadStyle(params, &s.pen)
		s.style = styleOf(s.pen)
	case 'K':
		s.eraseInLine(first)
	case 'J':
		s.eraseBelow(first)
	case 'A':
		s.move(s.y-count, s.x)
	case 'B':
		s.move(s.y+count, s.x)
	case 'C':
		s.move(s.y, s.x+count)
	case 'D':
		s.move(s.y, s.x-count)
	case 'E':
		s.move(s.y+count, 0)
	case 'F':
		s.move(s.y-count, 0)
	case 'G':
		s.move(s.y, count-1)
	}
}

func (s *screen) move(y, x int) {
	s.y = max(0, len(s.rows)-height, min(y, len(s.rows)-1))
	s.x = max(0, min(x, max(width, len(s.rows[s.y].cells))))
}

// What an erasing command covers.
const (
	fromCursor = iota
	toCursor
)

func (s *screen) eraseInLine(extent int) {
	r := s.rows[s.y]
	switch extent {
	case fromCursor:
		r.cells = r.cells[:min(s.x, len(r.cells))]
	case toCursor:
		copy(r.cells, slices.Repeat([]cell{blank}, min(s.x+1, width)))
	default:
		r.cells = r.cells[:0]
	}
}

// eraseBelow ignores a command to clear the whole screen.
func (s *screen) eraseBelow(extent int) {
	if extent == fromCursor {
		s.eraseInLine(fromCursor)
		s.rows = s.rows[:s.y+1]
	}
}

func styleOf(pen cellbuf.Style) Style {
	return Style{
		Ink:        colourOf(pen.Fg),
		Background: colourOf(pen.Bg),
		Bold:       pen.Attrs&cellbuf.BoldAttr != 0,
		Faint:      pen.Attrs&cellbuf.FaintAttr != 0,
		Underline:  pen.UlStyle != cellbuf.NoUnderline,
	}
}

// colourOf takes the nearest of sixteen, so that a page can keep each of them legible.
func colourOf(colour ansi.Color) uint8 {
	if colour == nil {
		return 0
	}
	return uint8(ansi.Convert16(colour)) + 1
}
