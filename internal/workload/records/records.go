// Package records streams the records of a JSON Lines, JSON or CSV file, each as a JSON object with its line.
// Memory does not grow with the file.
package records

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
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

var errTooLarge = fmt.Errorf("the record is larger than the limit of %d MiB", MaxBytes>>20)

// Record is one record. Its JSON is valid only until the next is read.
type Record struct {
	Line int
	JSON []byte
}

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
	defer context.AfterFunc(ctx, func() { file.Close() })()
	input := bufio.NewReaderSize(text.Decode(file), 64<<10)
	start, _ := input.Peek(4096)
	switch extension := strings.ToLower(filepath.Ext(f.Name)); {
	case extension != ".json" && bytes.Contains(start[:max(0, len(start)-1)], []byte("\r")) && !bytes.Contains(start, []byte("\n")):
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

func (f File) eachLine(input io.Reader, visit func(Record) error) error {
	lines, number := bufio.NewScanner(input), 0
	lines.Buffer(make([]byte, 64<<10), MaxBytes)
	for lines.Scan() {
		number++
		if line := bytes.TrimSpace(lines.Bytes()); len(line) > 0 {
			if err := visit(Record{number, line}); err != nil {
				return err
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return f.Errorf(number+1, "%w", errTooLarge)
	}
	return lines.Err()
}

// eachValue reads JSON values that may span lines: the items of an array, or one after another.
func (f File) eachValue(input io.Reader, inArray bool, visit func(Record) error) error {
	window := &window{source: input, line: 1}
	decoder := json.NewDecoder(window)
	if inArray {
		_, _ = decoder.Token()
	}
	var value json.RawMessage
	for decoder.More() {
		if err := decoder.Decode(&value); err != nil {
			return f.Errorf(window.lineOfValueAfter(decoder.InputOffset()), "%w", notJSON(err))
		}
		if err := visit(Record{window.lineOfValueAfter(decoder.InputOffset() - int64(len(value))), value}); err != nil {
			return err
		}
	}
	if inArray {
		if _, err := decoder.Token(); err != nil {
			return f.Errorf(window.lineOfValueAfter(decoder.InputOffset()), "the array is never closed")
		}
	}
	end := decoder.InputOffset()
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return f.Errorf(window.lineOfValueAfter(end), "there is more after the end of the JSON")
	}
	return nil
}

func notJSON(err error) error {
	if errors.Is(err, errTooLarge) {
		return err
	}
	return fmt.Errorf("the record that starts here is not valid JSON: %w", err)
}

// window remembers what a decoder has read since the last record, to bound it and to count its lines.
type window struct {
	source io.Reader
	unread bytes.Buffer
	offset int64
	line   int
}

func (w *window) Read(buffer []byte) (int, error) {
	if w.unread.Len() > 2*MaxBytes {
		return 0, errTooLarge
	}
	n, err := w.source.Read(buffer[:min(len(buffer), 64<<10)])
	w.unread.Write(buffer[:n])
	return n, err
}

func (w *window) advance(to int64) {
	passed := w.unread.Next(int(max(0, to-w.offset)))
	w.offset += int64(len(passed))
	w.line += bytes.Count(passed, []byte("\n"))
}

func (w *window) lineOfValueAfter(offset int64) int {
	w.advance(offset)
	w.advance(w.offset + int64(w.unread.Len()-len(bytes.TrimLeft(w.unread.Bytes(), ", \t\r\n"))))
	return w.line
}
