package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/controller/internal/store/boltfile"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const pageBytes = 1 << 20

var errRecordsMissing = errors.New("records of an attempt are missing")

// Encoded is a record that was made ready outside the transaction, which has only one thread.
type Encoded struct {
	Sequence uint64
	value    []byte
}

// Encode prepares a record of an attempt for PutRecords.
func Encode(key *pb.AttemptKey, record *pb.Record) (Encoded, error) {
	content, err := proto.Marshal(record)
	value := withChecksum(append(attemptKey(key), sequenceKey(record.Sequence)...), content)
	return Encoded{Sequence: record.Sequence, value: value}, err
}

func sequenceKey(sequence uint64) []byte { return binary.BigEndian.AppendUint64(nil, sequence) }

func decodeRecord(attempt *pb.AttemptKey, key, value []byte) (*pb.Record, error) {
	record, err := decodeValue[pb.Record](append(attemptKey(attempt), key...), value)
	if err == nil && !slices.Equal(key, sequenceKey(record.Sequence)) {
		return nil, errMisplaced
	}
	return record, err
}

// PutRecords appends to an attempt's records.
func (tx *Tx) PutRecords(key *pb.AttemptKey, batch []Encoded) {
	defer tx.abortOnPanic(key.Experiment)
	tx.written = true
	bucket, err := tx.bucket(records).CreateBucketIfNotExists(attemptKey(key))
	if err != nil {
		tx.check(err)
		return
	}
	bucket.FillPercent = 1
	for _, record := range batch {
		tx.check(bucket.Put(sequenceKey(record.Sequence), record.value))
	}
}

// Pages yields an attempt's records up to its cursor, about a megabyte at a time, with no transaction open in between.
func (s *Store) Pages(attempt *pb.Attempt) iter.Seq2[[]*pb.Record, error] {
	return func(yield func([]*pb.Record, error) bool) {
		var after, rows uint64
		for {
			page, err := s.page(attempt, after)
			if err == nil && len(page) == 0 && rows != attempt.Progress.GetRows() {
				owner := []string{attempt.Key.Experiment}
				err = &Damage{Path: s.path(), Cause: errRecordsMissing.Error(), Experiments: owner}
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if len(page) == 0 {
				return
			}
			after = page[len(page)-1].Sequence
			rows += countRows(page)
			if !yield(page, nil) {
				return
			}
		}
	}
}

func countRows(page []*pb.Record) (rows uint64) {
	for _, record := range page {
		if record.GetRow() != nil {
			rows++
		}
	}
	return rows
}

func (s *Store) page(attempt *pb.Attempt, after uint64) (page []*pb.Record, err error) {
	err = s.View(func(tx *Tx) error {
		if tx.Attempt(attempt.Key) == nil {
			return ErrDeleted
		}
		if after == 0 {
			tx.checkRecordPages(attempt.Key)
		}
		page = tx.readRecords(attempt, after)
		return nil
	})
	return page, err
}

// recordsOf is nil for an attempt that has delivered nothing.
func (tx *Tx) recordsOf(key *pb.AttemptKey) *bbolt.Bucket {
	defer tx.abortOnPanic("")
	return tx.bucket(records).Bucket(attemptKey(key))
}

// checkRecordPages makes sure that bbolt can follow an attempt's tree, which no integrity check may have read yet.
func (tx *Tx) checkRecordPages(key *pb.AttemptKey) {
	bucket := tx.recordsOf(key)
	if bucket == nil || bucket.Root() == 0 {
		return
	}
	pageSize := int64(tx.store.pageSize)
	commit := boltfile.Commit{PageSize: pageSize, Pages: uint64(tx.inner.Size() / pageSize)}
	root := boltfile.Bucket{Page: uint64(bucket.Root())}
	if err := boltfile.Check(tx.store.file, commit, root); err != nil {
		tx.abort(key.Experiment, fmt.Errorf("among the records, %w", err))
	}
}

func (tx *Tx) readRecords(attempt *pb.Attempt, after uint64) (page []*pb.Record) {
	defer tx.abortOnPanic(attempt.Key.Experiment)
	bucket := tx.recordsOf(attempt.Key)
	if bucket == nil {
		return nil
	}
	size := 0
	cursor := bucket.Cursor()
	for key, value := cursor.Seek(sequenceKey(after + 1)); key != nil && size < pageBytes; key, value = cursor.Next() {
		record, err := decodeRecord(attempt.Key, key, value)
		if err != nil {
			tx.abort(attempt.Key.Experiment, fmt.Errorf("among the records, %w", err))
		}
		if record.Sequence > attempt.Cursor {
			break
		}
		page = append(page, record)
		size += len(value)
	}
	return page
}

// pagesAhead is Pages, with the next ones decoded on another core while the caller works on the last.
func (s *Store) pagesAhead(attempt *pb.Attempt) iter.Seq2[[]*pb.Record, error] {
	type decoded struct {
		page []*pb.Record
		err  error
	}
	return func(yield func([]*pb.Record, error) bool) {
		ready := make(chan decoded, 2)
		unwanted := make(chan struct{})
		var decoding sync.WaitGroup
		defer decoding.Wait()
		defer close(unwanted)
		decoding.Go(func() {
			defer close(ready)
			for page, err := range s.Pages(attempt) {
				select {
				case ready <- decoded{page: page, err: err}:
				case <-unwanted:
					return
				}
			}
		})
		for next := range ready {
			if !yield(next.page, next.err) {
				return
			}
		}
	}
}

// Records yields an attempt's records one by one.
func (s *Store) Records(attempt *pb.Attempt) iter.Seq2[*pb.Record, error] {
	return func(yield func(*pb.Record, error) bool) {
		for page, err := range s.pagesAhead(attempt) {
			if err != nil {
				yield(nil, err)
				return
			}
			for _, record := range page {
				if !yield(record, nil) {
					return
				}
			}
		}
	}
}
