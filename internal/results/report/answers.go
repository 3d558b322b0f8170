package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/sergi/go-diff/diffmatchpatch"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/page"
)

const (
	maxShownCases   = 30
	maxCasesOfALane = 5
)

// differingCases holds the first few of some lanes, each once for a candidate.
func (v view) differingCases(laneNames []string) (cases []page.DifferingCase) {
	type seenCase struct {
		arm, id string
		turn    uint32
	}
	for _, name := range laneNames {
		seen := map[seenCase]bool{}
		for _, p := range v.Lanes[name].Pairs {
			for _, m := range p.Mismatches {
				key := seenCase{arm: p.CandidateArm, id: m.Case, turn: m.Turn}
				if !seen[key] && len(seen) < maxCasesOfALane && len(cases) < maxShownCases {
					seen[key] = true
					cases = append(cases, v.differingCase(name, p, m))
				}
			}
		}
	}
	return cases
}

func (v view) differingCase(lane string, p *document.Pair, m document.Mismatch) page.DifferingCase {
	c := page.DifferingCase{Lane: lane, Case: m.Case, Place: m.Phase, Reasons: m.Reasons}
	if m.Turn > 1 {
		c.Place += fmt.Sprint(", turn ", m.Turn)
	}
	baseline, candidate := v.armName("A"), v.armName(p.CandidateArm)
	c.Where = whereOutputsPart(m, baseline, candidate)
	if m.BaselineAnswer == m.CandidateAnswer {
		c.Place += fmt.Sprintf(", %s (%s) against %s (%s)", candidate, p.Candidate, baseline, p.Baseline)
		return c
	}
	ofBaseline, ofCandidate := markDifferences(m.BaselineAnswer, m.CandidateAnswer)
	c.Sides = []page.Side{
		{Arm: baseline, Launch: p.Baseline, Style: v.styleOf("A"), Pieces: ofBaseline},
		{Arm: candidate, Launch: p.Candidate, Style: v.styleOf(p.CandidateArm), Pieces: ofCandidate},
	}
	return c
}

func whereOutputsPart(m document.Mismatch, baseline, candidate string) string {
	d := m.Difference
	if d == nil {
		// Older documents do not say.
		if m.BaselineAnswer != "" && m.BaselineAnswer == m.CandidateAnswer {
			return "The text that was kept is the same, so the difference lies after it, in reasoning or in tool calls."
		}
		return ""
	}
	lengths := fmt.Sprintf("%s wrote %d characters, and %s %d.",
		baseline, d.BaselineCharacters, candidate, d.CandidateCharacters)
	switch d.In {
	case document.InAnswer:
		return fmt.Sprintf("The answers first differ at character %d. %s", d.SameCharacters+1, lengths)
	case document.InTextNotKept:
		return fmt.Sprintf("The answers differ in text that was not kept: the first %d characters are the same. %s",
			d.SameCharacters, lengths)
	case document.InReasoning:
		return "The answers are the same. The difference is in the reasoning, whose text is not kept: " + lengths
	case document.InTokenIDs:
		return "The text is the same, but it came as other tokens."
	}
	return "The answers and the reasoning are the same. The difference is in tool calls or vectors, which are not kept."
}

// markDifferences splits two excerpts into what they share and what they do not.
func markDifferences(a, b string) (ofA, ofB []page.Piece) {
	differ := diffmatchpatch.New()
	differ.DiffTimeout = 0
	var gone, added string
	first := true
	flush := func(marked bool) {
		if gone+added == "" {
			return
		}
		ofA = append(ofA, newPiece(gone, marked, first))
		ofB = append(ofB, newPiece(added, marked, first))
		gone, added = "", ""
		first = false
	}
	bodyA, cutA := strings.CutSuffix(a, "…")
	bodyB, cutB := strings.CutSuffix(b, "…")
	for _, d := range differ.DiffCleanupSemantic(differ.DiffMain(bodyA, bodyB, false)) {
		switch d.Type {
		case diffmatchpatch.DiffDelete:
			gone += d.Text
		case diffmatchpatch.DiffInsert:
			added += d.Text
		case diffmatchpatch.DiffEqual:
			flush(true)
			ofA = append(ofA, page.Piece{Text: d.Text})
			ofB = append(ofB, page.Piece{Text: d.Text})
		}
	}
	// Excerpts of one length end at different places of answers that go on alike.
	flush(first || !cutA || !cutB || gone != "" && added != "")
	return withEllipsis(ofA, cutA), withEllipsis(ofB, cutB)
}

func newPiece(text string, marked, first bool) page.Piece {
	if marked {
		text = visible(text)
	}
	return page.Piece{Text: text, Marked: marked, First: marked && first}
}

func withEllipsis(pieces []page.Piece, cut bool) []page.Piece {
	if cut {
		return append(slices.Clip(pieces), page.Piece{Text: "…"})
	}
	return pieces
}

// visible spells out what would be a blank on the page.
func visible(s string) string {
	signs := map[rune]string{'\n': "↵\n", '\t': "⇥\t", ' ': " "}
	if strings.TrimSpace(s) == "" {
		signs[' '] = "␣"
	}
	var out strings.Builder
	for _, r := range s {
		switch sign, has := signs[r]; {
		case has:
			out.WriteString(sign)
		case !unicode.IsPrint(r):
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}
