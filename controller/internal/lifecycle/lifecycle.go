// Package lifecycle is what experiments and studies have in common: how one is found, and when it may be cancelled,
// resumed or deleted. Either is called a job. How a job reaches its verdict is left to its own package.
//
// transitions.go has the states that each event leads to, and lifecycle.go commits them. find.go resolves an id, and
// owners.go knows whether a local job still has its command.
package lifecycle

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"regexp"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const maxReasonLength = 2000

// Job is an experiment or a study.
type Job interface {
	*pb.Experiment | *pb.Study
	GetId() string
	GetState() pb.ExperimentState
	GetSubmitter() string
	GetLocalDir() string
}

// Kind holds what differs between experiments and studies.
type Kind[J Job] struct {
	Noun string
	// Find is FindExperiment or FindStudy.
	Find func(tx *store.Tx, id string) (J, error)
	// StudyOf gives the id of the study that a job is a step of, if it is one.
	StudyOf func(J) string
	// Show gives a job a state, and fills in the fields that are reported and never stored.
	Show func(J, pb.ExperimentState)
	// Stop and Reopen write a job's next state, with that of its attempts or steps.
	Stop   func(tx *store.Tx, job J, state pb.ExperimentState, reason string) J
	Reopen func(*store.Tx, J)
	Delete func(data *store.Store, id string) error
}

// Jobs steers those of one kind. Its methods take an id, a unique prefix of one, or "latest".
type Jobs[J Job] struct {
	// Owners is shared by the kinds, since a study's command also runs its steps.
	*Owners
	kind    Kind[J]
	store   *store.Store
	changed func()
}

// New returns the jobs of a kind. It calls changed whenever one may have changed.
func New[J Job](kind Kind[J], data *store.Store, owners *Owners, changed func()) *Jobs[J] {
	return &Jobs[J]{Owners: owners, kind: kind, store: data, changed: changed}
}

// SubmissionKey is the same for a request that is made again. One without an idempotency key is always new.
func SubmissionKey(submitter, idempotencyKey string) string {
	return submitter + "/" + cmp.Or(idempotencyKey, rand.Text())
}

// Request is what asks for a job.
type Request interface {
	GetPriority() string
	GetRerunOf() string
}

var jobID = regexp.MustCompile(`^[\w-]{0,64}$`)

// CheckRequest checks what a request for either kind may say.
func CheckRequest(request Request) error {
	if !jobID.MatchString(request.GetRerunOf()) {
		return fmt.Errorf("rerun_of takes an id, and %.70q is none", request.GetRerunOf())
	}
	return experiment.CheckPriority(request.GetPriority())
}

// Describe names a job for a message, as in "study s1f3".
func (j *Jobs[J]) Describe(job J) string { return j.kind.Noun + " " + job.GetId() }

// stateOf tells a local job that has lost its command from one that is running.
func (j *Jobs[J]) stateOf(job J) pb.ExperimentState {
	isLocal := job.GetLocalDir() != ""
	if isLocal && job.GetState() == experiment.Running && !j.isOwned(cmp.Or(j.kind.StudyOf(job), job.GetId())) {
		return experiment.Interrupted
	}
	return job.GetState()
}

// Shown gives a job the state that people are shown. That may be Interrupted, so the job must not be stored again.
func (j *Jobs[J]) Shown(job J) J {
	j.kind.Show(job, j.stateOf(job))
	return job
}

// View reads what belongs to a job, which it gives as Shown does.
func (j *Jobs[J]) View(id string, read func(*store.Tx, J)) error {
	return j.store.View(func(tx *store.Tx) error {
		job, err := j.kind.Find(tx, id)
		if err != nil {
			return err
		}
		read(tx, j.Shown(job))
		return nil
	})
}

// Find returns a job as Shown does.
func (j *Jobs[J]) Find(id string) (found J, err error) {
	err = j.View(id, func(_ *store.Tx, job J) { found = job })
	return found, err
}

// Update finds a job and changes it in one transaction. It returns what change does.
func (j *Jobs[J]) Update(id string, change func(*store.Tx, J) (J, error)) (changed J, err error) {
	defer j.changed()
	err = j.store.Update(func(tx *store.Tx) error {
		job, err := j.kind.Find(tx, id)
		if err != nil {
			return err
		}
		changed, err = change(tx, job)
		return err
	})
	if err != nil {
		return nil, err
	}
	return j.AsChanged(changed), nil
}

// AsChanged is Shown for a job that was just submitted or changed, whose command has had no time to attach.
func (j *Jobs[J]) AsChanged(job J) J {
	j.kind.Show(job, job.GetState())
	return job
}

func (j *Jobs[J]) apply(id string, e event, reason string) (J, error) {
	return j.Update(id, func(tx *store.Tx, job J) (J, error) {
		from := j.stateOf(job)
		switch to, err := next(from, job.GetLocalDir() != "", e); {
		case err != nil:
			return nil, status.Errorf(codes.FailedPrecondition, "%s %v", j.Describe(job), err)
		case to == from:
			return job, nil
		case to == experiment.Running:
			j.kind.Reopen(tx, job)
			return job, nil
		default:
			return j.kind.Stop(tx, job, to, reason), nil
		}
	})
}

// Cancel stops a job and keeps its rows. One that has ended stays as it is.
func (j *Jobs[J]) Cancel(id, by string) (J, error) { return j.apply(id, cancel, "cancelled by "+by) }

// Resume lets a stopped job go on. It never reopens a verdict.
func (j *Jobs[J]) Resume(id string) (J, error) { return j.apply(id, resume, "") }

// MarkFailed stops a job that cannot go on. It can then be resumed or deleted.
func (j *Jobs[J]) MarkFailed(id, reason string) error {
	_, err := j.apply(id, fail, text.Clip(reason, maxReasonLength))
	return err
}

// Delete removes a job that nobody is running, and returns its whole id.
func (j *Jobs[J]) Delete(id string) (string, error) {
	job, err := j.Find(id)
	if err != nil {
		return "", err
	}
	if err := j.RefuseStep(job); err != nil {
		return "", err
	}
	if _, err := j.apply(job.GetId(), prepareDeletion, "cancelled by deletion"); err != nil {
		return "", err
	}
	return job.GetId(), j.kind.Delete(j.store, job.GetId())
}

// RefuseStep keeps people from changing what a study's next steps, and its claim, were made from.
func (j *Jobs[J]) RefuseStep(job J) error {
	study := j.kind.StudyOf(job)
	return j.store.View(func(tx *store.Tx) error {
		// A repair may have left a step without its study.
		if study == "" || tx.Study(study) == nil {
			return nil
		}
		return status.Errorf(codes.InvalidArgument,
			"%s is a step of study %s, and cannot be extended or steered on its own; "+
				"cancel, resume or delete the study", j.Describe(job), study)
	})
}
