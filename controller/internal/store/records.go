package store

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"iter"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const pageBytes = 1 << 20

// Encoded is a record that was marshalled outside the transaction, which has only one thread.
type Encoded struct {
	Sequence uint64
	Value    []byte
}

func sequenceKey(sequence uint64) []byte { return binary.BigEndian.AppendUint64(nil, sequence) }

// PutRecords appends to an attempt's records.
func (tx *Tx) PutRecords(key *pb.AttemptKey, batch []Encoded) {
	bucket, err := tx.bucket(records).CreateBucketIfNotExists(attemptKey(key))
	if err != nil {
		tx.check(err)
		return
	}
	bucket.FillPercent = 1
	for _, record := range batch {
		tx.putBytes(bucket, sequenceKey(record.Sequence), record.Value)
	}
}

// Pages yields an attempt's records up to its cursor, about a megabyte at a time, with no transaction open in between.
func (s *Store) Pages(attempt *pb.Attempt) iter.Seq2[[]*pb.Record, error] {
	return func(yield func([]*pb.Record, error) bool) {
		for after := uint64(0); ; {
			page, err := s.page(attempt, after)
			if err != nil {
				yield(nil, err)
				return
			}
			if len(page) == 0 || !yield(page, nil) {
				return
			}
			after = page[len(page)-1].Sequence
		}
	}
}

func (s *Store) page(attempt *pb.Attempt, after uint64) (page []*pb.Record, err error) {
	err = s.View(func(tx *Tx) error {
		bucket := tx.bucket(records).Bucket(attemptKey(attempt.Key))
		if bucket == nil {
			if tx.Attempt(attempt.Key) == nil {
				return ErrDeleted
			}
			return nil
		}
		size := 0
		cursor := bucket.Cursor()
		for key, value := cursor.Seek(sequenceKey(after + 1)); key != nil; key, value = cursor.Next() {
			if size >= pageBytes || binary.BigEndian.Uint64(key) > attempt.Cursor {
				break
			}
			page = append(page, decode[pb.Record](tx, value))
			size += len(value)
		}
		return nil
	})
	return page, err
}

// Records yields an attempt's records one by one.
func (s *Store) Records(attempt *pb.Attempt) iter.Seq2[*pb.Record, error] {
	return func(yield func(*pb.Record, error) bool) {
		for page, err := range s.Pages(attempt) {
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

// Finish stores an experiment's verdict with the analysis that gave it, so that no later version can change either.
func (s *Store) Finish(e *pb.Experiment, analysis []byte) error {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(analysis)
	writer.Close()
	return s.Update(func(tx *Tx) error {
		tx.PutExperiment(e)
		tx.putBytes(tx.bucket(analyses), []byte(e.Id), packed.Bytes())
		return nil
	})
}

// Analysis returns what Finish stored.
func (s *Store) Analysis(id string) ([]byte, error) {
	var packed []byte
	if err := s.View(func(tx *Tx) error {
		packed = bytes.Clone(tx.bucket(analyses).Get([]byte(id)))
		if packed == nil {
			return ErrDeleted
		}
		return nil
	}); err != nil {
		return nil, err
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, storageError(err)
	}
	return io.ReadAll(reader)
}
