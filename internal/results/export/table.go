package export

import (
	"bufio"
	"encoding/csv"
	"io"
	"iter"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
)

// Table has the same columns in every format. It is read as it is written, so it may be larger than memory.
type Table interface {
	// JSONLines writes one object for each row.
	JSONLines(io.Writer) error
	// CSV writes for a spreadsheet.
	CSV(io.Writer) error
	// Parquet keeps the columns' types.
	Parquet(io.Writer) error
}

// Format is one way to write a table.
type Format struct {
	Name string
	// Binary says what the output is, if it is no text for a terminal.
	Binary string
	Write  func(Table, io.Writer) error
}

// Formats lists the formats of a table. The first is the default.
var Formats = []Format{
	{Name: "jsonl", Write: Table.JSONLines},
	{Name: "csv", Write: Table.CSV},
	{Name: "parquet", Binary: "a binary file", Write: Table.Parquet},
}

type table[R any] struct {
	columns []column[R]
	// rows may yield the same pointer each time.
	rows iter.Seq2[*R, error]
}

func (t table[R]) JSONLines(to io.Writer) error {
	out := bufio.NewWriter(to)
	keys := make([][]byte, len(t.columns))
	for i, c := range t.columns {
		keys[i] = append(jsonobject.Encode(c.name), ':')
	}
	var line []byte
	for row, err := range t.rows {
		if err != nil {
			return err
		}
		line = append(line[:0], '{')
		for i, c := range t.columns {
			if i > 0 {
				line = append(line, ',')
			}
			line = append(line, keys[i]...)
			line = c.cell(row).appendJSON(line)
		}
		line = append(line, "}\n"...)
		if _, err := out.Write(line); err != nil {
			return err
		}
	}
	return out.Flush()
}

func (c cell) appendJSON(line []byte) []byte {
	switch {
	case c.content == "":
		return append(line, "null"...)
	case c.isText:
		return append(line, jsonobject.Encode(c.content)...)
	}
	return append(line, c.content...)
}

func (t table[R]) CSV(to io.Writer) error {
	out := csv.NewWriter(to)
	fields := make([]string, len(t.columns))
	for i, c := range t.columns {
		fields[i] = text.Line(c.name)
	}
	if err := out.Write(fields); err != nil {
		return err
	}
	for row, err := range t.rows {
		if err != nil {
			return err
		}
		for i, c := range t.columns {
			fields[i] = c.cell(row).forSpreadsheet()
		}
		if err := out.Write(fields); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

func (c cell) forSpreadsheet() string {
	if c.isText {
		return notFormula(text.Lines(c.content))
	}
	return c.content
}

func notFormula(s string) string {
	if start := strings.TrimSpace(s); start != "" && strings.ContainsRune("=+-@", rune(start[0])) {
		return "'" + s
	}
	return s
}
