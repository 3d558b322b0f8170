package analysis

import (
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/stats"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// walk totals how the answers of two launches agree. Each case is followed up to and including the first token that
// differs, since from there on the two servers continue different texts.
type walk struct {
	cases, sameOutput int
	// equalTokens are those before each case's first difference.
	equalTokens int
	// kl is the sum over the positions at which both launches gave logprobs, which compared counts.
	kl                  float64
	positions, compared int
	// klVariance is that of the mean kl, going by how its cases differ.
	klVariance float64
	// lacking counts the positions without logprobs in the first launch and in the second.
	lacking twoFigures
	// unseen counts the answers that differ at no position that was compared, as when one ends early.
	unseen int
}

// walkRuns leaves out later turns, whose prompts quote answers that may differ.
func walkRuns(a, b *laneRun) (w walk) {
	var cases []walk
	for _, rows := range (&pair{lane: a.lane, a: a, b: b}).rowsByCase() {
		if rows.a == noRow || rows.b == noRow {
			continue
		}
		ofA, ofB := &a.rows[rows.a], &b.rows[rows.b]
		if ofA.ok && ofB.ok && a.lane.cases[ofA.id].turn <= 1 {
			one := walkCase(a.tokens[rows.a], b.tokens[rows.b], ofA.output == ofB.output)
			cases = append(cases, one)
			w.add(one)
		}
	}
	// The mean is a ratio of sums, which varies as the sum of each case's kl less the mean for its positions.
	for _, one := range cases {
		residual := (one.kl - w.figure(metric.KL)*float64(one.compared)) / float64(w.compared)
		w.klVariance += residual * residual
	}
	return w
}

func walkCase(a, b []*pb.OutputToken, sameOutput bool) (w walk) {
	equal := 0
	sawDifference := false
	for equal < min(len(a), len(b)) {
		compared := w.addPosition(a[equal], b[equal])
		if a[equal].Text != b[equal].Text {
			sawDifference = compared
			break
		}
		equal++
	}
	w.cases++
	if sameOutput {
		w.sameOutput++
		// Without logprobs a token is a chunk, and one text can be cut in several ways.
		equal = len(a)
	} else if !sawDifference && equal < metric.KeptTokens {
		w.unseen++
	}
	w.equalTokens += equal
	return w
}

func (w *walk) addPosition(a, b *pb.OutputToken) (compared bool) {
	w.positions++
	ofA, inA := topListOf(a)
	if !inA {
		w.lacking.a++
	}
	ofB, inB := topListOf(b)
	if !inB {
		w.lacking.b++
	}
	if inA && inB {
		w.compared++
		w.kl += stats.KL(ofA, ofB)
	}
	return inA && inB
}

func topListOf(token *pb.OutputToken) (list stats.TopList, given bool) {
	list = stats.TopList{Outcomes: token.Alternatives, Probabilities: token.Probabilities}
	return list, len(list.Outcomes) > 0 && len(list.Outcomes) == len(list.Probabilities)
}

func (w *walk) add(more walk) {
	w.cases += more.cases
	w.sameOutput += more.sameOutput
	w.equalTokens += more.equalTokens
	w.kl += more.kl
	w.positions += more.positions
	w.compared += more.compared
	w.lacking.a += more.lacking.a
	w.lacking.b += more.lacking.b
	w.unseen += more.unseen
}

// figure is null where nothing was compared.
func (w walk) figure(m *metric.Metric) float64 {
	switch m {
	case metric.KL:
		return w.kl / float64(w.compared)
	case metric.SameOutput:
		return float64(w.sameOutput) / float64(w.cases)
	}
	return float64(w.equalTokens) / float64(w.cases)
}
