package stream

import (
	"bytes"
	"regexp"
	"slices"
)

// A server that runs without a reasoning parser leaves the model's thinking in the text, between the model's own marks.
// It is told apart once the response has ended, since a mark may span chunks, and only the closing one may be sent.

const (
	// familyTag is think, or a family's own spelling of it, such as seed:think or think:6124c78e.
	familyTag = `(?:\w+[:|])?think(?:[:_]\w+)?`
	// askedTag is what a prompt or a gateway may have chosen, and so counts only in a pair.
	askedTag = `(?:thinking|thought|reasoning)`
)

var (
	openingMark = regexp.MustCompile(`^\s*(?:<` + familyTag + `>|\[THINK\]|◁think▷|` +
		`<\|START_THINKING\|>|<\|channel>thought|<\|channel\|>analysis<\|message\|>)`)
	closingMark = regexp.MustCompile(`^(?:</` + familyTag + `>|\[/THINK\]|◁/think▷|<\|END_THINKING\|>|<channel\|>|` +
		`(?:<\|end\|>)?(?:<\|start\|>assistant)?<\|channel\|>final<\|message\|>)`)
	askedOpening = regexp.MustCompile(`^\s*<` + askedTag + `>`)
	askedClosing = regexp.MustCompile(`^</` + askedTag + `>`)
	// quotedMark precedes a closing mark that an answer only speaks of.
	quotedMark = regexp.MustCompile(`<` + familyTag + `>|\[THINK\]|[` + "`" + `"']$`)
)

// thinking says where a text's thinking starts and ends, and where its answer starts.
type thinking struct{ start, end, answer int }

func findThinking(text []byte) (found thinking, thinks bool) {
	opening, closing := openingMark.Find(text), closingMark
	if asked := askedOpening.Find(text); asked != nil {
		opening, closing = asked, askedClosing
	}
	found.start = len(opening)
	found.end, found.answer = findMark(text, found.start, closing)
	// A chat template may have put the opening mark in the prompt.
	return found, opening != nil || found.end < len(text) && !quotedMark.Match(text[:found.end])
}

// findMark gives the end of the text where there is none. It tries only where a mark can start, which is many times
// faster than a search by the pattern.
func findMark(text []byte, from int, mark *regexp.Regexp) (start, end int) {
	const firstByteOfTriangle = 0xe2
	for at := from; at < len(text); at++ {
		if first := text[at]; first != '<' && first != '[' && first != firstByteOfTriangle {
			continue
		}
		if match := mark.Find(text[at:]); match != nil {
			return at, at + len(match)
		}
	}
	return len(text), len(text)
}

// separateThinking moves thinking from the answer's text to its reasoning, with its times.
func (r *reader) separateThinking() {
	answer := r.reply.Answer
	if len(answer.Reasoning) > 0 {
		return
	}
	text := answer.Text
	found, thinks := findThinking(text)
	if !thinks {
		return
	}
	answer.Reasoning = slices.Clip(text[found.start:found.end])
	answer.Text = text[found.answer:]
	r.row.FirstReasoningUs = r.row.FirstVisibleUs
	r.row.FirstVisibleUs = r.arrivalOf(found.answer)
	r.row.FirstTextUs = nil
	if blank := bytes.IndexFunc(answer.Text, prints); blank >= 0 {
		r.row.FirstTextUs = r.arrivalOf(found.answer + blank)
	}
}

// arrivalOf is when a byte of the text came. It is nil past the text's end.
func (r *reader) arrivalOf(offset int) *int64 {
	chunk, _ := slices.BinarySearch(r.textEnds, int32(offset)+1)
	if chunk == len(r.textEnds) {
		return nil
	}
	arrival := r.row.GetFirstOutputUs()
	for _, gap := range r.row.GapsUs[:chunk] {
		arrival += int64(gap)
	}
	return &arrival
}
