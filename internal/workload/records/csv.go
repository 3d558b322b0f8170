package records

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
)

// headerSearchLines is how far a title or notes may push the header down.
const headerSearchLines = 20

// header is a CSV file's line of column names.
type header struct {
	names     []string
	separator rune
	line      int
}

func newCSVReader(input io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(input)
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.ReuseRecord = true
	// A space may come before a quoted cell, but the reader would take a tab for one.
	reader.TrimLeadingSpace = separator != '\t'
	return reader
}

func (f File) eachRow(input *bufio.Reader, visit func(Record) error) error {
	header, err := f.findHeader(input)
	if err != nil {
		return err
	}
	window := &window{source: input, limit: MaxBytes}
	limit := &rowLimit{source: window, separator: byte(header.separator)}
	rows := newCSVReader(limit, header.separator)
	line := header.line
	var object []byte
	for {
		limit.cells = 0
		cells, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			const message = "%w; put the cell in quotes, and double the quotes inside it"
			return f.Errorf(header.line+syntax.StartLine, message, syntax.Err)
		}
		if err != nil {
			return f.Errorf(line+1, "%w", err)
		}
		linesBelowHeader, _ := rows.FieldPos(0)
		line = header.line + linesBelowHeader
		object, err = header.object(object, cells)
		if err != nil {
			return f.Errorf(line, "%w", err)
		}
		if len(object) == 0 {
			continue
		}
		// Empty rows stay in the window, so that no end of them is refused as one large record.
		window.advance(rows.InputOffset())
		if err := visit(Record{Line: line, JSON: object, FromTable: true}); err != nil {
			return err
		}
	}
}

// object overwrites buffer with a row as JSON, without its empty cells, or with nothing for an empty row.
func (h header) object(buffer []byte, cells []string) ([]byte, error) {
	object := buffer[:0]
	filled := 0
	repeatsHeader := true
	for i, cell := range cells {
		if strings.TrimSpace(cell) == "" {
			continue
		}
		if err := h.checkCell(i, cell); err != nil {
			return nil, err
		}
		object = appendText(append(object, ','), h.names[i])
		object = appendText(append(object, ':'), cell)
		filled++
		repeatsHeader = repeatsHeader && NormalName(cell) == h.names[i]
	}
	switch {
	case filled == 0:
		return object, nil
	case len(cells) == 1 && strings.TrimSpace(cells[0]) == "```":
		return nil, errors.New("this is a Markdown fence, and no record; remove the line")
	case filled > 1 && repeatsHeader:
		return nil, errors.New("the header appears again; remove this line")
	}
	object[0] = '{'
	return append(object, '}'), nil
}

func (h header) checkCell(i int, cell string) error {
	switch {
	case !utf8.ValidString(cell):
		return errors.New("the row is not UTF-8 text; save the file as CSV UTF-8")
	case !h.hasColumn(i):
		return fmt.Errorf("cell %d has no column in the header; a cell that holds the separator needs quotes", i+1)
	}
	return nil
}

// appendText spares the encoder the plain cells, of which a trace has millions.
func appendText(object []byte, cell string) []byte {
	needsEscape := func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }
	if strings.ContainsFunc(cell, needsEscape) {
		return append(object, jsonobject.Encode(cell)...)
	}
	return append(append(append(object, '"'), cell...), '"')
}

// hasColumn lets the first column go unnamed, as a data frame's index does.
func (h header) hasColumn(i int) bool { return i < len(h.names) && (i == 0 || h.names[i] != "") }

func (f File) findHeader(input *bufio.Reader) (header, error) {
	var firstLine string
	for line := 1; line <= headerSearchLines; line++ {
		content, readErr := input.ReadSlice('\n')
		if line == 1 {
			firstLine = strings.TrimSpace(string(content))
		}
		for _, separator := range ",;\t|" {
			candidate := header{names: columnNames(string(content), separator), separator: separator, line: line}
			if slices.ContainsFunc(f.Header, candidate.hasName) {
				return candidate, f.checkHeader(candidate)
			}
		}
		if readErr != nil {
			break
		}
	}
	return header{}, f.Errorf(1, "found no header with a column named %s; the file starts %q. Name yours in columns",
		strings.Join(f.Header, ", "), text.Clip(firstLine, 100))
}

// columnNames returns none for a line that is not CSV with this separator.
func columnNames(line string, separator rune) []string {
	names, err := newCSVReader(strings.NewReader(line), separator).Read()
	if err != nil {
		return nil
	}
	for i, name := range names {
		names[i] = NormalName(name)
	}
	return names
}

func (h header) hasName(name string) bool { return slices.Contains(h.names, NormalName(name)) }

func (f File) checkHeader(h header) error {
	for i, name := range h.names {
		if name != "" && slices.Index(h.names, name) < i {
			return f.Errorf(h.line, "the header has column %q twice", name)
		}
	}
	return nil
}
