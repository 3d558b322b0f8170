package store

import pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"

// references leads back from what a deletion removes to what refers to it, which no bucket does. The first deletion
// reads it from the database, and writes add to it from then on. It never shrinks, since a write may be rolled back:
// whoever uses an entry checks it against the database. Only writes use it, one at a time.
type references struct {
	// submissionOf holds each experiment's idempotency key.
	submissionOf map[string]string
	// usersOf holds the ids of the experiments and studies that have used a file, by its hash.
	usersOf map[string]map[string]bool
}

func (tx *Tx) references() *references {
	if tx.store.references != nil {
		return tx.store.references
	}
	r := &references{submissionOf: map[string]string{}, usersOf: map[string]map[string]bool{}}
	for _, submission := range tx.scan(submissions, "") {
		r.noteSubmission(string(submission.content), string(submission.key))
	}
	for e := range tx.Listed() {
		r.noteFiles(e.Id, tx.planAndSchedule(e.Id).Schedule.Files)
	}
	for _, study := range tx.Studies("") {
		r.noteFiles(study.Id, filesOfStudy(tx.StudySpec(study.Id)))
	}
	tx.store.references = r
	return r
}

func (r *references) noteSubmission(id, key string) {
	if r != nil {
		r.submissionOf[id] = key
	}
}

func (r *references) noteFiles(id string, files []*pb.File) {
	if r == nil {
		return
	}
	for _, file := range files {
		if r.usersOf[file.Sha256] == nil {
			r.usersOf[file.Sha256] = map[string]bool{}
		}
		r.usersOf[file.Sha256][id] = true
	}
}

// isUsed reports whether an experiment has a file, or a study's step may yet need it.
func (tx *Tx) isUsed(hash string) bool {
	for id := range tx.references().usersOf[hash] {
		if tx.getBytes(experiments, []byte(id)) != nil || tx.Study(id) != nil {
			return true
		}
	}
	return false
}
