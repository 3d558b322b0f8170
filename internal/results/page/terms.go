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

// Linker finds the first mention of each term, over all the texts that it is given. It passes over what a text quotes:
// the "capacity" in a server's error is not the one that the glossary defines.
type Linker struct {
	unlinked []Term
	quotes   []string
}

// NewLinker looks for some terms, outside some quotes and outside quotation marks.
func NewLinker(terms []Term, quotes ...string) *Linker {
	return &Linker{unlinked: slices.Clone(terms), quotes: quotes}
}

// Spans cuts a text at each term that no earlier text has mentioned. Together, the spans are the text.
func (l *Linker) Spans(text string) (spans []Span) {
	plainFrom := 0
	for at := 0; at < len(text); at++ {
		if at > 0 && !strings.ContainsRune(" (", rune(text[at-1])) {
			continue
		}
		if length := l.quoteLength(text[at:]); length > 0 {
			at += length - 1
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

// leastOfAQuote is how many bytes of a longer quote tell it from our own words. A text may cut a quote short.
const leastOfAQuote = 24

var inQuotationMarks = regexp.MustCompile(`^"(\\.|[^"\\])*"`)

// quoteLength is zero unless the text begins with a quote. The first letter may have been given a capital.
func (l *Linker) quoteLength(text string) int {
	longest := len(inQuotationMarks.FindString(text))
	for _, quote := range l.quotes {
		quote = strings.TrimSpace(quote)
		if quote == "" || text[0] != quote[0] && text[:1] != strings.ToUpper(quote[:1]) {
			continue
		}
		shared := 1
		for shared < min(len(text), len(quote)) && text[shared] == quote[shared] {
			shared++
		}
		if shared >= min(len(quote), leastOfAQuote) {
			longest = max(longest, shared)
		}
	}
	return longest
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
func (l *Linker) Mentioned(texts ...string) (mentioned []Term) {
	for _, text := range texts {
		for _, span := range l.Spans(text) {
			if span.Term != nil {
				mentioned = append(mentioned, *span.Term)
			}
		}
	}
	return mentioned
}
