package trace

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/internal/workload/session/sessiontest"
)

// played plays every session of a file.
func played(t *testing.T, name, content, settings string) *sessiontest.Played {
	t.Helper()
	dir := t.TempDir()
	Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	return sessiontest.Play(t, Workload(dir), fmt.Sprintf(`{"path": %q%s}`, name, settings), 100)
}

// request takes 2 s, and has an answer of 5 tokens.
func request(at float64, tokens int, ids string) string {
	return fmt.Sprintf(`{"t": %g, "type": "n", "in": %d, "out": 5, "api_time": 2, "hash_ids": [%s]}`, at, tokens, ids)
}

func subagent(at float64, requests ...string) string {
	return fmt.Sprintf(`{"t": %g, "type": "subagent", "requests": [%s]}`, at, strings.Join(requests, ","))
}

func weka(requests ...string) string {
	return `{"id": "s", "block_size": 50, "system_tokens": 40, "requests": [` + strings.Join(requests, ",") + "]}\n"
}

func TestWekaTreesKeepTheirShape(t *testing.T) {
	first := request(0, 120, "1,2")
	last := request(30, 170, "1,2,3")
	for name, c := range map[string]struct{ trace, tree string }{
		"think time is from end to start": {weka(first, last), "120>5 28s 170>5"},
		"think_time stands in for api_time": {
			weka(`{"t": 0, "in": 120, "out": 0}`, `{"t": 9, "in": 170, "out": 5, "think_time": 4}`), "120>1 4s 170>5",
		},
		"relative inner times": {
			weka(first, subagent(10, request(0, 60, "7"), request(5, 110, "7,8")), last),
			"120>5 (8s 60>5 3s 110>5) 13s 170>5",
		},
		"absolute inner times": {
			weka(first, subagent(10, request(10, 60, "7"), request(15, 110, "7,8")), last),
			"120>5 (8s 60>5 3s 110>5) 13s 170>5",
		},
		"a sub-agent is awaited":     {weka(first, subagent(29, request(0, 60, "7")), last), "120>5 (27s 60>5) 170>5"},
		"no turn follows":            {weka(first, subagent(3, request(0, 60, "7"))), "120>5 &(1s 60>5)"},
		"no turn precedes":           {weka(subagent(0, request(0, 60, "7")), request(9, 120, "1,2")), "120>5 &(60>5)"},
		"a sub-agent with no record": {weka(first, subagent(3), last), "120>5 28s 170>5"},
		"a sub-agent's sub-agent": {
			weka(first, subagent(10, request(0, 60, "7"), subagent(4, request(0, 70, "9")),
				request(8, 110, "7,8")), last),
			"120>5 (8s 60>5 (2s 70>5) 2s 110>5) 10s 170>5",
		},
		"flat parallel agents": {
			weka(first, request(4, 110, "1,7"), request(4.5, 115, "1,8"), request(7, 160, "1,7,9"), last),
			"120>5 (2s 110>5 1s 160>5) (2.5s 115>5) 21s 170>5",
		},
		"a flat agent beside a turn": {
			weka(first, last, request(30.5, 60, "7"), request(40, 220, "1,2,3,4")),
			"120>5 &(28.5s 60>5) 28s 170>5 8s 220>5",
		},
		"compaction": {
			weka(first, last, request(40, 105, "1,7"), request(50, 160, "1,7,8")), "120>5 28s 170>5 8s 105>5 8s 160>5",
		},
		"a long pause": {weka(first, request(5000, 170, "1,2,3")), "120>5 1m0s 170>5"},
	} {
		Equal(t, name, played(t, "t.json", c.trace, "").Trees[0], c.tree)
	}
}

func TestHashIDsBecomeAChatWithTheSamePrefixes(t *testing.T) {
	p := played(t, "t.json", weka(
		request(0, 120, "1,2"), request(5, 230, "1,2,3,4"),
		// The last block is rewritten, the request is sent again, and the history is compacted.
		request(10, 310, "1,2,3,5,6,7"), request(15, 310, "1,2,3,5,6,7"), request(20, 110, "1,8"),
	), "")
	Equal(t, "roles", p.Roles(), "su suau suauau suauau su")
	var reusable []uint32
	for _, r := range p.Requests {
		reusable = append(reusable, r.GetReusableTokens())
	}
	Equal(t, "reusable tokens", fmt.Sprint(reusable), "[0 120 150 300 50]")
	stated, found := p.Reusable()
	Near(t, "stated over found", float64(stated)/float64(found), 1, 0.02)
}

func TestOnlyGlobalHashIDsAreSharedBetweenSessions(t *testing.T) {
	// Only the template is left to share with local ids.
	for scope, want := range map[string]int{"local": 4, "global": 100} {
		one := strings.Replace(weka(request(0, 120, "1,2")), "{", `{"hash_id_scope": "`+scope+`", `, 1)
		p := played(t, "t.jsonl", one+one, "")
		stated, found := p.Reusable()
		Equal(t, scope, stated, want)
		Near(t, scope+", in the text", float64(found), float64(want), 3)
		Equal(t, "the ids are equal", p.Cases[0].Id == p.Cases[1].Id, false)
	}
}

