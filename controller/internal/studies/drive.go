package studies

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/orchestrator/orchestrator/controller/internal/experiments"
	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/controller/internal/webhook"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/report"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	"github.com/orchestrator/orchestrator/internal/study"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// retryPause is how long a study waits after the store has failed it.
const retryPause = time.Second

// Run gives each running study a driver, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var drivers sync.WaitGroup
	defer drivers.Wait()
	var driven sync.Map
	for {
		all, err := s.List()
		if err != nil {
			s.log.Error("cannot read the studies", "cause", err)
		}
		for _, found := range all {
			if found.State != experiment.Running && found.State != experiment.Interrupted {
				continue
			}
			if _, taken := driven.LoadOrStore(found.Id, true); !taken {
				drivers.Go(func() {
					s.drive(ctx, found.Id)
					driven.Delete(found.Id)
					// It may have been resumed while its driver was leaving.
					s.wake()
				})
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-s.started:
		}
	}
}

// driver takes one study to its end.
type driver struct {
	*Service
	id     string
	reader *reader
	// finishedSeen is how many steps had finished when the study was last asked, or -1.
	finishedSeen int
}

func (s *Service) drive(ctx context.Context, id string) {
	defer s.setObstacle(id, "")
	d := &driver{Service: s, id: id, finishedSeen: -1}
	for ctx.Err() == nil {
		changed := s.scheduler.Changed()
		running, err := d.poll(ctx)
		if err != nil && ctx.Err() == nil && !isStoreFault(err) {
			err = d.fail(err.Error())
		} else if err == nil && !running {
			return
		}
		var retry <-chan time.Time
		if err != nil {
			changed = nil
			retry = time.After(retryPause)
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-retry:
		}
	}
}

// isStoreFault reports whether the same poll may succeed once the disk or the database has been seen to.
func isStoreFault(err error) bool {
	return errors.Is(err, store.ErrStorage) || store.AsDamage(err) != nil
}

// containPanic keeps a bug in one study from ending the controller.
func (s *Service) containPanic(err *error) {
	if cause := recover(); cause != nil {
		s.log.Warn("a study panicked", "stack", string(debug.Stack()))
		*err = fmt.Errorf("a bug in the study: %v", cause)
	}
}

func (d *driver) fail(reason string) error {
	d.log.Error("study failed", "study", d.id, "reason", reason)
	d.finishedSeen = -1
	return d.MarkFailed(d.id, reason)
}

// poll does whatever is due, which may be nothing.
func (d *driver) poll(ctx context.Context) (running bool, err error) {
	defer d.containPanic(&err)
	var current *pb.Study
	var steps []*pb.Experiment
	if err := d.store.View(func(tx *store.Tx) error {
		current = tx.Study(d.id)
		if current != nil {
			steps = tx.Steps(current)
		}
		return nil
	}); err != nil || current.GetState() != experiment.Running {
		return false, err
	}
	finished := 0
	for _, e := range steps {
		switch e.State {
		case experiment.Failed:
			return true, fmt.Errorf("its step %s could not run: %s", e.Id, e.Reason)
		case experiment.Finished:
			finished++
		}
	}
	if finished == d.finishedSeen {
		return true, nil
	}
	advanced, err := d.advance(ctx, current)
	if advanced {
		d.finishedSeen = finished
	}
	return true, err
}

// advance asks the study for its next steps or its answer, and commits them. It waits for a first agent, whose GPUs
// every step will have.
func (d *driver) advance(ctx context.Context, current *pb.Study) (committed bool, err error) {
	if d.reader == nil {
		r, err := d.newReader(current)
		if err != nil {
			return false, err
		}
		d.reader = r
	}
	step := &pb.Experiment{Study: d.id, Local: current.LocalDir != "", GpuModel: current.GpuModel}
	blocksByModel, obstacle := d.scheduler.Offer(step, d.reader.subject.Outline)
	if current.GpuModel == nil {
		d.setObstacle(d.id, obstacle)
		if len(blocksByModel) == 0 {
			return false, nil
		}
		current.GpuModel = new(commonestModel(blocksByModel))
	}
	state, err := d.reader.read(ctx, current)
	if err != nil {
		return false, err
	}
	state.Agents = max(1, blocksByModel[*current.GpuModel])
	result, next, err := study.Advance(state)
	switch {
	case err != nil:
		return false, err
	case result.Verdict != "":
		return d.finish(result)
	}
	return d.submit(current, next)
}

func commonestModel(blocksByModel map[string]int) string {
	return slices.MaxFunc(slices.Collect(maps.Keys(blocksByModel)), func(a, b string) int {
		return cmp.Or(blocksByModel[a]-blocksByModel[b], cmp.Compare(a, b))
	})
}

func (d *driver) submit(current *pb.Study, next []*pb.StudyStep) (committed bool, err error) {
	if len(next) == 0 {
		return true, nil
	}
	first := len(current.Steps) + 1
	expanded := make([]pb.Snapshot, len(next))
	for i, step := range next {
		expanded[i].Plan, expanded[i].Schedule, err = d.reader.subject.PlanOf(d.id, first+i, step)
		if err != nil {
			return false, fmt.Errorf("the plan is wrong for %s: %w", step.Title, err)
		}
	}
	return d.ifRunning(func(tx *store.Tx, found *pb.Study) error {
		found.GpuModel = current.GpuModel
		for i, step := range next {
			step.Experiment = d.experiments.SubmitStep(tx, found, first+i, expanded[i].Plan, expanded[i].Schedule)
		}
		found.Steps = append(found.Steps, next...)
		tx.PutStudy(found)
		return nil
	})
}

func (d *driver) finish(result *document.Study) (committed bool, err error) {
	defer d.log.Info("study finished", "study", d.id, "outcome", result.Outcome)
	headline := d.headline(result)
	return d.ifRunning(func(tx *store.Tx, found *pb.Study) error {
		found.State = experiment.Finished
		found.Verdict = string(result.Verdict)
		found.Outcome = result.Outcome
		found.EndedUnixUs = time.Now().UnixMicro()
		experiments.CancelSteps(tx, found, "its study had its answer")
		// The document is stored for good, so it must not show a step as it was a moment ago.
		for i, step := range result.Steps {
			state := tx.Experiment(step.Experiment).GetState()
			if state == experiment.Concluding {
				state = experiment.Finished
			}
			result.Steps[i].State = experiment.StateName(state)
		}
		encoded, err := json.Marshal(result)
		if err != nil {
			return err
		}
		tx.FinishStudy(found, encoded)
		if result.History != nil {
			tx.Announce(webhook.OfConfirmation(result)...)
		} else {
			tx.Announce(webhook.OfStudy(found, headline)...)
		}
		return nil
	})
}

// headline is for a webhook. A study's document holds its plan's values as they were given, so it is masked here.
func (d *driver) headline(result *document.Study) string {
	if !d.store.KeepsEvents() {
		return ""
	}
	masker := credential.NewMasker(plans.Credentials(d.reader.subject.Spec.Plan))
	return masker.Mask(webhook.Headline(report.OfStudy(result), d.log))
}

// ifRunning commits a change unless the study was stopped while it was being chosen.
func (d *driver) ifRunning(change func(*store.Tx, *pb.Study) error) (committed bool, err error) {
	defer d.scheduler.Wake()
	err = d.store.Update(func(tx *store.Tx) error {
		found := tx.Study(d.id)
		committed = found.GetState() == experiment.Running
		if !committed {
			return nil
		}
		return change(tx, found)
	})
	return committed && err == nil, err
}
