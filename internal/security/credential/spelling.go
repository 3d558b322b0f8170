package credential

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"html"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// cutMark is what text.Clip ends a shortened text with.
	cutMark = "…"
	// leastCutLetters is how much of a credential must stand before a cut to be taken for it.
	leastCutLetters = 4
)

// pattern finds one credential. Encoders differ in which letters they escape, so each letter may be spelled in any way.
type pattern struct {
	letters   [][]string
	reference string
}

// match is what a text starts with.
type match struct {
	// length is 0 for no credential.
	length    int
	reference string
	// unfinished is set if more text could make a credential, or a longer one.
	unfinished bool
}

// encodings gives the letters of a value as text, and in the encodings that turn it into other letters.
func encodings(value string) (all [][][]string) {
	if value == "" {
		return nil
	}
	all = append(all, lettersOf(value, spellings))
	if len(value) < MinBytes {
		// So short a value would be found in other data by chance.
		return all
	}
	// In base64, a value's letters depend on how far into a group of three bytes it starts. Those at its ends depend on
	// its neighbours too, and are left out.
	for before := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, before), value...))
		all = append(all, wrapped(lettersOf(encoded[(8*before+5)/6:8*(before+len(value))/6], base64Spellings))...)
	}
	all = append(all, wrapped(lettersOf(fmt.Sprintf("%x", value), hexSpellings))...)
	// In UTF-16 and UTF-32, the zeros at a value's two ends say nothing, and without them ASCII has no byte order.
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		// Slices of fixed-size numbers always have an encoding.
		narrow, _ := binary.Append(nil, order, utf16.Encode([]rune(value)))
		wide, _ := binary.Append(nil, order, []rune(value))
		all = append(all, exactly(narrow), exactly(wide))
	}
	return all
}

func exactly(encoded []byte) [][]string {
	return [][]string{{strings.Trim(string(encoded), "\x00")}}
}

func lettersOf(value string, spell func(letter string) []string) (letters [][]string) {
	for value != "" {
		_, size := utf8.DecodeRuneInString(value)
		letters = append(letters, spell(value[:size]))
		value = value[size:]
	}
	return letters
}

func base64Spellings(letter string) []string {
	switch letter {
	case "+":
		return append([]string{"-"}, spellings(letter)...)
	case "/":
		return append([]string{"_"}, spellings(letter)...)
	}
	return []string{letter}
}

func hexSpellings(digit string) []string {
	return slices.Compact([]string{digit, strings.ToUpper(digit), " " + digit, " " + strings.ToUpper(digit)})
}

// wrapped lets a line end between letters, as base64 and xxd make it. If it could end after the very first, many
// a line of a log would wait for the next. So the first few stand together, and a second pattern starts after them.
func wrapped(letters [][]string) (patterns [][][]string) {
	const together = 3
	for _, start := range []int{0, together} {
		if start > 0 && len(letters)-start < 2*MinBytes {
			break
		}
		pattern := slices.Clone(letters[start:])
		pattern[0] = slices.DeleteFunc(slices.Clone(pattern[0]), func(letter string) bool { return letter[0] == ' ' })
		for i := together; i < len(pattern); i++ {
			pattern[i] = slices.Clone(pattern[i])
			for _, letter := range pattern[i] {
				pattern[i] = append(pattern[i], "\n"+letter, "\r\n"+letter, `\n`+letter)
			}
		}
		patterns = append(patterns, pattern)
	}
	return patterns
}

// spellings gives a letter as it is, in a URL, in HTML, in a quoted string, and in one that is quoted again.
func spellings(letter string) []string {
	if len(letter) == 1 {
		return byteSpellings()[letter[0]]
	}
	return spell(letter)
}

var byteSpellings = sync.OnceValue(func() (table [256][]string) {
	for b := range table {
		table[b] = spell(string([]byte{byte(b)}))
	}
	return table
})

func spell(letter string) []string {
	r, _ := utf8.DecodeRuneInString(letter)
	all := []string{letter, html.EscapeString(letter), fmt.Sprintf("&#%d;", r)}
	var escapes []string
	for _, hex := range []string{"x", "X"} {
		var inURL, inBytes, inJSON string
		for _, b := range []byte(letter) {
			inURL += fmt.Sprintf("%%%02"+hex, b)
			inBytes += fmt.Sprintf(`\x%02`+hex, b)
		}
		for _, unit := range utf16.Encode([]rune(letter)) {
			inJSON += fmt.Sprintf(`\u%04`+hex, unit)
		}
		all = append(all, inURL, fmt.Sprintf("&#x%"+hex+";", r))
		escapes = append(escapes, inBytes, inJSON)
	}
	if r == '"' {
		all = append(all, "&quot;")
	}
	switch {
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
	return slices.Clip(slices.Compact(all))
}

// openings lists the two bytes that the credential can start with.
func (p *pattern) openings() (all []string) {
	var following []string
	if len(p.letters) > 1 {
		following = p.letters[1]
	} else {
		for b := range 256 {
			following = append(following, string([]byte{byte(b)}))
		}
	}
	for _, first := range p.letters[0] {
		for _, second := range following {
			all = append(all, (first + second)[:2])
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (p *pattern) matchStart(text string) match {
	found := match{reference: p.reference}
	// One spelling may be the start of another, so the letters so far can end in several places.
	ends, next := make([]int, 1, 8), make([]int, 0, 8)
	for matched, letter := range p.letters {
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
		ends, next = slices.Compact(next), ends[:0]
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