func TestAPrefixIsReusableOnlyOnceTheDrawHasSentIt(t *testing.T) {
	const content = `{"session_id": "a", "timestamp": 0, "input_length": 100, "output_length": 1, "hash_ids": [1, 2]}
		{"session_id": "a", "delay": 1, "input_length": 150, "output_length": 1, "hash_ids": [1, 2, 3]}
		{"session_id": "b", "timestamp": 5000, "input_length": 100, "output_length": 1, "hash_ids": [1, 4]}`
	for window, want := range map[string]uint32{"0s": 50, "1s": 0} {
		p := played(t, "t.jsonl", content, `, "block_tokens": 50, "window": {"from": "`+window+`"}`)
		Equal(t, "from "+window, p.Requests[len(p.Requests)-1].GetReusableTokens(), want)
	}
}

func TestSettingsShortenSessions(t *testing.T) {
	trace := weka(request(0, 200, "1,2,3,4"), subagent(4, request(0, 900, "")), request(106, 300, "1,2,3,4,5,6"),
		request(110, 400, "1,2,3,4,5,6,7,8"))
	for settings, want := range map[string]string{
		`"speed": 2`:                "200>5 (1s 900>5) 50s 300>5 1s 400>5",
		`"max_think_time": "0s"`:    "200>5 (900>5) 300>5 400>5",
		`"max_think_time": "5m"`:    "200>5 (2s 900>5) 1m40s 300>5 2s 400>5",
		`"scale": 0.5`:              "100>3 (2s 450>3) 1m0s 150>3 2s 200>3",
		`"max_turns": 1`:            "200>5",
		`"max_context_tokens": 404`: "200>5 1m0s 300>5",
	} {
		Equal(t, settings, played(t, "t.json", trace, ", "+settings).Trees[0], want)
	}
	notes := over(t, "t.json", trace, `, "max_context_tokens": 404`).Shape().Notes
	Says(t, fmt.Sprint(notes), "skips 2 requests", "cut to a minute before 1 request")
}

func TestAFolderOrAGlobIsRead(t *testing.T) {
	dir := t.TempDir()
	Must(t, os.MkdirAll(filepath.Join(dir, "traces", "old"), 0o700))
	for name, content := range map[string]string{
		"a1.json": weka(request(0, 60, "1")), "a2.JSONL": weka(request(0, 70, "1")),
		"b.json":    weka(request(0, 80, "1")),
		"README.md": "Traces", "._a1.json": "\x00", "old/a3.json": weka(request(0, 90, "1")),
	} {
		Must(t, os.WriteFile(filepath.Join(dir, "traces", name), []byte(content), 0o600))
	}
	for path, want := range map[string]string{"traces": "[60>5 70>5 80>5]", "traces/a*": "[60>5 70>5]"} {
		trees := sessiontest.Play(t, Workload(dir), fmt.Sprintf(`{"path": %q}`, path), 10).Trees
		Equal(t, path, fmt.Sprint(slices.Sorted(slices.Values(trees))), want)
	}
}

func TestBadTreesAreRefusedWithTheirPlace(t *testing.T) {
	good := request(0, 120, "1,2")
	deep := good
	for range 9 {
		deep = good + "," + subagent(0, deep)
	}
	tiny := `{"t":0,"in":1,"out":1}`
	for _, c := range []struct{ trace, settings, want string }{
		{weka(good)[:70], "", "t.json:1: the record that starts here is not valid JSON"},
		{weka(good, `{"t": 1, "in": 5}`), "", "t.json:1: requests[1]: a request needs its lengths"},
		{weka(good, `{"in": 5, "out": 1}`), "", "it has no t, only in, out"},
		{weka(`{"t": "soon", "in": 5, "out": 1}`), "", `t is \"soon\"`},
		{weka(`{"t": 1e300, "in": 5, "out": 1}`), "", "expected a time"},
		{weka(good, subagent(1, request(0, -5, ""))), "", "requests[1]: requests[0]: in is"},
		{weka(request(0, 60, "1,2,3")), "", "3 hash ids for 60 tokens"},
		{weka(subagent(0, good)), "", "no request of its own"},
		{weka(), "", "no request to a model"},
		{weka(deep), "", "limit of 8 levels"},
		{weka(slices.Repeat([]string{tiny}, 20_001)...), "", "limit of 20000 requests"},
		{weka(slices.Repeat([]string{good}, 1002)...), "", "1001 agents after one turn"},
		{weka(good), `, "timed": true`, "a time at which they start"},
		{weka(good), `, "max_context_tokens": 100`, "shorten them with scale"},
		{weka(good), `, "max_think_time": "2h"`, "limit of 1h"},
		{`{"timestamp": 0, "input_length": 5, "output_length": 1}`, `, "scale": 0.5`, "has no sessions"},
	} {
		Says(t, fmt.Sprint(over(t, "t.json", c.trace, c.settings).Problems()), c.want)
	}
}
