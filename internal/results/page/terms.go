package page

import (
	"regexp"
	"slices"
	"strings"
)

// Term is a name with what it stands for.
type Term struct{ Name, Meaning string }

var notInAnchor = regexp.MustCompile(`[^\w -]`)

// Anchor names the term's definition, as GitHub and GitLab name a heading.
func (t Term) Anchor() string {
	return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(t.Name), ""), " ", "-")
}

// Span is a stretch of a text. It has a Term if it should link to that term's definition.
type Span struct {
	Text string
	Term *Term
}

// Linker finds the first mention of each term, over all the texts that it is given.
type Linker struct{ unlinked []Term }

// NewLinker looks for some terms.
func NewLinker(terms []Term) *Linker { return &Linker{unlinked: slices.Clone(terms)} }

// Spans cuts a text at each term that no earlier text has mentioned. Together, the spans are the text.
func (l *Linker) Spans(text string) (spans []Span) {
	plainFrom := 0
	for at := 0; at < len(text); at++ {
		if at > 0 && !strings.ContainsRune(" (", rune(text[at-1])) {
			continue
		}
		term, length := l.take(text[at:])
		if term == nil {
			continue
		}
		spans = append(spans, Span{Text: text[plainFrom:at]}, Span{Text: text[at : at+length], Term: term})
		plainFrom = at + length
		at = plainFrom
	}
	spans = append(spans, Span{Text: text[plainFrom:]})
	return slices.DeleteFunc(spans, func(s Span) bool { return s.Text == "" })
}

// take removes the longest term with which a text begins, and gives the length of its mention.
func (l *Linker) take(text string) (*Term, int) {
	found, longest := 0, 0
	for i, term := range l.unlinked {
		if length := mentionLength(text, term.Name); length > longest {
			found, longest = i, length
		}
	}
	if longest == 0 {
		return nil, 0
	}
	term := l.unlinked[found]
	l.unlinked = slices.Delete(l.unlinked, found, found+1)
	return &term, longest
}

// endOfMention allows a plural, and no more of a name such as lane-2 or gate.yaml.
var endOfMention = regexp.MustCompile(`^(e?s)?[.,:;)]*( |$)`)

// mentionLength is zero unless the text begins with the name as a whole word.
func mentionLength(text, name string) int {
	if len(text) < len(name) || !strings.EqualFold(text[:len(name)], name) {
		return 0
	}
	ending := endOfMention.FindStringSubmatch(text[len(name):])
	if ending == nil {
		return 0
	}
	return len(name) + len(ending[1])
}

// Mentioned picks the terms that some texts use, in the order of their first mention.
func Mentioned(terms []Term, texts ...string) (mentioned []Term) {
	linker := NewLinker(terms)
	for _, text := range texts {
		for _, span := range linker.Spans(text) {
			if span.Term != nil {
				mentioned = append(mentioned, *span.Term)
			}
		}
	}
	return mentioned
}
