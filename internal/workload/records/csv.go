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

	"github.com/orchestrator/orchestrator/internal/jsonobject"
	"github.com/orchestrator/orchestrator/internal/text"
)

// headerSearchLines is how far a title or notes may push the header down.
const headerSearchLines = 20

func (f File) eachRow(input *bufio.Reader, visit func(Record) error) error {
	header, separator, headerLine, err := f.findHeader(input)
	if err != nil {
		return err
	}
	window := &window{source: input}
	rows := csv.NewReader(window)
	rows.Comma, rows.FieldsPerRecord, rows.ReuseRecord = separator, -1, true
	// A space may come before a quoted cell, but the reader would take a tab for one.
	rows.TrimLeadingSpace = separator != '\t'
	for line := headerLine; ; {
		cells, err := rows.Read()
		if syntax := (*csv.ParseError)(nil); errors.As(err, &syntax) {
			return f.Errorf(headerLine+syntax.StartLine, "%w; put the cell in quotes, and double the quotes inside it", syntax.Err)
		} else if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return f.Errorf(line+1, "%w", err)
		}
		window.advance(rows.InputOffset())
		line, _ = rows.FieldPos(0)
		line += headerLine
		object, err := rowObject(header, cells)
		if err != nil {
			return f.Errorf(line, "%w", err)
		}
		if len(object) > 0 {
			if err := visit(Record{line, jsonobject.Encode(object)}); err != nil {
				return err
			}
		}
	}
}

// rowObject leaves out empty cells, so an empty row gives an empty object.
func rowObject(header, cells []string) (map[string]string, error) {
	object, repeatsHeader := map[string]string{}, true
	for i, cell := range cells {
		switch {
		case strings.TrimSpace(cell) == "":
		case !utf8.ValidString(cell):
			return nil, errors.New("the row is not UTF-8 text; save the file as CSV UTF-8")
		case i >= len(header) || header[i] == "" && i > 0:
			return nil, fmt.Errorf("cell %d has no column in the header; a cell that holds the separator needs quotes", i+1)
		default:
			object[header[i]] = cell
			repeatsHeader = repeatsHeader && normal(cell) == header[i]
		}
	}
	if len(object) > 1 && repeatsHeader {
		return nil, errors.New("the header appears again; remove this line")
	}
	return object, nil
}

func (f File) findHeader(input *bufio.Reader) (header []string, separator rune, line int, err error) {
	var first string
	for line = 1; line <= headerSearchLines; line++ {
		content, readErr := input.ReadSlice('\n')
		if line == 1 {
			first = strings.TrimSpace(string(content))
		}
		for _, separator := range ",;\t|" {
			reader := csv.NewReader(strings.NewReader(string(content)))
			reader.Comma, reader.TrimLeadingSpace = separator, separator != '\t'
			header, _ = reader.Read()
			for i := range header {
				header[i] = normal(header[i])
			}
			if slices.ContainsFunc(f.Header, func(name string) bool { return slices.Contains(header, normal(name)) }) {
				return header, separator, line, f.checkHeader(header, line)
			}
		}
		if readErr != nil {
			break
		}
	}
	return nil, 0, 0, f.Errorf(1, "found no header with a column named %s; the file starts %q. Name yours in columns",
		strings.Join(f.Header, " or "), text.Clip(first, 100))
}

func (f File) checkHeader(header []string, line int) error {
	for i, name := range header {
		if name != "" && slices.Index(header, name) < i {
			return f.Errorf(line, "the header has column %q twice", name)
		}
	}
	return nil
}
