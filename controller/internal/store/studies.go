package store

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/controller/internal/store/boltfile"
	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// studiesFormat is the first that has the studies.
const studiesFormat = 3

// The parts of a study, which start their keys.
const (
	studyState  = "state/"
	studySpec   = "spec/"
	studyResult = "result/"
)

func studyOf(key []byte) string {
	_, id, _ := strings.Cut(string(key), "/")
	return id
}

// Study returns one by its whole id.
func (tx *Tx) Study(id string) *pb.Study { return get[pb.Study](tx, studies, []byte(studyState+id)) }

// Studies lists those whose id has the prefix, newest first.
func (tx *Tx) Studies(prefix string) []*pb.Study {
	all := getAll[pb.Study](tx, studies, studyState+prefix)
	slices.SortFunc(all, func(a, b *pb.Study) int { return cmp.Compare(b.SubmittedUnixUs, a.SubmittedUnixUs) })
	return all
}

// StudySpec returns what a study was asked to do.
func (tx *Tx) StudySpec(id string) *pb.StudySpec {
	return get[pb.StudySpec](tx, studies, []byte(studySpec+id))
}

// PutStudy stores a study's state.
func (tx *Tx) PutStudy(study *pb.Study) { tx.put(studies, []byte(studyState+study.Id), study) }

// SubmitStudy stores a new study.
func (tx *Tx) SubmitStudy(study *pb.Study, spec *pb.StudySpec) {
	tx.PutStudy(study)
	tx.put(studies, []byte(studySpec+study.Id), spec)
	tx.store.references.noteFiles(study.Id, filesOfStudy(spec))
}

// FinishStudy stores a study's end with its document, so that no later version can change either.
func (tx *Tx) FinishStudy(study *pb.Study, result []byte) {
	packed, err := pack(result)
	tx.check(err)
	tx.PutStudy(study)
	tx.putBytes(studies, []byte(studyResult+study.Id), packed)
}

// StudyResult returns what FinishStudy stored.
func (tx *Tx) StudyResult(id string) []byte {
	result, err := unpack(tx.getBytes(studies, []byte(studyResult+id)))
	if err != nil {
		tx.abort("", fmt.Errorf("among the %s, %w", studies, err))
	}
	return result
}

// Steps returns a study's experiments, without any that a repair left out.
func (tx *Tx) Steps(study *pb.Study) (steps []*pb.Experiment) {
	for _, step := range study.Steps {
		if e := tx.Experiment(step.Experiment); e != nil {
			steps = append(steps, e)
		}
	}
	return steps
}

// DeleteStudy removes a study with its steps, their logs, and the files that nothing else uses.
func (s *Store) DeleteStudy(id string) error {
	var steps []*pb.Experiment
	var own []*pb.File
	if err := s.Update(func(tx *Tx) error {
		study := tx.Study(id)
		if study == nil {
			return ErrDeleted
		}
		steps = tx.Steps(study)
		if study.State == experiment.Running || slices.ContainsFunc(steps, experiment.IsLive) {
			return ErrLive
		}
		own = filesOfStudy(tx.StudySpec(id))
		for _, e := range steps {
			tx.deleteExperiment(e.Id)
		}
		for _, part := range []string{studyState, studySpec, studyResult} {
			tx.remove(studies, []byte(part+id))
		}
		return nil
	}); err != nil {
		return err
	}
	var failures []error
	for _, e := range steps {
		failures = append(failures, os.RemoveAll(s.logDir(e.Id)))
	}
	return errors.Join(append(failures, s.removeUnusedFiles(own))...)
}

// filesOfStudy lists those that a step may need.
func filesOfStudy(spec *pb.StudySpec) []*pb.File {
	all := slices.Clone(spec.GetPlan().GetFiles())
	for _, choice := range spec.GetPlan().GetSelection().GetArms() {
		all = append(all, choice.GetPlan().GetFiles()...)
	}
	return all
}

// findStudies notes a study that lacks a part. Its steps are experiments, and are whole or not on their own.
func (c *integrityCheck) findStudies() {
	if _, found := c.buckets[studies]; !found && !c.formatIsAtLeast(studiesFormat) {
		return
	}
	states := map[string]*pb.Study{}
	wholeParts := map[string]bool{}
	c.walk(studies, func(entry boltfile.Entry) (err error) {
		if err := verifyChecksum(entry); err != nil {
			return err
		}
		if strings.HasPrefix(string(entry.Key), studyState) {
			states[studyOf(entry.Key)], err = decodeValue[pb.Study](entry.Key, entry.Value)
		}
		wholeParts[string(entry.Key)] = err == nil
		return err
	})
	c.wholeStudies = map[string]bool{}
	for key := range wholeParts {
		id := studyOf([]byte(key))
		lacksResult := states[id].GetState() == experiment.Finished && !wholeParts[studyResult+id]
		c.wholeStudies[id] = wholeParts[studyState+id] && wholeParts[studySpec+id] && !lacksResult
		if !c.wholeStudies[id] {
			c.note(errors.New("a part of a study is missing"))
		}
	}
}
