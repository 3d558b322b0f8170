package launch

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// cutMark is what text.Clip ends a shortened text with.
	cutMark = "…"
	// leastCutLetters is how much of a secret must stand before a cut to be taken for it.
	leastCutLetters = 4
)

// pattern finds one secret. Encoders differ in which letters they escape, so each letter may be spelled in any way.
type pattern struct {
	letters   [][]string
	reference string
}

// match is what a text starts with.
type match struct {
	// length is 0 for no secret.
	length    int
	reference string
	// unfinished is set if more text could make a secret, or a longer one.
	unfinished bool
}

func newPattern(value, reference string) pattern {
	p := pattern{reference: reference}
	for value != "" {
		_, size := utf8.DecodeRuneInString(value)
		p.letters = append(p.letters, spellings(value[:size]))
		value = value[size:]
	}
	return p
}

// spellings gives a letter as it is, in a URL, in a quoted string, and in one that is quoted again.
func spellings(letter string) []string {
	all := []string{letter}
	var escapes []string
	for _, hex := range []string{"x", "X"} {
		var inURL, inJSON string
		for _, b := range []byte(letter) {
			inURL += fmt.Sprintf("%%%02"+hex, b)
		}
		for _, unit := range utf16.Encode([]rune(letter)) {
			inJSON += fmt.Sprintf(`\u%04`+hex, unit)
		}
		all = append(all, inURL)
		escapes = append(escapes, inJSON)
	}
	switch r, _ := utf8.DecodeRuneInString(letter); {
	case r == ' ':
		all = append(all, "+")
	case strings.ContainsRune(`/"'\`, r):
		escapes = append(escapes, `\`+letter)
	case unicode.IsControl(r):
		escapes = append(escapes, strings.Trim(strconv.QuoteRune(r), "'"))
	}
	for _, escape := range escapes {
		twice := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(escape)
		all = append(all, escape, twice, strings.ReplaceAll(twice, "/", `\/`))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (p pattern) matchStart(text string) match {
	found := match{reference: p.reference}
	// One spelling may be the start of another, so the letters so far can end in several places.
	ends := []int{0}
	for matched, letter := range p.letters {
		var next []int
		for _, end := range ends {
			for _, spelling := range letter {
				shared := sharedLength(text[end:], spelling)
				rest := text[end+shared:]
				switch {
				case shared == len(spelling):
					next = append(next, end+shared)
				case rest == "":
					found.unfinished = true
				case matched >= leastCutLetters && strings.HasPrefix(rest, cutMark):
					found.length = max(found.length, end+shared)
				}
			}
		}
		if len(next) == 0 {
			return found
		}
		slices.Sort(next)
		ends = slices.Compact(next)
	}
	found.length = max(found.length, slices.Max(ends))
	return found
}

func sharedLength(a, b string) int {
	length := 0
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}
