package text

import (
	"io"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestMessages(t *testing.T) {
	choices := []string{"requests", "rate"}
	for _, c := range []struct{ what, got, want string }{
		{"one", Count(1, "launch"), "1 launch"},
		{"none", Count(0, "block"), "0 blocks"},
		{"a plural in es", Count(2, "launch"), "2 launches"},
		{"a near word", Suggest("Reqests", choices), `; did you mean "requests"?`},
		{"a far word", Suggest("duration", choices), "; expected one of requests, rate"},
		{"no choices", Suggest("rate", nil), ""},
		{"short text", Clip("café", 5), "café"},
		{"a cut through a character", Clip("café", 4), "caf…"},
		{"invalid UTF-8", Clip("caf\xe9", 9), "caf\uFFFD"},
		{"a line", Line("a\x1b[2J\n\u202eé"), `a\x1b[2J\n\u202eé`},
		{"lines", Lines("a\r\n\tb\rc"), "a\n\tb\\rc"},
	} {
		Equal(t, c.what, c.got, c.want)
	}
}

func TestDecodeFollowsTheByteOrderMark(t *testing.T) {
	for encoding, saved := range map[string]string{
		"UTF-8": "é", "UTF-8 with a mark": "\uFEFFé", "UTF-16LE": "\xff\xfe\xe9\x00", "UTF-16BE": "\xfe\xff\x00\xe9",
	} {
		decoded, err := io.ReadAll(Decode(strings.NewReader(saved)))
		Must(t, err)
		Equal(t, encoding, string(decoded), "é")
	}
}
