package study

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis/judge"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Tune is the kind that finds the best arm by successive halving, and confirms it against the first.
const Tune = "tune"

const (
	// batchSize is the most arms in a batch, the baseline included.
	batchSize = 8
	// roundLaunches is the least that a round takes, so that the last few arms get several launches each.
	roundLaunches = 12
	// keptOneIn is the share of a round's arms that go on.
	keptOneIn = 3
)

// The purposes of tune's steps.
const (
	batchStep        = "batch"
	confirmationStep = "confirmation"
)

func divideUp(n, by int) int { return (n + by - 1) / by }

func tuneCost(s Subject) (Cost, error) {
	candidates := len(s.Outline.Arms) - 1
	if candidates < 1 {
		return Cost{}, errors.New("tune needs a baseline and arms to choose from, and the plan has one arm; " +
			"add an arm with a matrix")
	}
	if len(objectiveOf(s.Outline)) == 0 {
		return Cost{}, errors.New("no lane has a primary_metric that tune can rank by, such as output_tps or e2e")
	}
	confirmation := s.LaunchesOf(confirmationOf("", ""))
	if candidates == 1 {
		return Cost{Expected: confirmation, Least: confirmation}, nil
	}
	// The baseline is in each of the batches that first launch a candidate.
	baselines := divideUp(candidates, batchSize-1)
	searched := baselines
	for n := candidates; n > 1; n = divideUp(n, keptOneIn) {
		searched += n * divideUp(roundLaunches, n)
	}
	return Cost{
		Expected: searched*s.launchesPerEntry() + confirmation,
		Least:    (baselines+candidates)*s.launchesPerEntry() + confirmation,
	}, nil
}

// launchesPerEntry is what one arm costs in one batch.
func (s Subject) launchesPerEntry() int { return s.LaunchesOf(batchOf([]string{""})) }

func objectiveOf(outline *pb.Schedule) (objective []document.Objective) {
	for _, lane := range outline.Lanes {
		if judge.IsObjective(outline, lane) {
			objective = append(objective, document.Objective{Lane: lane.Name, Metric: lane.PrimaryMetric})
		}
	}
	return objective
}

func choose(names ...string) (choices []*pb.ArmChoice) {
	for _, name := range names {
		choices = append(choices, &pb.ArmChoice{Arm: name})
	}
	return choices
}

func batchOf(names []string) *pb.Selection {
	return &pb.Selection{Arms: choose(names...), Once: true, MinRepeats: 1, DropFailedArms: new(true)}
}

func advanceTune(s State, d *document.Study) []*pb.StudyStep {
	t := newTuning(s)
	d.Tuning = t.describe()
	d.Findings = append(d.Findings, t.findings()...)
	if t.fatal != nil {
		d.FailedIn = t.fatalStep
		conclude(d, document.Invalid, "invalid")
		return nil
	}
	if s.Busy() {
		return nil
	}
	if last := t.lastConfirmation(); last != nil {
		t.judge(last, d)
		return nil
	}
	return t.next(d)
}

// next is for a search with no step under way.
func (t *tuning) next(d *document.Study) []*pb.StudyStep {
	standing := t.standing()
	switch {
	case len(standing) == 0:
		message := fmt.Sprintf("none of the %s is left to confirm; each crashed, or did not do the baseline's job",
			text.Count(len(t.candidates), "candidate"))
		none := document.Finding{Code: finding.NoArmLeft, Effect: finding.Invalid, Message: message}
		d.Findings = slices.Insert(d.Findings, 0, none)
		conclude(d, document.Invalid, "invalid")
		return nil
	case t.confirming || len(standing) == 1:
		return []*pb.StudyStep{t.confirm(standing[0])}
	case t.round == 0:
		return t.batches(standing, 1)
	}
	if owed := t.owed(); len(owed) > 0 && len(owed)+t.baselinesFor(owed) <= t.entriesLeft() {
		return t.makeUp(owed)
	}
	survivors := t.survivors(standing)
	survivors = survivors[:max(1, min(len(survivors), t.entriesLeft()-t.baselinesFor(survivors)))]
	if len(survivors) == 1 {
		return []*pb.StudyStep{t.confirm(survivors[0])}
	}
	return t.batches(survivors, t.round+1)
}

