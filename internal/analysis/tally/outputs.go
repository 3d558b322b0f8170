package tally

import (
	"unicode/utf8"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	excerptBefore = 120
	excerptBytes  = 400
)

// keptOutput is what it takes to say where two outputs part.
type keptOutput struct {
	// answer is only the start of a long one.
	answer                          string
	answerSum, reasoningSum, allSum uint64
	answerLength, reasoningLength   uint32
}

func keepOutput(row *pb.Row) *keptOutput {
	return &keptOutput{
		answer:          string(row.Answer),
		answerSum:       shortHash(row.AnswerSha256),
		reasoningSum:    shortHash(row.ReasoningSha256),
		allSum:          shortHash(row.OutputSha256),
		answerLength:    row.AnswerCharacters,
		reasoningLength: row.ReasoningCharacters,
	}
}

// locate is for outputs that are known to differ. It prefers the answer, which can be shown.
func locate(a, b *keptOutput) *document.Difference {
	d := &document.Difference{
		SameCharacters:      utf8.RuneCountInString(a.answer[:sharedStart(a.answer, b.answer)]),
		BaselineCharacters:  a.answerLength,
		CandidateCharacters: b.answerLength,
	}
	switch {
	case a.answer != b.answer:
		d.In = document.InAnswer
	case a.answerSum != b.answerSum:
		d.In = document.InTextNotKept
	case a.reasoningSum != b.reasoningSum:
		return &document.Difference{
			In: document.InReasoning, BaselineCharacters: a.reasoningLength, CandidateCharacters: b.reasoningLength,
		}
	case a.allSum != b.allSum:
		d.In = document.InOtherOutput
	default:
		d.In = document.InTokenIDs
	}
	return d
}

// sharedStart counts the bytes of the whole characters with which two texts begin alike.
func sharedStart(a, b string) (same int) {
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	for same > 0 && same < len(a) && !utf8.RuneStart(a[same]) {
		same--
	}
	return same
}

// excerpts cuts two answers to the part around their first difference.
func excerpts(a, b string) (string, string) {
	from := sharedStart(a, b) - excerptBefore
	if from <= 0 {
		return text.Clip(a, excerptBytes), text.Clip(b, excerptBytes)
	}
	for from > 0 && !utf8.RuneStart(a[from]) {
		from--
	}
	return "…" + text.Clip(a[from:], excerptBytes), "…" + text.Clip(b[from:], excerptBytes)
}
