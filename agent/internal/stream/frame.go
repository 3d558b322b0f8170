package stream

import "bytes"

// frame is what surrounded the text of the last parsed chunk. Most chunks differ from the one before only in their text,
// and such a chunk needs no parsing.
type frame struct {
	chunk []byte
	// The text was chunk[start:end]. start is zero when no frame is known.
	start, end  int
	isReasoning bool
}

// learn takes a chunk whose only output was the text.
func (f *frame) learn(chunk, text []byte, isReasoning bool) {
	// With no escapes the text stands in the chunk as it is. If it stands there once, that is where it came from.
	f.chunk = append(append(append(f.chunk[:0], '"'), text...), '"')
	at := bytes.Index(chunk, f.chunk)
	if at >= 0 && bytes.IndexByte(chunk, '\\') < 0 && !bytes.Contains(chunk[at+1:], f.chunk) {
		*f = frame{append(f.chunk[:0], chunk...), at + 1, at + 1 + len(text), isReasoning}
	}
}

func (f *frame) forget() { f.start = 0 }

// output returns what a chunk holds, if it fits the frame.
func (f *frame) output(chunk []byte) (out output, fits bool) {
	end := len(chunk) - (len(f.chunk) - f.end)
	if f.start == 0 || end <= f.start || !bytes.HasPrefix(chunk, f.chunk[:f.start]) || !bytes.HasSuffix(chunk, f.chunk[f.end:]) {
		return out, false
	}
	text := chunk[f.start:end]
	if f.isReasoning {
		out.reasoning = text
	} else {
		out.visible = text
	}
	return out, !bytes.ContainsAny(text, `"\`)
}
