package records

import (
	"bytes"
	"io"
)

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
	n, err := w.source.Read(buffer[:min(len(buffer), bufferBytes)])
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
