package credential

import (
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/vars"
)

// Masker replaces credentials by ${secret:NAME}, in all the spellings of spelling.go.
type Masker struct {
	// patterns is by the first two bytes of a spelling, and opens marks its keys. At nearly every place in a text, that
	// mark is all that is read.
	patterns map[uint16][]*pattern
	opens    [1 << 16]bool
	// starts marks the first bytes, for the last place in a text.
	starts [256]bool
}

// NewMasker returns nil, which masks nothing, if there is nothing to mask. A value takes the first name that it has.
func NewMasker(sets ...Set) *Masker {
	var m *Masker
	for _, set := range sets {
		for _, found := range set.List() {
			for _, letters := range encodings(strings.TrimSpace(found.Value)) {
				if m == nil {
					m = &Masker{patterns: map[uint16][]*pattern{}}
				}
				m.add(&pattern{letters: letters, reference: vars.Reference(vars.SecretPrefix + found.Name)})
			}
		}
	}
	return m
}

func (m *Masker) add(p *pattern) {
	for _, opening := range p.openings() {
		key := keyOf(opening)
		m.patterns[key] = append(m.patterns[key], p)
		m.opens[key] = true
		m.starts[opening[0]] = true
	}
}

func keyOf(text string) uint16 { return uint16(text[0])<<8 | uint16(text[1]) }

// Mask replaces each credential, and also the start of one that text.Clip cut through.
func (m *Masker) Mask(text string) string {
	var masked strings.Builder
	copied := 0
	for at, found := m.next(text, 0); at < len(text); at, found = m.next(text, at+max(1, found.length)) {
		if found.length > 0 {
			masked.WriteString(text[copied:at])
			masked.WriteString(found.reference)
			copied = at + found.length
		}
	}
	if copied == 0 {
		return text
	}
	return masked.String() + text[copied:]
}

// SafeCut returns how much of a stream's data can be masked now, without cutting through what may become a credential.
func (m *Masker) SafeCut(data []byte) int {
	text := string(data)
	at, found := m.next(text, 0)
	for at < len(text) && !found.unfinished {
		at, found = m.next(text, at+found.length)
	}
	return at
}

// next finds the first place from a given one where a credential stands or may begin, and otherwise returns the end.
func (m *Masker) next(text string, from int) (int, match) {
	if m == nil {
		return len(text), match{}
	}
	for at := from; at < len(text)-1; at++ {
		if !m.opens[keyOf(text[at:])] {
			continue
		}
		if found := m.longestAt(text[at:]); found.length > 0 || found.unfinished {
			return at, found
		}
	}
	if last := len(text) - 1; from <= last && m.starts[text[last]] {
		return last, match{unfinished: true}
	}
	return len(text), match{}
}

func (m *Masker) longestAt(text string) (longest match) {
	for _, p := range m.patterns[keyOf(text)] {
		found := p.matchStart(text)
		longest.unfinished = longest.unfinished || found.unfinished
		if found.length > longest.length {
			longest.length = found.length
			longest.reference = found.reference
		}
	}
	return longest
}
