// Package spool keeps an attempt's records on the agent's disk until the controller has committed them.
package spool

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	extension  = ".records"
	batchBytes = 1 << 20
)

// File is the records of one attempt: its key, then each record, all preceded by their length. One side appends and
// another reads.
type File struct {
	Key *pb.AttemptKey

	file *os.File

	mu       sync.Mutex
	size     int64
	sequence uint64
	sealed   bool

	// start is the end of the key.
	start int64
	// The reader's place: the end and the number of the last record that it read.
	offset   int64
	lastRead uint64
}

// Create starts the file of an attempt.
func Create(dir string, key *pb.AttemptKey) (*File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, "*"+extension)
	if err != nil {
		return nil, err
	}
	f := &File{Key: key, file: file}
	if err := f.write(key); err != nil {
		f.Remove()
		return nil, err
	}
	f.markStart()
	return f, nil
}

// markStart is called when the file holds its key alone.
func (f *File) markStart() {
	f.start = f.size
	f.rewind()
}

func (f *File) rewind() {
	f.offset = f.start
	f.lastRead = 0
}

// Recover opens the files that an earlier agent left. Each ends at its last whole record.
func Recover(dir string) ([]*File, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var files []*File
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), extension) {
			continue
		}
		file, err := os.Open(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		f := &File{Key: &pb.AttemptKey{}, file: file, sealed: true}
		if f.scan() {
			files = append(files, f)
		} else {
			f.Remove()
		}
	}
	return files, nil
}

// scan finds the key and the end of a file that was left, and reports whether it has a key.
func (f *File) scan() bool {
	content := bufio.NewReader(f.file)
	keySize, err := next(content, f.Key)
	if err != nil {
		return false
	}
	f.size = keySize
	f.markStart()
	record := &pb.Record{}
	for {
		size, err := next(content, record)
		if err != nil || record.Sequence != f.sequence+1 {
			return true
		}
		f.size += size
		f.sequence++
	}
}

// next reads a message and returns the room that it took.
func next(content *bufio.Reader, message proto.Message) (int64, error) {
	err := protodelim.UnmarshalOptions{MaxSize: connect.MaxMessageBytes}.UnmarshalFrom(content, message)
	return int64(protowire.SizeBytes(proto.Size(message))), err
}

func (f *File) write(message proto.Message) error {
	encoded, err := proto.Marshal(message)
	if err != nil {
		return err
	}
	if len(encoded) > connect.MaxMessageBytes-2*batchBytes {
		return fmt.Errorf("a record of %d MiB is past the limit", len(encoded)>>20)
	}
	written, err := f.file.WriteAt(protowire.AppendBytes(nil, encoded), f.size)
	if err == nil {
		f.size += int64(written)
	}
	return err
}

// Append numbers a record and writes it. It waits for the disk only on a failure or an end, never under load.
func (f *File) Append(record *pb.Record) error {
	f.mu.Lock()
	record.Sequence = f.sequence + 1
	err := f.write(record)
	if err == nil {
		f.sequence++
	}
	f.mu.Unlock()
	if err == nil && (record.GetFailure() != nil || record.GetAttemptEnd() != nil) {
		err = f.file.Sync()
	}
	return err
}

// Seal says that no more records will come.
func (f *File) Seal() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sealed = true
}

// After returns a batch of the records that follow cursor. done is set when there are none and none will come.
func (f *File) After(cursor uint64) (records []*pb.Record, done bool, err error) {
	f.mu.Lock()
	size := f.size
	done = f.sealed && cursor >= f.sequence
	f.mu.Unlock()
	if cursor < f.lastRead {
		f.rewind()
	}
	content := bufio.NewReader(io.NewSectionReader(f.file, f.offset, size-f.offset))
	var batched int64
	for f.offset < size && batched < batchBytes {
		record := &pb.Record{}
		taken, err := next(content, record)
		if err != nil {
			return nil, false, fmt.Errorf("%s: %w", f.file.Name(), err)
		}
		f.offset += taken
		f.lastRead = record.Sequence
		if record.Sequence > cursor {
			records = append(records, record)
			batched += taken
		}
	}
	return records, done, nil
}

// CountAfter returns how many records follow cursor.
func (f *File) CountAfter(cursor uint64) uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.sequence - min(cursor, f.sequence)
}

// Close leaves the file for a later agent.
func (f *File) Close() { f.file.Close() }

// Remove deletes a file that has been delivered.
func (f *File) Remove() {
	_ = os.Remove(f.file.Name())
	f.Close()
}

// SetAside keeps a file that cannot be delivered, under a name that is not recovered. It returns that name.
func (f *File) SetAside() string {
	name := f.file.Name() + ".undelivered"
	_ = os.Rename(f.file.Name(), name)
	return name
}

// Behind reports whether a reader that has come to cursor should go on at once.
func (f *File) Behind(cursor uint64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return cursor < f.lastRead || f.size-f.offset >= batchBytes
}
