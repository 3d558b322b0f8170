package credential

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"html"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const madeUp = "hf_MadeUp<For>The?Tests~é0123456789"

var ofMadeUp = NewMasker(Set{"K": madeUp})

func encoded(t *testing.T, text string) map[string]string {
	must := func(s string, err error) string {
		Must(t, err)
		return s
	}
	standard := base64.StdEncoding.EncodeToString([]byte(text))
	return map[string]string{
		"plain":          text,
		"HTML":           html.EscapeString(text),
		"Python's bytes": strings.ReplaceAll(text, "é", `\xc3\xa9`),
		"base64":         standard,
		"base64 in URLs": base64.RawURLEncoding.EncodeToString([]byte(text)),
		"wrapped base64": regexp.MustCompile(".{20}").ReplaceAllString(standard, "$0\n"),
		"hex":            hex.EncodeToString([]byte(text)),
		"spaced hex":     fmt.Sprintf("% X", text),
		"UTF-16LE":       must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)),
		"UTF-16BE":       must(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder().String(text)),
		"UTF-32":         must(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM).NewEncoder().String(text)),
	}
}

func TestACredentialIsMaskedInEveryEncodingAtEveryOffset(t *testing.T) {
	for offset := range 16 {
		before := strings.Repeat(".", offset)
		for name, text := range encoded(t, before+madeUp+" and so on") {
			masked := ofMadeUp.Mask(text)
			Equal(t, fmt.Sprint(name, " at ", offset), strings.Count(masked, "${secret:K}"), 1)

			var streamed, waiting string
			for i := range len(text) {
				waiting += text[i : i+1]
				cut := ofMadeUp.SafeCut([]byte(waiting))
				streamed, waiting = streamed+ofMadeUp.Mask(waiting[:cut]), waiting[cut:]
			}
			Equal(t, name+", byte by byte", streamed+ofMadeUp.Mask(waiting), masked)
		}
		for name, text := range encoded(t, before+"hf_MadeUp, and no more of it") {
			Equal(t, name, ofMadeUp.Mask(text), text)
		}
	}
}

func TestAWholeLineDoesNotWaitForTheNext(t *testing.T) {
	for _, line := range []string{"loaded 36\n", "llama\n", "batch\n"} {
		Equal(t, line, ofMadeUp.SafeCut([]byte(line)), len(line))
	}
}

func TestAScheduleIsMaskedWithoutBreakingIt(t *testing.T) {
	schedule := &pb.Schedule{
		Credentials: Set{"K": "123456"},
		Files:       []*pb.File{{Sha256: "ab123456"}},
		Arms: []*pb.Arm{{
			Command: []string{"--key", "123456"}, Env: map[string]string{"K": "123456"}, Dir: "/123456",
			RequestJson: `{"123456":123456,"key":"123456"}`,
		}},
	}
	masked := MaskedSchedule(schedule)
	arm := masked.Arms[0]
	Equal(t, "texts", fmt.Sprint(arm.Command, arm.Env, arm.Dir), "[--key ${secret:K}] map[K:${secret:K}]/${secret:K}")
	Equal(t, "JSON", arm.RequestJson, `{"123456":123456,"key":"${secret:K}"}`)
	Equal(t, "a hash", masked.Files[0].Sha256, "ab123456")
	Equal(t, "credentials", len(masked.Credentials), 0)
	Equal(t, "the original", schedule.Arms[0].Dir, "/123456")
}
