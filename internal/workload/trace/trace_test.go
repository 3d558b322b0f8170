package trace

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins/plugintest"
)

const burstGPTHeader = "Timestamp,Request tokens,Response tokens\n"

// over serves the workload over gRPC, with a file of the given name and content, and further settings.
func over(t *testing.T, name, content, settings string) *plugintest.Harness {
	t.Helper()
	dir := t.TempDir()
	Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	return plugintest.New(t, Workload(dir), fmt.Sprintf(`{"path": %q%s}`, name, settings))
}

// replayed gives each case's arrival, words and answer length.
func replayed(h *plugintest.Harness) string {
	got := ""
	for _, c := range h.Cases(1, 10) {
		got += fmt.Sprint(c.ArrivalUs, len(strings.Fields(c.Request.Prompt)), c.Request.MaxTokens, ";")
	}
	return got
}

func TestPresetsGiveTheSameCases(t *testing.T) {
	for name, content := range map[string]string{
		"mooncake.jsonl": `{"timestamp": 1000, "input_length": 20, "output_length": 3, "hash_ids": [1]}
			{"timestamp": 3500, "input_length": 30, "output_length": 4, "hash_ids": [2]}
			{"timestamp": 99000, "input_length": 30, "output_length": 4, "hash_ids": [3]}`,
		"burstgpt.csv": "Timestamp,Model,Request tokens,Response tokens\n7.5,m,30,4\n5,m,20,3\n99,m,30,4\n",
		"azure.csv": "TIMESTAMP,ContextTokens,GeneratedTokens\r\n2023-11-16 18:15:46.6805900,20,3\r\n" +
			"2023-11-16T19:15:49.18059+01:00,30,4\r\n2023/11/16 19:00:00.0000000,30,4\r\n",
	} {
		got := replayed(over(t, name, content, `, "speed": 2, "window": {"to": "1m"}`))
		Equal(t, name, got, "0 20 3;1250000 30 4;")
	}
}

func TestAWindowStartsTheClock(t *testing.T) {
	for _, rows := range []string{"10,5,5\n13,6,6\n14,7,7\n", "13,6,6\n15,7,7\n10,5,5\n", "11,7,7\n10,5,5\n13,6,6\n"} {
		h := over(t, "t.csv", burstGPTHeader+rows, `, "window": {"from": "2s", "to": "4s"}`)
		Equal(t, rows, replayed(h), "1000000 6 6;")
	}
}

func TestEqualHashIDsGiveEqualPrefixes(t *testing.T) {
	const content = `{"timestamp": 0, "input_length": 40, "output_length": 1, "hash_ids": [1, -2]}
		{"timestamp": 1000, "input_length": 40, "output_length": 1, "hash_ids": [1.0, "a3"]}`
	drawn := over(t, "t.jsonl", content, `, "block_tokens": 20`).Cases(1, 2)
	first := strings.Fields(drawn[0].Request.Prompt)
	second := strings.Fields(drawn[1].Request.Prompt)
	Equal(t, "the first block", fmt.Sprint(first[:20]), fmt.Sprint(second[:20]))
	Equal(t, "the second block is shared", fmt.Sprint(first[20:]) == fmt.Sprint(second[20:]), false)
}

func TestProblems(t *testing.T) {
	for _, c := range []struct{ content, settings, cause string }{
		{burstGPTHeader + "1,5,5\nnoon,5,5\n", "", "t.csv:3: cannot read the time"},
		{burstGPTHeader + "01/02/2024 10:00:00,5,5\n", "", "t.csv:2: cannot read the time"},
		{burstGPTHeader + "1,5,\n", "", "t.csv:2: the record has no Response tokens"},
		{"when,in,out\n1,2,3\n", "", "t.csv:1: found no header"},
		{"timestamp,prompt_tokens,output_tokens\n1,2,3\n", "", "say in time_unit what it counts"},
		{burstGPTHeader + "1,5,5\n3,5,5\n", `, "window": {"from": "1m"}`, "the trace spans 2s"},
		{"", `, "window": {"from": 5}`, "a duration with its unit"},
		{"", `, "window": {"from": "2s", "to": "1s"}`, "must end after it starts"},
		{"", `, "preset": "mine"`, "preset is mooncake"},
		{"", `, "speed": 0`, "speed must be"},
	} {
		Says(t, fmt.Sprint(over(t, "t.csv", c.content, c.settings).Problems()), c.cause)
	}
}

func TestARecordsHeadersAreSent(t *testing.T) {
	for name, content := range map[string]string{
		"a.jsonl": `{"timestamp": 0, "input_length": 9, "output_length": 3, "headers": {"X-Tenant": 7, "Host": "h"}}
			{"timestamp": 900, "input_length": 9, "output_length": 3}`,
		"a.csv": "timestamp,input_length,output_length,Headers\n" + `0,9,3,"{""X-Tenant"": ""7""}"` + "\n900,9,3,\n",
	} {
		drawn := over(t, name, content, "").Cases(1, 2)
		Equal(t, name, fmt.Sprint(drawn[0].Request.Headers, drawn[1].Request.Headers), "map[X-Tenant:7] map[]")
	}
}

func TestATraceTooLongForAPhaseNeedsAWindow(t *testing.T) {
	Slow(t)
	content := "timestamp,input_length,output_length\n0,1,1\n" + strings.Repeat("2000,1,1\n", 1_000_001) + "not read,,"
	for _, settings := range []string{"", `, "window": {"from": "1s"}`} {
		Says(t, fmt.Sprint(over(t, "t.csv", content, settings).Problems()), "the limit of 1000000", "a shorter window")
	}
}
