// Package text shapes messages for people: counts, suggestions, and foreign text made safe to show.
package text

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
	encodings "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Count gives "1 block" or "2 blocks".
func Count[N ~int | ~int64 | ~uint32 | ~uint64](n N, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "ch"):
		return fmt.Sprintf("%d %ses", n, noun)
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Suggest returns the end of a message about an unknown word: the near choice, or else the choices.
func Suggest(word string, choices []string) string {
	best, near := Nearest(word, choices)
	switch {
	case near:
		return fmt.Sprintf("; did you mean %q?", best)
	case len(choices) == 0:
		return ""
	}
	return "; expected one of " + Clip(strings.Join(choices, ", "), 400)
}

// Nearest returns the choice that word may be a misspelling of.
func Nearest(word string, choices []string) (string, bool) {
	typed := strings.ToLower(Clip(word, 100))
	best := ""
	bestDistance := max(2, len(word)/3) + 1
	for _, choice := range choices {
		distance := levenshtein.ComputeDistance(typed, strings.ToLower(choice))
		if distance < bestDistance {
			best = choice
			bestDistance = distance
		}
	}
	return best, best != ""
}

// Clip returns valid UTF-8 of about limit bytes at most.
func Clip(s string, limit int) string {
	if len(s) > limit {
		return strings.ToValidUTF8(s[:limit], "") + "…"
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

// Line spells out every character that could steer a terminal, newlines included.
func Line(s string) string { return escape(s, "") }

// Lines is Line for text whose newlines and tabs are meant.
func Lines(s string) string { return escape(strings.ReplaceAll(s, "\r\n", "\n"), "\n\t") }

func escape(s, keep string) string {
	var out strings.Builder
	for _, r := range s {
		steersTerminal := unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
		if steersTerminal && !strings.ContainsRune(keep, r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Decode reads a file as an editor saved it, following its byte-order mark if it has one.
func Decode(r io.Reader) io.Reader {
	return transform.NewReader(r, encodings.BOMOverride(transform.Nop))
}
