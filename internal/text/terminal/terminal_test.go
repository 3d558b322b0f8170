package terminal

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func shown(output string) string { return strings.ReplaceAll(Plain([]byte(output)), "\n", "|") }

func TestWhatIsShown(t *testing.T) {
	for name, c := range map[string]struct{ output, want string }{
		"nothing":                 {"", ""},
		"lines":                   {"a\r\n\nb", "a||b"},
		"a progress bar":          {"\r 10%|█  |\r100%|███|\ndone\n", "100%|███||done"},
		"a shorter line over it":  {"12345\rab", "ab345"},
		"erased first":            {"12345\r\x1b[Kab\n678\x1b[2K\x1b[1Gc", "ab|c"},
		"erased up to the cursor": {"12345\x1b[3G\x1b[1K", "   45"},
		"nested bars":             {"outer 1\n\rinner 1\x1b[A\router 2\n\rinner 2\n", "outer 2|inner 2"},
		"a block that is redrawn": {"kept\na\nb\n\x1b[2F\x1b[Jc\n", "kept|c"},
		"backspaces and tabs":     {"ab\b\bc\td", "cb      d"},
		"clearing the screen":     {"kept\n\x1b[2J\x1b[H\x1b[?25lnext", "kept|next"},
		"a title and a link":      {"\x1b]0;title\a\x1b]8;;https://x\x1b\\text\x1b]8;;\x1b\\", "text"},
		"a sequence left open":    {"a\x1b]0;title\nb", "a|b"},
		"bytes that are no text":  {"a\x9d\xffb\x00", "a\uFFFDb"},
		"a far move":              {"\x1b[999999999Cx", strings.Repeat(" ", width) + "x"},
	} {
		Equal(t, name, shown(c.output), c.want)
	}
}

func TestWhatScrolledAwayIsNeverRewritten(t *testing.T) {
	output := "first\n" + strings.Repeat("\n", height) + "\x1b[999A\x1b[Jlast"
	Equal(t, "shown", shown(output), "first||last")
}

func TestStyles(t *testing.T) {
	lines, _ := Show([]byte("\x1b[1;31ma\n\x1b[22;42mb\x1b[0mc\x1b[38;2;255;0;0md"), 10)
	Equal(t, "a style outlasts its line", lines[1].Spans[0].Style, Style{Ink: 2, Background: 3})
	Equal(t, "bold red", lines[0].Spans[0].Style, Style{Ink: 2, Bold: true})
	Equal(t, "after a reset", lines[1].Spans[1].Style, Style{})
	Equal(t, "the nearest colour", lines[1].Spans[2].Style, Style{Ink: 10})
}

func TestOnlyTheLastLinesAreKeptUnderTheirOffsets(t *testing.T) {
	lines, more := Show([]byte("a\nbb\nc\n"), 2)
	Equal(t, "offsets", fmt.Sprint(lines[0].Offset, lines[1].Offset, len(lines)), "2 5 2")
	Equal(t, "more", more, true)
	_, more = Show([]byte("a\nb\n"), 2)
	Equal(t, "more, where all fit", more, false)
}
