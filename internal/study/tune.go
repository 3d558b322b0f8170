package study

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis/judge"
	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Tune is the kind that finds the best arm by successive halving, and confirms it against the first.
const Tune = "tune"

const (
	heatSize = 8
	// roundLaunches is the least that a round takes, so that the last few arms get several launches each.
	roundLaunches = 12
	// keptOneIn is the share of a round's arms that go on.
	keptOneIn = 3
)

// The purposes of tune's steps.
const (
	heatStep         = "heat"
	confirmationStep = "confirmation"
)

func divideUp(n, by int) int { return (n + by - 1) / by }

func tuneCost(s Subject) (Cost, error) {
	candidates := len(s.Survey.Arms) - 1
	if candidates < 1 {
		return Cost{}, errors.New("tune needs a baseline and arms to choose from, and the plan has one arm; " +
			"add an arm with a matrix")
	}
	if len(objectiveOf(s.Survey)) == 0 {
		return Cost{}, errors.New("no lane has a primary_metric that tune can rank by, such as output_tps or e2e")
	}
	confirmation := s.LaunchesOf(confirmationOf("", ""))
	if candidates == 1 {
		return Cost{Expected: confirmation, Least: confirmation}, nil
	}
	searched := 1
	for n := candidates; n > 1; n = divideUp(n, keptOneIn) {
		searched += n * divideUp(roundLaunches, n)
	}
	return Cost{
		Expected: searched*s.launchesPerEntry() + confirmation,
		Least:    (1+candidates)*s.launchesPerEntry() + confirmation,
	}, nil
}

// launchesPerEntry is what one arm costs in one heat.
func (s Subject) launchesPerEntry() int { return s.LaunchesOf(heatOf([]string{""})) }

func objectiveOf(survey *pb.Schedule) (objective []document.Objective) {
	for _, lane := range survey.Lanes {
		if judge.IsObjective(survey, lane) {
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

func heatOf(names []string) *pb.Selection {
	return &pb.Selection{Arms: choose(names...), Once: true, MinRepeats: 1, DropFailedArms: new(true)}
}

func advanceTune(s State, d *document.Study) []*pb.StudyStep {
	t := newTuning(s)
	d.Tuning = t.describe()
	d.Findings = append(d.Findings, t.findings()...)
	if t.fatal != nil {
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
			text.Count(len(t.entrants), "candidate"))
		none := document.Finding{Code: finding.NoArmLeft, Effect: finding.Invalid, Message: message}
		d.Findings = slices.Insert(d.Findings, 0, none)
		conclude(d, document.Invalid, "invalid")
		return nil
	case t.confirming || len(standing) == 1:
		return []*pb.StudyStep{t.confirm(standing[0])}
	case t.round == 0:
		return t.heats(standing, 1)
	}
	if owed := t.owed(); len(owed) > 0 && len(owed) <= t.entriesLeft() {
		return t.makeUp(owed)
	}
	survivors := t.survivors(standing)
	survivors = survivors[:max(1, min(len(survivors), t.entriesLeft()))]
	if len(survivors) == 1 {
		return []*pb.StudyStep{t.confirm(survivors[0])}
	}
	return t.heats(survivors, t.round+1)
}

// entriesLeft is how many places in heats the bound leaves, besides the confirmation.
func (t *tuning) entriesLeft() int {
	return (t.Room() - t.LaunchesOf(confirmationOf("", ""))) / t.launchesPerEntry()
}

// survivors keeps the best third of the last round, and those that crashes left with no rival to be compared with.
func (t *tuning) survivors(standing []*entrant) []*entrant {
	last := standing[0].round
	inRound := slices.DeleteFunc(slices.Clone(standing), func(e *entrant) bool { return e.round < last })
	if last < t.round {
		// All that went on have left since, so the best of those that they beat get another chance.
		return inRound[:min(len(inRound), keptOneIn)]
	}
	kept := divideUp(len(inRound), keptOneIn)
	survivors := slices.Clone(inRound[:kept])
	for _, e := range inRound[kept:] {
		if !e.compared || !inRound[0].compared {
			survivors = append(survivors, e)
		}
	}
	return survivors
}

// heats lays out a round. The first begins with the baseline, whose work every other launch is held against.
func (t *tuning) heats(entrants []*entrant, round int) []*pb.StudyStep {
	names := namesOf(entrants)
	entries := t.entriesLeft()
	if round == 1 {
		entries--
	}
	passes := max(1, min(divideUp(roundLaunches, len(names)), entries/len(names)))
	random := rand.New(rand.NewPCG(t.Study.Seed, uint64(round)))
	var heats [][]string
	for pass := range passes {
		if pass%2 == 1 && len(names) <= heatSize {
			// A mirrored order cancels steady drift, and what running first costs.
			slices.Reverse(names)
		} else {
			random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		}
		if round == 1 && pass == 0 {
			heats = evenHeats(slices.Concat([]string{t.baseline.Name}, names))
		} else {
			heats = append(heats, evenHeats(names)...)
		}
	}
	title := fmt.Sprintf("round %d, of %s", round, text.Count(len(names), "arm"))
	return t.stepsOf(heats, round, title)
}

// makeUp runs the arms whose turn never came, because a heat ends when its first arm fails.
func (t *tuning) makeUp(owed []*entrant) []*pb.StudyStep {
	title := fmt.Sprintf("round %d, for %s that a crash kept from running", t.round, text.Count(len(owed), "arm"))
	return t.stepsOf(evenHeats(namesOf(owed)), t.round, title)
}

func (t *tuning) stepsOf(heats [][]string, round int, title string) (steps []*pb.StudyStep) {
	for _, names := range heats {
		selection := heatOf(names)
		// Every heat sends the same requests, so that any launch can be held against the baseline's.
		selection.Seed = new(t.Study.Seed)
		step := &pb.StudyStep{Purpose: heatStep, Round: uint32(round), Title: title, Selection: selection}
		steps = append(steps, step)
	}
	return steps
}

func evenHeats(names []string) (heats [][]string) {
	count := divideUp(len(names), heatSize)
	for i := range count {
		heats = append(heats, slices.Clone(names[i*len(names)/count:(i+1)*len(names)/count]))
	}
	return heats
}

func namesOf(entrants []*entrant) (names []string) {
	for _, e := range entrants {
		names = append(names, e.Name)
	}
	return names
}
