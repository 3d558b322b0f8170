package store

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Finish stores an experiment's verdict with the analysis that gave it, so that no later version can change either.
func (s *Store) Finish(e *pb.Experiment, analysis []byte) error {
	packed, err := pack(analysis)
	if err != nil {
		return err
	}
	summary, err := s.summarize(e.Id, analysis)
	if err != nil {
		return err
	}
	return s.Update(func(tx *Tx) error {
		tx.PutExperiment(e)
		tx.put(summaries, []byte(e.Id), summary)
		tx.putBytes(analyses, []byte(e.Id), packed)
		return nil
	})
}

// Analysis returns what Finish stored.
func (s *Store) Analysis(id string) ([]byte, error) {
	var packed []byte
	if err := s.View(func(tx *Tx) error {
		if tx.Experiment(id) == nil {
			return ErrDeleted
		}
		packed = tx.getBytes(analyses, []byte(id))
		return nil
	}); err != nil {
		return nil, err
	}
	analysis, err := unpack(packed)
	if err != nil {
		return nil, &Damage{Path: s.path(), Cause: fmt.Sprint("among the analyses, ", err), Experiments: []string{id}}
	}
	return analysis, nil
}

func pack(content []byte) ([]byte, error) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write(content)
	err = errors.Join(err, writer.Close())
	return packed.Bytes(), err
}

func unpack(packed []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}
