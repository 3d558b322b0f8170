package store

import (
	"errors"
	"fmt"
	"io"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// ErrReopened means that an experiment was extended while its result was being read.
var ErrReopened = errors.New("the experiment has just been extended")

// Finish stores an experiment's verdict with the analysis that gave it, so that no later version can change either.
// The events commit with them.
func (s *Store) Finish(e *pb.Experiment, encodeAnalysis func(io.Writer) error, events ...[]byte) error {
	packed, err := packFrom(encodeAnalysis)
	if err != nil {
		return err
	}
	summary, err := s.summarize(e.Id, packed)
	if err != nil {
		return err
	}
	return s.Update(func(tx *Tx) error {
		tx.PutExperiment(e)
		tx.put(summaries, []byte(e.Id), summary)
		tx.putBytes(analyses, []byte(e.Id), packed)
		tx.Announce(events...)
		return nil
	})
}

// Reopen stores an experiment that has just got an extension, and keeps the analysis that it had.
func (tx *Tx) Reopen(e *pb.Experiment) {
	tx.PutExperiment(e)
	tx.putBytes(analyses, earlierAnalysisKey(e.Id, len(e.Extensions)), tx.getBytes(analyses, []byte(e.Id)))
	tx.remove(analyses, []byte(e.Id))
}

func earlierAnalysisKey(id string, extension int) []byte {
	return fmt.Appendf(nil, "%s/%d", id, extension)
}

// Analysis returns what Finish stored.
func (s *Store) Analysis(id string) (io.Reader, error) { return s.analysis(id, []byte(id)) }

// EarlierAnalysis returns the one that an extension reopened, counting from 1.
func (s *Store) EarlierAnalysis(id string, extension int) (io.Reader, error) {
	return s.analysis(id, earlierAnalysisKey(id, extension))
}

func (s *Store) analysis(id string, key []byte) (io.Reader, error) {
	var packed []byte
	if err := s.View(func(tx *Tx) error {
		if tx.Experiment(id) == nil {
			return ErrDeleted
		}
		packed = tx.getBytes(analyses, key)
		if packed == nil && tx.Experiment(id).State != experiment.Finished {
			return ErrReopened
		}
		return nil
	}); err != nil {
		return nil, err
	}
	if err := checkPacked(packed); err != nil {
		return nil, &Damage{Path: s.path(), Cause: fmt.Sprint("among the analyses, ", err), Experiments: []string{id}}
	}
	return unpacking(packed)
}
