package history

import (
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

// mostNamed is how many broken runs the findings name. The table of omissions has the rest.
const mostNamed = 5

// omission is a run, or a lane of one, that gave no point.
type omission struct {
	document.Omission
	// effect is what it does to the verdict until a sound run follows. It is a note where no point was due.
	effect finding.Effect
	// gpuModel is empty where nothing was launched, and seen counts the experiments with a point up to this one.
	gpuModel string
	seen     int
}

func omit(effect finding.Effect, reason, cause string) omission {
	if cause != "" {
		reason += ": " + cause
	}
	return omission{Omission: document.Omission{Reason: reason}, effect: effect}
}

// omissionOf says why a whole experiment gives no point, if it gives none.
func omissionOf(entry Entry) (o omission, isOmitted bool) {
	switch e, summary := entry.Experiment, entry.Summary; {
	case summary == nil && e.State == experiment.Failed:
		o = omit(finding.NoPass, "it could not run", e.Reason)
	case summary == nil:
		o = omit(finding.Note, "it is "+experiment.StateName(e.State), "")
	case summary.Omission == "":
		return omission{}, false
	case summary.Omission == invalid:
		o = omit(finding.Invalid, invalid, summary.Cause)
	case summary.Omission == Unreadable:
		o = omit(finding.NoPass, Unreadable, "")
	default:
		o = omit(finding.Note, summary.Omission, "")
	}
	o.Mention = mention(entry.Experiment)
	return o, true
}

// trackBroken takes the omissions of one experiment, from a place on. A broken run stays news until a sound one follows
// on its GPU model, or so many on others that its own seems retired.
func (b *builder) trackBroken(from int, gpuModel string, gavePoint bool) {
	isSound := gavePoint
	for i := from; i < len(b.omitted); i++ {
		if o := &b.omitted[i]; o.effect != finding.Note {
			o.gpuModel = gpuModel
			o.seen = b.seen
			b.broken = append(b.broken, i)
			isSound = false
		}
	}
	if isSound {
		b.broken = slices.DeleteFunc(b.broken, func(i int) bool {
			o := b.omitted[i]
			return o.gpuModel == gpuModel || o.gpuModel == "" || b.seen-o.seen >= recent
		})
	}
}

func (b *builder) hasBroken(effect finding.Effect) bool {
	return slices.ContainsFunc(b.broken, func(i int) bool { return b.omitted[i].effect == effect })
}

func (b *builder) omissions() []document.Omission {
	all := make([]document.Omission, len(b.omitted))
	for i, o := range b.omitted {
		all[i] = o.Omission
	}
	for _, i := range b.broken {
		all[i].Open = true
	}
	return all
}

// noteOmissions names the broken runs, newest first, and the newest experiment if it is missing for any other reason,
// so that old news is not taken for today's.
func (b *builder) noteOmissions(entries []Entry) []document.Finding {
	findings := []document.Finding{}
	named := map[string]bool{}
	for _, i := range slices.Backward(b.broken) {
		o := b.omitted[i]
		if named[o.Experiment] = true; len(named) > mostNamed {
			break
		}
		broken := note(finding.NoPoint, o.Lane, "experiment %s gave no figure: %s", o.Experiment, o.Reason)
		broken.Effect = o.effect
		findings = append(findings, broken)
	}
	for _, o := range b.omitted {
		if o.effect == finding.Note && o.Experiment == entries[len(entries)-1].Experiment.Id {
			message := "the newest experiment, %s, gave no figure: %s"
			findings = append(findings, note(finding.NoPoint, o.Lane, message, o.Experiment, o.Reason))
		}
	}
	return findings
}
