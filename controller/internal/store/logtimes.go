package store

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Beside each log is a file of fixed-size entries, which say when each piece was read.
const (
	timesSuffix   = ".times"
	timeEntrySize = 16
)

// LogTime says when the part of a log from Offset on was read.
type LogTime struct{ Offset, UnixUs int64 }

func appendTimes(logPath string, pieces []*pb.Log) error {
	var entries []byte
	for _, piece := range pieces {
		entries = binary.BigEndian.AppendUint64(entries, uint64(piece.Offset))
		entries = binary.BigEndian.AppendUint64(entries, uint64(piece.UnixUs))
	}
	if err := os.MkdirAll(filepath.Dir(logPath), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(logPath+timesSuffix, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil {
		// An entry that was cut short is written over.
		_, err = file.WriteAt(entries, info.Size()-info.Size()%timeEntrySize)
	}
	return errors.Join(err, file.Close())
}

// LogTimes lists a log's times by offset. A log may have none.
func (s *Store) LogTimes(key *pb.AttemptKey, name string) ([]LogTime, error) {
	entries, err := os.ReadFile(s.LogPath(key, name) + timesSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var times []LogTime
	for ; len(entries) >= timeEntrySize; entries = entries[timeEntrySize:] {
		next := LogTime{
			Offset: int64(binary.BigEndian.Uint64(entries)), UnixUs: int64(binary.BigEndian.Uint64(entries[8:])),
		}
		// Pieces that were sent again have their entries again.
		if len(times) == 0 || next.Offset > times[len(times)-1].Offset {
			times = append(times, next)
		}
	}
	return times, err
}
