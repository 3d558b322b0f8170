package records

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode"
)

func (f File) eachLine(input *bufio.Reader, visit func(Record) error) error {
	var line []byte
	var offset int64
	blankBytes := 0
	for number := 1; ; number++ {
		var err error
		line, err = appendLine(line[:0], input, f.maxBytes())
		atEnd := errors.Is(err, io.EOF)
		if err != nil && !atEnd {
			return f.Errorf(number, "%w", err)
		}
		record := bytes.TrimRightFunc(line, unicode.IsSpace)
		end := offset + int64(len(record))
		offset += int64(len(line))
		record = bytes.TrimSpace(record)
		if len(record) == 0 {
			blankBytes += len(line)
		} else {
			blankBytes = 0
			if err := visit(Record{Line: number, JSON: record, end: end}); err != nil {
				return err
			}
		}
		if blankBytes > MaxBytes {
			return f.Errorf(number, "the blank lines that end here are past the limit of %d MiB", MaxBytes>>20)
		}
		if atEnd {
			return nil
		}
	}
}

// appendLine takes time in proportion to the line, where a Scanner would search it anew after every short read.
func appendLine(line []byte, input *bufio.Reader, limit int) ([]byte, error) {
	for {
		piece, err := input.ReadSlice('\n')
		line = append(line, piece...)
		if len(line) >= limit {
			return nil, tooLarge(limit)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

// eachValue reads JSON values that may span lines: the items of an array, or one after another.
func (f File) eachValue(input io.Reader, inArray bool, visit func(Record) error) error {
	window := &window{source: input, line: 1, limit: f.maxBytes()}
	decoder := json.NewDecoder(window)
	if inArray {
		if _, err := decoder.Token(); err != nil {
			return f.Errorf(1, "%w", notJSON(err))
		}
	}
	var value json.RawMessage
	for decoder.More() {
		if err := decoder.Decode(&value); err != nil {
			return f.Errorf(window.lineOfValueAfter(decoder.InputOffset()), "%w", notJSON(err))
		}
		line := window.lineOfValueAfter(decoder.InputOffset() - int64(len(value)))
		if err := visit(Record{Line: line, JSON: value}); err != nil {
			return err
		}
	}
	if inArray {
		if _, err := decoder.Token(); err != nil {
			if !isTooLarge(err) {
				err = errors.New("the array is never closed")
			}
			return f.Errorf(window.lineOfValueAfter(decoder.InputOffset()), "%w", err)
		}
	}
	end := decoder.InputOffset()
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return f.Errorf(window.lineOfValueAfter(end), "there is more after the end of the JSON")
	}
	return nil
}

func notJSON(err error) error {
	if isTooLarge(err) {
		return err
	}
	return fmt.Errorf("the record that starts here is not valid JSON: %w", err)
}
