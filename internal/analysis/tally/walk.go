package tally

import (
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/stats"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Walk totals how the answers of two launches agree. Each case is followed up to and including the first token that
// differs, since from there on the two servers continue different texts.
type Walk struct {
	Cases, sameOutput int
	// equalTokens are those before each case's first difference.
	equalTokens int
	// Kl is the sum over the positions at which both launches gave logprobs, which compared counts.
	Kl                  float64
	Positions, Compared int
	// Lacking counts the positions without logprobs in the first launch and in the second.
	Lacking Figures
	// Unseen counts the answers that differ at no position that was compared, as when one ends early.
	Unseen int
}

// walks is the walk of each prompt, and their total.
type walks struct {
	Walk
	byPrompt map[prompt]Walk
}

// prompt names a request by what it sends, so that one which recurs is known again.
type prompt struct {
	id      int32
	request uint64
}

// walkRuns leaves out later turns, whose prompts quote answers that may differ.
func walkRuns(a, b *Run) walks {
	w := walks{byPrompt: map[prompt]Walk{}}
	for _, rows := range RowsByCase(a, b) {
		if rows.A == NoRow || rows.B == NoRow {
			continue
		}
		ofA, ofB := &a.Rows[rows.A], &b.Rows[rows.B]
		if ofA.Ok && ofB.Ok && a.Lane.Cases[ofA.ID].opensCase() {
			sameOutput := ofA.output == ofB.output
			one := walkCase(listingOf(ofA, a.tokens[rows.A]), listingOf(ofB, b.tokens[rows.B]), sameOutput)
			w.byPrompt[prompt{id: ofA.ID, request: ofA.request}] = one
			w.Add(one)
		}
	}
	return w
}

// listing is the tokens that a stream gave of an answer.
type listing struct {
	tokens []*pb.OutputToken
	// unlisted counts those that it left out, as some servers do with the tokens that a parser has swallowed.
	unlisted int
	// endedItself is set where the end token may be one of them.
	endedItself bool
}

func listingOf(row *Row, tokens []*pb.OutputToken) listing {
	l := listing{tokens: tokens, endedItself: !row.atLimit}
	switch {
	case row.Completion == UnknownCount:
	case row.listed > 0:
		l.unlisted = int(row.Completion - row.listed)
	default:
		l.unlisted = min(int(row.Completion), metric.KeptTokens) - len(tokens)
	}
	return l
}

// isAligned reports whether the tokens at a place in two listings are known to be at one position of the answers.
func isAligned(a, b listing, at int) bool {
	if a.unlisted < b.unlisted {
		a, b = b, a
	}
	if a.unlisted == b.unlisted {
		return true
	}
	// The one more that a lacks is its end token, unless it goes on with b's next.
	skips := at+1 < len(b.tokens) && a.tokens[at].Text == b.tokens[at+1].Text
	return a.unlisted == b.unlisted+1 && a.endedItself && !skips
}

// walkCase compares the first tokens that differ only if they are known to be at one position.
func walkCase(first, second listing, sameOutput bool) (w Walk) {
	a, b := first.tokens, second.tokens
	equal := 0
	sawDifference := false
	for equal < min(len(a), len(b)) {
		if a[equal].Text != b[equal].Text {
			// Answers that are the same part only where a stream has left a token out.
			sawDifference = !sameOutput && isAligned(first, second, equal) && w.addPosition(a[equal], b[equal])
			break
		}
		w.addPosition(a[equal], b[equal])
		equal++
	}
	// Two parsers may make different output of the same tokens.
	sameTokens := equal > 0 && equal == max(len(a), len(b)) && first.unlisted == second.unlisted && first.unlisted <= 1
	w.Cases++
	if sameOutput {
		w.sameOutput++
		// Without logprobs a token is a chunk, and one text can be cut in several ways.
		equal = len(a)
	} else if !sawDifference && !sameTokens && equal < metric.KeptTokens {
		w.Unseen++
	}
	w.equalTokens += equal
	return w
}

func (w *Walk) addPosition(a, b *pb.OutputToken) (compared bool) {
	w.Positions++
	ofA, inA := topListOf(a)
	if !inA {
		w.Lacking.A++
	}
	ofB, inB := topListOf(b)
	if !inB {
		w.Lacking.B++
	}
	if inA && inB {
		w.Compared++
		w.Kl += stats.KL(ofA, ofB)
	}
	return inA && inB
}

func topListOf(token *pb.OutputToken) (list stats.TopList, given bool) {
	list = stats.TopList{Outcomes: token.Alternatives, Probabilities: token.Probabilities}
	return list, len(list.Outcomes) > 0 && len(list.Outcomes) == len(list.Probabilities)
}

// Add counts in another walk.
func (w *Walk) Add(more Walk) {
	w.Cases += more.Cases
	w.sameOutput += more.sameOutput
	w.equalTokens += more.equalTokens
	w.Kl += more.Kl
	w.Positions += more.Positions
	w.Compared += more.Compared
	w.Lacking.A += more.Lacking.A
	w.Lacking.B += more.Lacking.B
	w.Unseen += more.Unseen
}

// Figure is null where nothing was compared.
func (w Walk) Figure(m *metric.Metric) float64 {
	switch m {
	case metric.KL:
		return w.Kl / float64(w.Compared)
	case metric.SameOutput:
		return float64(w.sameOutput) / float64(w.Cases)
	}
	return float64(w.equalTokens) / float64(w.Cases)
}
