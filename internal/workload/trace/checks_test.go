package trace

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// mooncake writes a record for each time. Their hash ids share only the first.
func mooncake(tokens, ids int, times ...string) string {
	var content strings.Builder
	for i, at := range times {
		list := "0"
		for j := 1; j < ids; j++ {
			list += fmt.Sprint(", ", 1000*i+j)
		}
		const record = `{"timestamp": %s, "input_length": %d, "output_length": 1, "hash_ids": [%s]}` + "\n"
		fmt.Fprintf(&content, record, at, tokens, list)
	}
	return content.String()
}

func TestTheBlockSizeIsCheckedAgainstTheLengths(t *testing.T) {
	for _, c := range []struct {
		tokens, ids int
		settings    string
		shared      int
		note        string
	}{
		{1100, 3, "", 512, ""},
		{1100, 2, "", 512, ""},
		{64, 4, "", 16, "a hash id stands for 16 tokens, not the usual 512"},
		{4000, 4, "", 1024, "a hash id stands for 1024 tokens"},
		{64, 4, `, "block_tokens": 20`, 20, ""},
		{64, 2, `, "block_tokens": 8`, 8, "cover only the start of some prompts, such as line 1"},
	} {
		name := fmt.Sprintf("%d ids for %d tokens%s", c.ids, c.tokens, c.settings)
		h := over(t, "t.jsonl", mooncake(c.tokens, c.ids, "0", "1000"), c.settings)
		drawn := h.Cases(1, 2)
		first := strings.Fields(drawn[0].Request.Prompt)
		second := strings.Fields(drawn[1].Request.Prompt)
		shared := 0
		for shared < len(first) && first[shared] == second[shared] {
			shared++
		}
		Equal(t, name+": shared words", shared, c.shared)
		Equal(t, name+": has a note", len(h.Shape().Notes) > 0, c.note != "")
		Says(t, fmt.Sprint(h.Shape().Notes), c.note)
	}
}

func TestDataThatContradictsThePresetIsRefused(t *testing.T) {
	for _, c := range []struct{ content, settings, cause string }{
		{mooncake(64, 1, "0", "1.5", "3.25"), "", "spans 3.25ms with time_unit: ms, and 3.25s with time_unit: s"},
		{mooncake(64, 1, "1715364946", "1715364999"), "", "look like Unix time in s;"},
		{mooncake(64, 1, "0", "99000000000000"), "", "over a day between requests"},
		{mooncake(64, 4, "0"), `, "block_tokens": 512`, "line 1 has 4 hash ids for 64 tokens"},
		{mooncake(64, 4, "0") + mooncake(640, 4, "900"), "", "an id cannot stand for 512; set block_tokens"},
	} {
		Says(t, fmt.Sprint(over(t, "t.jsonl", c.content, c.settings).Problems()), c.cause)
	}
}

func TestTheSpanAndNotes(t *testing.T) {
	for _, c := range []struct {
		name, content, settings string
		spanUs                  int64
		note                    string
	}{
		{"t.jsonl", mooncake(64, 1, "0", "1.5", "3.25"), `, "time_unit": "s"`, 3_250_000, ""},
		{"t.jsonl", mooncake(64, 1, "0", "1500.5"), "", 1_500_500, "read as ms, though line 2 has a fraction"},
		{"t.jsonl", mooncake(64, 1, "1715364946000", "1715364948000"), `, "speed": 2`, 1_000_000, ""},
		{"t.jsonl", mooncake(64, 1, "0", "1500000"), "", 1_500_000_000, "puts 25 minutes between requests"},
		{"t.jsonl", mooncake(64, 1, "0", "1", "2"), "", 2000, "read as ms, which makes 1000 requests a second"},
		{"t.csv", burstGPTHeader + "1,5,0\n2,5,5\n", "", 1_000_000, "a length of 0 (line 2) is replayed as one token"},
		{"t.csv", "Model,Total tokens," + burstGPTHeader + "m,10,1,5,5\n", "", 0, "requests: model (line 2)"},
	} {
		shape := over(t, c.name, c.content, c.settings).Shape()
		Equal(t, c.content+" problems", fmt.Sprint(shape.Problems), "[]")
		Equal(t, c.content+" span", shape.SpanUs, c.spanUs)
		Equal(t, c.content+" has a note", len(shape.Notes) > 0, c.note != "")
		Says(t, fmt.Sprint(shape.Notes), c.note)
	}
}
