package process

import (
	"bytes"
	"sync"
)

// Tail is a writer that keeps the end of what it is given.
type Tail struct {
	// Size is how many bytes to keep.
	Size int

	mu      sync.Mutex
	kept    []byte
	dropped bool
}

func (t *Tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, data...)
	if extra := len(t.kept) - t.Size; extra > 0 {
		t.kept = t.kept[extra:]
		t.dropped = true
	}
	return len(data), nil
}

// Bytes returns what is kept, from the start of a line where there is one.
func (t *Tail) Bytes() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, rest, _ := bytes.Cut(t.kept, []byte("\n")); t.dropped && len(rest) > 0 {
		return bytes.Clone(rest)
	}
	return bytes.Clone(t.kept)
}
