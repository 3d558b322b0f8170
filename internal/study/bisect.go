package study

import (
	"fmt"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Bisect is the kind that finds the value of a variable at which an arm regressed.
const Bisect = "bisect"

const (
	// A test is an experiment that stops once one value is clearly worse than another.
	leastTestBlocks, mostTestBlocks = 4, 20
	mostProbesAtOnce                = 4
	// searchLaunches ends a search that has no bound of the user's.
	searchLaunches = 400
	// mostSkipped ends a search among builds that fail, which cost time and no launches.
	mostSkipped = 100
	// enoughWeight is what a group needs to be put to the confirmation.
	enoughWeight = 0.95
	// rangeTail is the weight that a range leaves out on each side.
	rangeTail = 0.01
)

// The purposes of bisect's steps, besides the confirmation.
const (
	reproductionStep = "reproduction"
	probeStep        = "probe"
)

func advanceBisect(s State, d *document.Study) []*pb.StudyStep {
	b := newBisecting(s)
	d.Bisection = b.describe()
	switch {
	case b.fatal != nil:
		d.Findings = append(d.Findings, *b.fatal)
		d.FailedIn = b.fatalStep
		conclude(d, document.Invalid, "invalid")
	case s.Busy():
	case b.reproduction == nil:
		return b.reproduce()
	case !b.reproduction.regressed():
		b.concludeUnreproduced(d)
	case b.confirmation != nil:
		b.concludeConfirmation(d)
	default:
		return b.search(d)
	}
	return nil
}

// blocksLeft is how many blocks the bound leaves.
func (b *bisecting) blocksLeft() int { return b.Room() / b.launchesPerPairBlock() }

func (b *bisecting) reproduce() []*pb.StudyStep {
	blocks := b.blocksLeft()
	if b.bad() > 1 {
		// The confirmation will need about as many, and the search more.
		blocks /= 3
	}
	title := fmt.Sprintf("checking that %s is worse than %s", b.name(b.bad()), b.name(0))
	return []*pb.StudyStep{b.test(reproductionStep, title, span{first: 1, last: b.bad()}, blocks)}
}

// test holds the last of some suspects against the value before the first.
func (b *bisecting) test(purpose, title string, suspects span, blocks int) *pb.StudyStep {
	selection := b.pairOf(suspects.first-1, suspects.last)
	selection.MinRepeats = leastTestBlocks
	selection.MaxRepeats = uint32(max(leastTestBlocks, min(blocks, mostTestBlocks)))
	return &pb.StudyStep{Purpose: purpose, Title: title, Selection: selection}
}

func (b *bisecting) pairOf(baseline, candidate int) *pb.Selection {
	selection := atRevisions(b.Spec.Bisection, b.revisions[baseline].Revision, b.revisions[candidate].Revision)
	selection.Seed = b.FreshSeed()
	return selection
}

// search is for a regression that was reproduced, with no step under way.
func (b *bisecting) search(d *document.Study) []*pb.StudyStep {
	group, weight := b.heaviestGroup()
	probes := min(b.Agents, mostProbesAtOnce, b.probesLeft())
	switch {
	case weight >= enoughWeight && b.blocksLeft() >= leastTestBlocks:
		title := fmt.Sprintf("confirming %s against %s", b.name(group.last), b.name(group.first-1))
		return []*pb.StudyStep{b.test(confirmationStep, title, group, b.blocksLeft())}
	case len(d.Skipped) >= mostSkipped:
		b.concludeRange(d, finding.ValuesSkipped, "the search ended after %d values that do not build or run",
			len(d.Skipped))
	case probes > 0:
		return b.probes(probes)
	case b.Spec.MaxLaunches > 0:
		b.concludeRange(d, finding.LaunchBound, "%s", b.outOfLaunches(finding.NoPass, "it had an answer").Message)
	default:
		b.concludeRange(d, finding.LaunchBound, "%d launches did not single out one value; --max-launches allows more",
			d.Launches)
	}
	return nil
}

// probesLeft keeps for the confirmation as many blocks as it took to see the whole regression.
func (b *bisecting) probesLeft() int {
	perBlock := b.launchesPerPairBlock()
	if b.Spec.MaxLaunches > 0 {
		return b.blocksLeft() - max(leastTestBlocks, b.reproduction.Launches/perBlock)
	}
	spent := b.bound() - b.Room()
	// A block of several lanes with launches of their own still gives only two pairs.
	return (searchLaunches*b.BlocksPerRepeat - spent) / perBlock
}

func (b *bisecting) probes(count int) (steps []*pb.StudyStep) {
	left := text.Count(b.likelyRange().size(), "suspect")
	for i, at := range b.chooseProbes(count) {
		selection := b.pairOf(0, at)
		selection.MinRepeats = 1
		*selection.Seed += uint64(i)
		title := fmt.Sprintf("probing %s, with %s left", b.name(at), left)
		steps = append(steps, &pb.StudyStep{Purpose: probeStep, Title: title, Selection: selection})
	}
	return steps
}

func addFinding(d *document.Study, code finding.Code, effect finding.Effect, format string, args ...any) {
	f := document.Finding{Code: code, Effect: effect, Message: fmt.Sprintf(format, args...)}
	d.Findings = slices.Insert(d.Findings, 0, f)
}

func (b *bisecting) concludeUnreproduced(d *document.Study) {
	d.Findings = b.notes()
	why := fmt.Sprintf("%s is not clearly worse than %s, after %s", b.name(b.bad()), b.name(0),
		text.Count(b.reproduction.Analysis.Blocks.Analyzed, "block"))
	switch {
	case b.reproduction.improved():
		why = fmt.Sprintf("%s is clearly better than %s, so good and bad may be reversed", b.name(b.bad()), b.name(0))
	case b.reproduction.Selection.MaxRepeats < mostTestBlocks:
		addFinding(d, finding.LaunchBound, finding.NoPass,
			"--max-launches %d left room for %d of the %d blocks that may be needed to see a regression",
			b.bound(), b.reproduction.Selection.MaxRepeats, mostTestBlocks)
	}
	addFinding(d, finding.NotReproduced, finding.NoPass, "%s", why)
	conclude(d, document.Inconclusive, "not reproduced")
}

func (b *bisecting) concludeRange(d *document.Study, code finding.Code, format string, args ...any) {
	d.Findings = append(d.Findings, b.notes()...)
	addFinding(d, code, finding.NoPass, format, args...)
	conclude(d, document.Inconclusive, "a range")
}

// concludeConfirmation ends the study whatever came of it: trying until one is confirmed would void the error rate.
func (b *bisecting) concludeConfirmation(d *document.Study) {
	c := b.confirmation
	suspects := span{first: c.baseline + 1, last: c.candidate}
	d.Confirmation = c.Analysis
	if !c.regressed() {
		d.Range = b.valuesAt(b.provenRange(suspects))
		b.concludeRange(d, finding.NotConfirmed, "the search pointed at %s, which is not clearly worse than %s in %s",
			b.name(c.candidate), b.name(c.baseline), text.Count(c.Analysis.Blocks.Analyzed, "fresh block"))
		return
	}
	d.Range = b.valuesAt(suspects)
	b.explain(d)
	if suspects.size() > 1 {
		b.concludeRange(d, finding.ValuesSkipped, "the %s between %s and %s could not be measured",
			text.Count(suspects.size()-1, "value"), b.name(c.baseline), b.name(c.candidate))
		return
	}
	d.Culprit = &b.revisions[c.candidate].Value
	d.Findings = append(d.Findings, b.notes()...)
	conclude(d, document.Pass, "named")
}

// explain holds the confirmed change against the whole regression.
func (b *bisecting) explain(d *document.Study) {
	whole, part := b.reproduction.harms, b.confirmation.harms
	d.Explained = document.Number(100 * stats.Mean(part) / stats.Mean(whole))
	standardError := math.Sqrt(stats.Variance(whole)/float64(len(whole)) + stats.Variance(part)/float64(len(part)))
	chance := stats.CriticalT(clearAlpha, len(whole)+len(part)-2) * standardError
	// A rest of under a tenth is not worth another search.
	if stats.Mean(whole)-stats.Mean(part) > max(chance, stats.Mean(whole)/10) {
		addFinding(d, finding.PartlyExplained, finding.Note,
			"the confirmed change is only about %.0f%% of the regression, so other values add to it", d.Explained)
	}
}

// notes returns the caveats of the experiments that the answer rests on.
func (b *bisecting) notes() (notes []document.Finding) {
	last := b.reproduction
	if b.confirmation != nil {
		last = b.confirmation
	}
	for _, f := range findingsOf(last.Analysis) {
		if !f.IsOfGate() && f.Code != finding.RunBefore {
			f.Effect = finding.Note
			notes = append(notes, f)
		}
	}
	return notes
}
