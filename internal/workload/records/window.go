package records

import (
	"bytes"
	"errors"
	"io"
)

// window remembers what a decoder has read since the last record, to bound it and to count its lines.
type window struct {
	source io.Reader
	unread bytes.Buffer
	offset int64
	line   int
	limit  int
}

func (w *window) Read(buffer []byte) (int, error) {
	if w.unread.Len() > w.limit+bufferBytes {
		return 0, tooLarge(w.limit)
	}
	// A JSON decoder scans white space from its start after each read, so reads grow with what is unread.
	n, err := io.ReadFull(w.source, buffer[:min(len(buffer), max(bufferBytes, w.unread.Len()/4))])
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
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
	separators := w.unread.Len() - len(bytes.TrimLeft(w.unread.Bytes(), ", \t\r\n"))
	w.advance(w.offset + int64(separators))
	return w.line
}
