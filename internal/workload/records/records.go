// Package records streams the records of a JSON Lines, JSON or CSV file, each as a JSON object with its line.
// Memory does not grow with the file.
package records

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text"
)

// MaxBytes is the limit on one record.
const MaxBytes = 16 << 20

const (
	bufferBytes = 64 << 10
	// sniffedBytes of a file's start decide its format.
	sniffedBytes = 4 << 10
)

var errTooLarge = fmt.Errorf("the record is larger than the limit of %d MiB", MaxBytes>>20)

// Record is one record. Its JSON is valid only until the next is read.
type Record struct {
	Line int
	JSON []byte
}

// Clone returns a record that stays valid.
func (r Record) Clone() Record { return Record{Line: r.Line, JSON: bytes.Clone(r.JSON)} }

// File is a file of records.
type File struct {
	// Name is the path as the user gave it, relative to Dir.
	Name, Dir string
	// Header lists column names. A CSV file's header is the first line that has one of them.
	Header []string
}

// Errorf returns an error that names a line of the file.
func (f File) Errorf(line int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", f.Name, line, fmt.Errorf(format, args...))
}

// Each calls visit for every record, and stops at its first error.
func (f File) Each(ctx context.Context, visit func(Record) error) error {
	path := f.Name
	if !filepath.IsAbs(path) {
		path = filepath.Join(f.Dir, path)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	stopWatching := context.AfterFunc(ctx, func() { file.Close() })
	defer stopWatching()
	input := bufio.NewReaderSize(text.Decode(file), bufferBytes)
	start, err := input.Peek(sniffedBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	switch extension := strings.ToLower(filepath.Ext(f.Name)); {
	case extension != ".json" && endsLinesInCarriageReturns(start):
		return f.Errorf(1, "lines end in a carriage return alone; save the file with LF or CRLF line ends")
	case extension == ".csv" || extension == ".tsv":
		return f.eachRow(input, visit)
	case bytes.HasPrefix(bytes.TrimSpace(start), []byte("[")):
		return f.eachValue(input, true, visit)
	case extension == ".json":
		return f.eachValue(input, false, visit)
	}
	return f.eachLine(input, visit)
}

func endsLinesInCarriageReturns(start []byte) bool {
	// One at the very end may have its line feed just beyond.
	return bytes.ContainsRune(bytes.TrimSuffix(start, []byte("\r")), '\r') && !bytes.ContainsRune(start, '\n')
}
