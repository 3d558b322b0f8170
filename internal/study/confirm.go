package study

import (
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/orchestrator/orchestrator/internal/analysis/judge"
	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	"github.com/orchestrator/orchestrator/internal/vars"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	confirmationBlocks = 4
	// The letters of a confirmation's arms.
	baselineLetter, candidateLetter = "A", "B"
	// examplePort stands for ${port} in a command to paste.
	examplePort = "8000"
)

func confirmationOf(baseline, candidate string) *pb.Selection {
	return &pb.Selection{Arms: choose(baseline, candidate), MinRepeats: confirmationBlocks}
}

// FreshSeed gives the next step requests that no earlier one has seen.
func (s State) FreshSeed() *uint64 {
	return new(rand.New(rand.NewPCG(^s.Study.Seed, uint64(len(s.Steps)))).Uint64N(1 << 32))
}

func (t *tuning) confirm(e *entrant) *pb.StudyStep {
	selection := confirmationOf(t.baseline.Name, e.Name)
	selection.Seed = t.FreshSeed()
	return &pb.StudyStep{Purpose: confirmationStep, Title: "confirming " + e.Name, Selection: selection}
}

func (t *tuning) candidateOf(confirmation Step) *entrant {
	return t.byName[confirmation.Selection.Arms[1].Arm]
}

// addConfirmation removes an arm that broke. One that merely disappoints stays, and ends the search: trying the next
// until one is confirmed would void the confirmation's error rate.
func (t *tuning) addConfirmation(step Step) {
	t.confirming = true
	if !step.Finished() {
		return
	}
	e := t.candidateOf(step)
	e.lastStep = step.Experiment
	for _, launch := range step.Analysis.Provenance.Incarnations {
		if launch.Arm == candidateLetter && !launch.Discarded {
			e.launches++
		}
	}
	for _, f := range step.Analysis.Findings {
		switch culprit := culpritOf(f); {
		case f.Effect != finding.Invalid:
		case culprit == candidateLetter:
			e.removal = cmp.Or(e.removal, &f)
		case e.removal != nil || len(step.Analysis.Failures) > 0 && f.Code != finding.LaunchFailed:
		case culprit == baselineLetter:
			t.setFatal(f, t.baseline.Name)
		default:
			t.setFatal(f, "")
		}
	}
	e.removal = cmp.Or(e.removal, e.missedGateIn(step.Analysis), faultIn(step.Analysis))
}

// faultIn finds what a single launch had too few requests to show, such as that the candidate loses some.
func faultIn(confirmation *document.Document) *document.Finding {
	for _, f := range confirmation.Findings {
		if f.Arm == candidateLetter && f.Detail.Question != "" && judge.Disqualifies(f) {
			return &f
		}
	}
	return nil
}

func (e *entrant) missedGateIn(confirmation *document.Document) *document.Finding {
	for _, gate := range confirmation.Gates {
		if gate.Verdict == document.Regress && !gate.MaxRegression.Known() && gate.Severity == "" {
			message := gate.Stat + " " + gate.Metric + " of " + e.Name + " misses its gate in the confirmation"
			return &document.Finding{Code: finding.GateRegressed, Lane: gate.Lane, Message: message}
		}
	}
	return nil
}

// culpritOf returns the letter of the arm that a finding is about, which the name of a launch ends with.
func culpritOf(f document.Finding) string {
	_, rest, _ := strings.Cut(f.Detail.Incarnation, "-")
	letter, _, _ := strings.Cut(rest, "-")
	return cmp.Or(f.Arm, strings.ToUpper(letter))
}

// lastConfirmation returns the one that gives the study its answer, if there is one.
func (t *tuning) lastConfirmation() *Step {
	if !t.confirming {
		return nil
	}
	last := &t.Steps[len(t.Steps)-1]
	if t.candidateOf(*last).removal != nil {
		return nil
	}
	return last
}

// judge names a winner only if the confirmation recommends it, as any experiment would have to.
func (t *tuning) judge(confirmation *Step, d *document.Study) {
	d.Confirmation = confirmation.Analysis
	d.Findings = slices.Concat(findingsOf(d.Confirmation), d.Findings)
	gain := gainOf(d.Confirmation, d.Objective)
	if !d.Confirmation.RecommendCandidate || !(gain > 0) {
		conclude(d, document.Inconclusive, "no gain")
		return
	}
	arm := t.candidateOf(*confirmation).Arm
	d.Winner = &document.Winner{
		Name: arm.Name, Vars: varsOf(arm), Gain: document.Number(100 * math.Expm1(gain)),
		Command: shellLine(arm), URL: arm.Url, Request: []byte(arm.RequestJson),
	}
	conclude(d, document.Pass, "gain")
}

// gainOf is the logarithm of the factor by which the candidate's objective is better.
func gainOf(confirmation *document.Document, objective []document.Objective) float64 {
	var gains []float64
	for _, part := range objective {
		for _, effect := range confirmation.Lanes[part.Lane].Effects[:1] {
			gain := math.Log1p(float64(effect.Percent) / 100)
			if !effect.Percent.Known() {
				gain = math.Log(float64(effect.Value / effect.Baseline))
			}
			if effect.Better == string(metric.Lower) {
				gain = -gain
			}
			gains = append(gains, gain)
		}
	}
	return stats.Mean(gains)
}

// shellLine spells an arm's command for a user's own shell. What only an agent knows becomes a variable of that shell.
func shellLine(arm *pb.Arm) string {
	if len(arm.Command) == 0 {
		return ""
	}
	var words []string
	if len(arm.Env) > 0 {
		words = append(words, "env")
	}
	for _, name := range slices.Sorted(maps.Keys(arm.Env)) {
		words = append(words, shellWord(name+"="+arm.Env[name]))
	}
	for _, word := range arm.Command {
		words = append(words, shellWord(word))
	}
	line := strings.Join(words, " ")
	if arm.Dir != "" {
		return "cd " + shellWord(arm.Dir) + " && " + line
	}
	return line
}

func shellWord(template string) string {
	// No argument can hold this character.
	const fence = "\x00"
	filled := vars.Expand(template, func(name string) string {
		known := map[string]string{vars.Port: examplePort, vars.Orchestrator: "orchestrator", vars.Files: "."}
		return cmp.Or(known[name], fence+name+fence)
	})
	var word strings.Builder
	for i, piece := range strings.Split(filled, fence) {
		switch {
		case i%2 == 1:
			name := strings.NewReplacer(vars.SecretPrefix, "", ".", "_", "-", "_").Replace(piece)
			word.WriteString(`"${` + name + `:?}"`)
		case piece != "" || filled == "":
			word.WriteString(shellquote.Join(piece))
		}
	}
	return word.String()
}
