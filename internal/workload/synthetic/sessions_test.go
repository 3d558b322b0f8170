package synthetic

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/internal/workload/session/sessiontest"
	"github.com/orchestrator/orchestrator/plugins"
	"github.com/orchestrator/orchestrator/plugins/plugintest"
)

const shortSessions = `{"system_tokens": 100, "prompt_tokens": 50, "growth_tokens": 30, "output_tokens": 10, %s}`

func playSessions(t *testing.T, count int, settings string) *sessiontest.Played {
	t.Helper()
	return sessiontest.Play(t, Sessions(), fmt.Sprintf(shortSessions, settings), count)
}

func TestASessionGrowsByItsAnswersAndTools(t *testing.T) {
	for _, c := range []struct{ settings, tree, roles string }{
		{`"turns": 3`, "150>10 1s 190>10 1s 230>10", "su suau suauau"},
		{`"turns": 2, "system_tokens": 0, "think_time": 0`, "50>10 90>10", "u uau"},
		{
			`"turns": 2, "subagents": 2, "subagent_turns": 2, "think_time": "5ms"`,
			"150>10 (150>10 5ms 190>10) (150>10 5ms 190>10) 5ms 190>10", "su su suau su suau suau",
		},
		{`"turns": 1, "subagents": 1, "subagent_turns": 1`, "150>10 (150>10)", "su su"},
		// The template takes more than this growth, and the stated length says so.
		{`"turns": 2, "growth_tokens": 1, "output_tokens": 1`, "150>1 1s 156>1", "su suau"},
	} {
		played := playSessions(t, 1, c.settings)
		Equal(t, c.settings, played.Trees[0], c.tree)
		Equal(t, c.settings, played.Roles(), c.roles)
	}
}

func TestEachTurnKeepsTheMessagesOfTheLast(t *testing.T) {
	requests := playSessions(t, 1, `"turns": 4`).Requests
	for i, earlier := range requests[:3] {
		kept := requests[i+1].Messages[:len(earlier.Messages)]
		same := slices.EqualFunc(kept, earlier.Messages, func(a, b *plugins.Message) bool { return proto.Equal(a, b) })
		Equal(t, "the history is kept", same, true)
		Equal(t, "reusable tokens", requests[i+1].GetReusableTokens(), earlier.PromptTokens)
	}
}

func TestSessionsStateWhatACacheWouldFind(t *testing.T) {
	played := playSessions(t, 6, `"turns": {"min": 1, "max": 6}, "subagents": [0, 1, 3], "prompt_tokens": [40, 400]`)
	stated, found := played.Reusable()
	Near(t, "stated over found", float64(stated)/float64(found), 1, 0.005)
	first, second := played.Cases[0].Request.Messages, played.Cases[1].Request.Messages
	Equal(t, "the system prompts", first[0].Content, second[0].Content)
	Equal(t, "the questions are equal", first[1].Content[:40] == second[1].Content[:40], false)
}

func TestThinkTimeHasTheFormsOfALength(t *testing.T) {
	for spelled, want := range map[string]time.Duration{
		`"1.5s"`: 1500 * time.Millisecond, `["0s", "2s"]`: time.Second, `{"min": 0, "max": "4s"}`: 2 * time.Second,
		`{"mean": "3s", "stddev": "1s", "distribution": "lognormal"}`: 3 * time.Second,
	} {
		var parsed thinkTime
		Must(t, parsed.UnmarshalJSON([]byte(spelled)))
		random := (&plugins.Draw{Seed: 1}).Rand()
		var total time.Duration
		for range 1000 {
			total += parsed.draw(random)
		}
		Near(t, spelled, total.Seconds()/1000, want.Seconds(), 0.1)
	}
}

func TestSessionsThatCannotBePlayedAreRefused(t *testing.T) {
	for settings, want := range map[string]string{
		`{"think_time": 2}`:                         "a duration with its unit",
		`{"think_time": "-1s"}`:                     "from 0s to 1h",
		`{"think_time": ["1s", "2h"]}`:              "from 0s to 1h",
		`{"turns": 0}`:                              "from 1 to",
		`{"turns": {"min": 1, "max": 1001}}`:        "limit of 1000",
		`{"turns": {"mean": 5000, "stddev": 1}}`:    "limit of 1000",
		`{"subagents": 1001}`:                       "limit of 1000",
		`{"subagents": 100, "subagent_turns": 500}`: "limit of 20000 requests",
		`{"turns": 1000, "growth_tokens": 100000}`:  "limit of 10000000 tokens",
		`{"system_tokens": -1}`:                     "from 0 to",
	} {
		Says(t, fmt.Sprint(plugintest.New(t, Sessions(), settings).Problems()), want)
	}
}

func BenchmarkATurnOf100000Tokens(b *testing.B) {
	const settings = `{"turns": 100, "system_tokens": 10000, "growth_tokens": 780}`
	workload := Sessions()
	played := sessiontest.Play(b, workload, settings, 1)
	for name, previous := range map[string]*plugins.Request{"extended": played.Requests[98], "all new": nil} {
		b.Run(name, func(b *testing.B) {
			exchange := &plugins.Exchange{Case: played.Cases[0], Turn: 99, Request: previous}
			for b.Loop() {
				_, err := workload.Next(b.Context(), settings, exchange)
				Must(b, err)
			}
		})
	}
}
