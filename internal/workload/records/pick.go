package records

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/orchestrator/orchestrator/internal/workload/casefile"
)

// Pick visits records in any order, in one pass over the file. Their ordinals count from 1, and none may repeat.
func (f File) Pick(ctx context.Context, ordinals []int, visit func(ordinal int, record Record) error) error {
	if len(ordinals) == 0 {
		return nil
	}
	return f.open(ctx, func(file *os.File, packing packing) error {
		p := &picker{due: ordinals, early: make(map[int]*earlyRecord, len(ordinals)), visit: visit}
		defer p.copies.Close()
		for _, ordinal := range ordinals {
			p.early[ordinal] = nil
		}
		if packing == "" && startsInASCII(file) {
			p.verbatim = file
		}
		switch err := f.eachIn(ctx, file, packing, p.offer); {
		case errors.Is(err, errCounted):
			return nil
		case err != nil:
			return err
		}
		return fmt.Errorf("%s has fewer records than when it was checked", f.Name)
	})
}

// startsInASCII rules out a byte-order mark, after which the text that is read is not the file's own bytes.
func startsInASCII(file *os.File) bool {
	var first [1]byte
	_, err := file.ReadAt(first[:], 0)
	return err == nil && first[0] < utf8.RuneSelf
}

// picker puts records into the order that is wanted.
type picker struct {
	due   []int
	visit func(ordinal int, record Record) error
	seen  int
	// early has a key for each record that is wanted, and a value for those that came before their turn.
	early map[int]*earlyRecord
	// verbatim is the file, if its lines can be read again where they lie. Other records wait in copies.
	verbatim *os.File
	copies   casefile.File
	buffer   []byte
}

// earlyRecord is a Record without its JSON, which is either length bytes of the file or copied.
type earlyRecord struct {
	Record
	length int
	copied casefile.Entry
}

// offer returns errCounted once the last record has been visited.
func (p *picker) offer(record Record) error {
	p.seen++
	if _, wanted := p.early[p.seen]; !wanted {
		return nil
	}
	if p.seen != p.due[0] {
		return p.putAside(record)
	}
	for {
		if err := p.visit(p.due[0], record); err != nil {
			return err
		}
		p.due = p.due[1:]
		if len(p.due) == 0 {
			return errCounted
		}
		next := p.early[p.due[0]]
		if next == nil {
			return nil
		}
		var err error
		if record, err = p.takeBack(next); err != nil {
			return err
		}
	}
}

func (p *picker) putAside(record Record) (err error) {
	early := &earlyRecord{Record: record}
	early.JSON = nil
	if p.verbatim != nil && record.end > 0 {
		early.length = len(record.JSON)
	} else {
		early.copied, err = p.copies.Put(wrapperspb.Bytes(record.JSON))
	}
	p.early[p.seen] = early
	return err
}

func (p *picker) takeBack(early *earlyRecord) (Record, error) {
	record := early.Record
	if early.length == 0 {
		var copied wrapperspb.BytesValue
		err := early.copied.Read(&copied)
		record.JSON = copied.Value
		return record, err
	}
	p.buffer = slices.Grow(p.buffer[:0], early.length)[:early.length]
	record.JSON = p.buffer
	_, err := p.verbatim.ReadAt(record.JSON, record.end-int64(early.length))
	return record, err
}