// entriesLeft is how many places in batches the bound leaves, besides the confirmation.
func (t *tuning) entriesLeft() int {
	return (t.Room() - t.LaunchesOf(confirmationOf("", ""))) / t.launchesPerEntry()
}

// survivors keeps the best third of the last round.
func (t *tuning) survivors(standing []*candidate) []*candidate {
	last := standing[0].round
	inRound := slices.DeleteFunc(slices.Clone(standing), func(c *candidate) bool { return c.round < last })
	if last < t.round {
		// All that went on have left since, so the best of those that they beat get another chance.
		return inRound[:min(len(inRound), keptOneIn)]
	}
	return inRound[:divideUp(len(inRound), keptOneIn)]
}

// baselinesFor is how many batches with the baseline some candidates need: none once each is linked to it.
func (t *tuning) baselinesFor(candidates []*candidate) int {
	if !slices.ContainsFunc(candidates, func(c *candidate) bool { return !c.linked() }) {
		return 0
	}
	return divideUp(len(candidates), batchSize-1)
}

// batches lays out a round, in passes that launch each candidate once.
func (t *tuning) batches(candidates []*candidate, round int) []*pb.StudyStep {
	names := namesOf(candidates)
	baselines := t.baselinesFor(candidates)
	passes := max(1, min(divideUp(roundLaunches, len(names)), (t.entriesLeft()-baselines)/len(names)))
	random := rand.New(rand.NewPCG(t.Study.Seed, uint64(round)))
	var batches [][]string
	for pass := range passes {
		if pass%2 == 1 && len(names) <= batchSize {
			// A mirrored order cancels steady drift, and what running first costs.
			slices.Reverse(names)
		} else {
			random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		}
		batches = append(batches, t.pass(names, pass == 0 && baselines > 0)...)
	}
	title := fmt.Sprintf("round %d, of %s", round, text.Count(len(names), "arm"))
	return t.stepsOf(batches, round, title)
}

// pass splits some candidates into even batches. Each batch has a level of its own, since it may run on another host or
// at another time, so two can be compared only through an arm that they share. The baseline is that link.
func (t *tuning) pass(names []string, withBaseline bool) (batches [][]string) {
	var first []string
	if withBaseline {
		first = []string{t.baseline.Name}
	}
	count := divideUp(len(names), batchSize-len(first))
	for i := range count {
		batches = append(batches, slices.Concat(first, names[i*len(names)/count:(i+1)*len(names)/count]))
	}
	return batches
}

// makeUp runs the arms whose turn never came, because a batch ends when its first arm fails.
func (t *tuning) makeUp(owed []*candidate) []*pb.StudyStep {
	title := fmt.Sprintf("round %d, for %s that a crash kept from running", t.round, text.Count(len(owed), "arm"))
	return t.stepsOf(t.pass(namesOf(owed), t.baselinesFor(owed) > 0), t.round, title)
}

func (t *tuning) stepsOf(batches [][]string, round int, title string) (steps []*pb.StudyStep) {
	for _, names := range batches {
		selection := batchOf(names)
		// Every batch sends the same requests, so that any launch can be held against the baseline's.
		selection.Seed = new(t.Study.Seed)
		step := &pb.StudyStep{Purpose: batchStep, Round: uint32(round), Title: title, Selection: selection}
		steps = append(steps, step)
	}
	return steps
}

// ReferenceOf returns the batch whose launch of the baseline a step's launches are held against: the step itself if it
// has one, and otherwise the first that measured it. It needs the screenings of the earlier steps.
func (s Subject) ReferenceOf(steps []Step, at int) (reference int, known bool) {
	hasBaseline := func(step Step) bool { return step.Selection.Arms[0].Arm == s.Outline.Arms[0].Name }
	if hasBaseline(steps[at]) {
		return at, true
	}
	for i, step := range steps[:at] {
		switch {
		case !hasBaseline(step):
		case step.Screenings == nil:
			return 0, false
		case !math.IsNaN(step.Screenings[0].Score):
			return i, true
		}
	}
	return 0, false
}

func namesOf(candidates []*candidate) (names []string) {
	for _, c := range candidates {
		names = append(names, c.Name)
	}
	return names
}
