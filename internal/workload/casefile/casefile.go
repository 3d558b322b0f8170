// Package casefile keeps drawn cases on disk, so that memory follows the requests in flight and not their number.
package casefile

import (
	"fmt"
	"os"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/plugins"
)

// heldBytes stay in memory, so that a small workload needs no disk.
const heldBytes = 8 << 20

// File has no name, so nothing is left of it however the process ends. Its zero value is ready, and must be closed.
type File struct {
	// Dir is where it is made. Empty means the system's temporary folder.
	Dir string

	mu      sync.Mutex
	held    int
	disk    *os.File
	written int64
}

// Entry is a message in a File, and can be read until that is closed.
type Entry struct {
	held   []byte
	disk   *os.File
	offset int64
	size   int
}

// Case is a case in a File, with what must be known of it before it is read.
type Case struct {
	Entry
	// outline is the case itself, unless that is mostly long text.
	outline   Entry
	ArrivalUs int64
	HasExpect bool
}

var spareBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Put keeps a copy of a message.
func (f *File) Put(message proto.Message) (Entry, error) {
	buffer := spareBuffers.Get().(*[]byte)
	defer spareBuffers.Put(buffer)
	encoded, err := proto.MarshalOptions{}.MarshalAppend((*buffer)[:0], message)
	if err != nil {
		return Entry{}, err
	}
	*buffer = encoded

	f.mu.Lock()
	defer f.mu.Unlock()
	if f.held+len(encoded) <= heldBytes {
		f.held += len(encoded)
		return Entry{held: slices.Clone(encoded), size: len(encoded)}, nil
	}
	entry, err := f.write(encoded)
	if err != nil {
		return Entry{}, fmt.Errorf("cannot keep the cases on disk: %w", err)
	}
	return entry, nil
}

func (f *File) write(encoded []byte) (Entry, error) {
	if f.disk == nil {
		if err := f.create(); err != nil {
			return Entry{}, err
		}
	}
	entry := Entry{disk: f.disk, offset: f.written, size: len(encoded)}
	if _, err := f.disk.WriteAt(encoded, entry.offset); err != nil {
		return Entry{}, err
	}
	f.written += int64(entry.size)
	return entry, nil
}

func (f *File) create() (err error) {
	if f.Dir != "" {
		if err := os.MkdirAll(f.Dir, 0o700); err != nil {
			return err
		}
	}
	f.disk, err = os.CreateTemp(f.Dir, "cases-")
	if err != nil {
		return err
	}
	return os.Remove(f.disk.Name())
}

// Add is Put for a case.
func (f *File) Add(c *plugins.Case) (Case, error) {
	entry, err := f.Put(c)
	kept := Case{Entry: entry, outline: entry, ArrivalUs: c.ArrivalUs, HasExpect: c.Expect != nil}
	if err != nil || entry.size < longCaseBytes {
		return kept, err
	}
	if outline := outlineOf(c); proto.Size(outline) < entry.size/4 {
		kept.outline, err = f.Put(outline)
	}
	return kept, err
}

// Close gives the space back.
func (f *File) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.disk != nil {
		f.disk.Close()
	}
}

// Size is that of the encoded message, in bytes.
func (e Entry) Size() int { return e.size }

// Read fills in a message of the type that was put.
func (e Entry) Read(into proto.Message) error {
	if e.disk == nil {
		return proto.Unmarshal(e.held, into)
	}
	buffer := spareBuffers.Get().(*[]byte)
	defer spareBuffers.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], e.size)[:e.size]
	if _, err := e.disk.ReadAt(*buffer, e.offset); err != nil {
		return fmt.Errorf("cannot read the cases back from disk: %w", err)
	}
	return proto.Unmarshal(*buffer, into)
}

// Load returns a new copy of the case.
func (c Case) Load() (*plugins.Case, error) {
	loaded := &plugins.Case{}
	return loaded, c.Read(loaded)
}
