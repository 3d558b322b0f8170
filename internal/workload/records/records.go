// Package records streams the records of a JSON Lines, JSON, CSV or Parquet file, gzipped or not, each as a JSON object
// with its line. Memory does not grow with the file.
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

	"github.com/parquet-go/parquet-go"

	"github.com/orchestrator/orchestrator/internal/system/workdir"
	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	bufferBytes = 64 << 10
	// sniffedBytes of a file's start decide its format.
	sniffedBytes = 4 << 10
)

// Record is one record. Its JSON is valid only until the next is read.
type Record struct {
	// Line is the row's number in a Parquet file.
	Line int
	JSON []byte
	// FromTable is set where the file has columns, so that a field which is absent is an empty cell.
	FromTable bool
	// end is the offset after its JSON in the text of a JSON Lines file, and otherwise zero.
	end int64
}

// File is a file of records.
type File struct {
	// Name is the path as the user gave it, relative to Dir.
	Name, Dir string
	// Header lists column names. A CSV file's header is the first line that has one of them.
	Header []string
	// Bulk names a field, at any depth, that holds long lists of whole numbers. Check gives each as a text of numbers
	// and spaces, which is far cheaper to parse, and a JSON record may then take MaxBulkBytes.
	Bulk string
}

// Errorf returns an error that names a line of the file.
func (f File) Errorf(line int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", f.Name, line, fmt.Errorf(format, args...))
}

// Each calls visit for every record, and stops at its first error. The file should have passed Check.
func (f File) Each(ctx context.Context, visit func(Record) error) error {
	return f.open(ctx, func(file *os.File, packing packing) error { return f.eachIn(ctx, file, packing, visit) })
}

func (f File) eachIn(ctx context.Context, file *os.File, packing packing, visit func(Record) error) error {
	switch packing {
	case parquetPacking:
		return f.eachParquetRow(ctx, file, visit)
	case gzipPacking:
		return f.eachGzipped(file, visit)
	}
	return f.eachInText(file, visit)
}

var errCounted = errors.New("enough records")

// HasMoreThan counts records without parsing them. It is false for a file that cannot be read that far.
func (f File) HasMoreThan(ctx context.Context, most int) bool {
	count := 0
	err := f.open(ctx, func(file *os.File, packing packing) error {
		if packing == parquetPacking {
			return f.withParquet(file, func(table *parquet.File) error {
				count = int(table.NumRows())
				return nil
			})
		}
		return f.eachIn(ctx, file, packing, func(Record) error {
			count++
			if count > most {
				return errCounted
			}
			return nil
		})
	})
	return (err == nil || errors.Is(err, errCounted)) && count > most
}

// open lends the file to read, and closes it early when ctx ends.
func (f File) open(ctx context.Context, read func(*os.File, packing) error) error {
	file, err := os.Open(workdir.Resolve(f.Dir, f.Name))
	if err != nil {
		return err
	}
	defer file.Close()
	stopWatching := context.AfterFunc(ctx, func() { file.Close() })
	defer stopWatching()
	start := make([]byte, magicBytes)
	n, err := file.ReadAt(start, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	return read(file, packingOf(start[:n]))
}

func (f File) eachInText(file io.Reader, visit func(Record) error) error {
	// The decoder asks for only 4 KiB at a time.
	input := bufio.NewReaderSize(text.Decode(bufio.NewReaderSize(file, bufferBytes)), bufferBytes)
	start, err := input.Peek(sniffedBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if err := f.refuseByStart(start); err != nil {
		return err
	}
	name := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(f.Name), ".gz"), ".gzip")
	switch extension := filepath.Ext(name); {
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
	firstLine, _, _ := bytes.Cut(start, []byte("\n"))
	return bytes.ContainsRune(bytes.TrimRight(firstLine, "\r"), '\r')
}
