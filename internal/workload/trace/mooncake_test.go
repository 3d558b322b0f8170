package trace

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestMooncakeSessionsArriveAndThenWait(t *testing.T) {
	for name, content := range map[string]string{
		"t.jsonl": `{"session_id": "a", "timestamp": 1000, "input_length": 600, "output_length": 9, "hash_ids": [1, 2]}
			{"timestamp": 3000, "input_length": 700, "output_length": 9, "hash_ids": [1, 3]}
			{"session_id": "a", "delay": 250, "input_length": 900, "output_length": 9, "hash_ids": [1, 4]}
			{"session_id": "a", "delay_ms": 50, "input_length": 1100, "output_length": 9, "hash_ids": [1, 5, 6]}`,
		"t.csv": "session_id,timestamp,delay,input_length,output_length,hash_ids\n" +
			"a,1000,,600,9,\"[1,2]\"\n,3000,,700,9,\"[1,3]\"\na,,250,900,9,\"[1,4]\"\na,,50,1100,9,\"[1,5,6]\"\n",
	} {
		p := played(t, name, content, "")
		Equal(t, name, fmt.Sprint(p.Trees, p.Cases[1].ArrivalUs), "[600>9 250ms 900>9 50ms 1100>9 700>9] 2000000")
		stated, found := p.Reusable()
		Equal(t, "reusable tokens", stated, 600+900+512)
		Near(t, "those in the text", float64(found), float64(stated), 3)
		Equal(t, "timed", over(t, name, content, "").Shape().Timed, true)
		Equal(t, "timed, if not wanted", over(t, name, content, `, "timed": false`).Shape().Timed, false)
	}
}

func TestALaterTurnCountsItsHistoryOrOnlyWhatItAdds(t *testing.T) {
	const layout = `{"session_id": 1, "input_length": 100, "output_length": 10}
		{"session_id": 1, "input_length": %d, "output_length": 10}`
	for _, c := range []struct {
		length         int
		settings, tree string
		notes          int
	}{
		{150, "", "100>10 150>10", 0},
		{40, "", "100>10 150>10", 1},
		{150, `, "turn_lengths": "added"`, "100>10 260>10", 0},
		{40, `, "turn_lengths": "whole"`, "100>10 40>10", 0},
	} {
		content := fmt.Sprintf(layout, c.length)
		Equal(t, content+c.settings, played(t, "t.jsonl", content, c.settings).Trees[0], c.tree)
		Equal(t, "notes", len(over(t, "t.jsonl", content, c.settings).Shape().Notes), c.notes)
	}
}

func TestTurnLengthsAreGuessedOnlyWhereClear(t *testing.T) {
	for name, c := range map[string]struct {
		lengths []int
		firstID []uint64
		want    string
	}{
		"answers longer than the growth": {[]int{4000, 4400, 4800, 5200}, nil, wholeLengths},
		"a compaction":                   {[]int{2000, 3000, 4000, 1000, 2000}, nil, wholeLengths},
		"equal lengths":                  {[]int{4000, 600, 600, 600}, nil, addedLengths},
		"up and down":                    {[]int{900, 600, 800, 700, 900}, nil, ""},
		"up and down with one start":     {[]int{900, 600, 800}, []uint64{1, 1, 1}, wholeLengths},
		"up and down with new starts":    {[]int{900, 600, 800}, []uint64{1, 2, 3}, addedLengths},
		"growing with new starts":        {[]int{600, 700, 800}, []uint64{1, 2, 3}, ""},
	} {
		var rows []mooncakeRow
		for i, length := range c.lengths {
			lengths := arrival{promptTokens: length, outputTokens: 1000}
			rows = append(rows, mooncakeRow{arrival: lengths, previous: i - 1})
			if c.firstID != nil {
				rows[i].hashIDs = c.firstID[i : i+1]
			}
		}
		got, doubt := guessLengths(rows, 512)
		Equal(t, name, got, c.want)
		Equal(t, name+": refused", doubt.refuses, c.want == "")
	}
}

func TestWhatMooncakeSessionsCannotReplayIsSaid(t *testing.T) {
	const table = "session_id,input_length,output_length\na,100,10\na,200,10\n"
	const hashed = `{"session_id": 1, "input_length": 512, "output_length": 1, "hash_ids": [1]}` + "\n"
	for _, c := range []struct {
		name, content, settings, want string
		refused                       bool
	}{
		{"t.csv", table + "Total,300,20\n", "", "t.csv:4, is the sum of the rows above", true},
		{"t.csv", table + ",300,20\n", "", "is the sum of the rows above", true},
		{"t.csv", table + "a,300,20\n", "", "", false},
		{"t.csv", table + "b,300,10\n", "", "", false},
		{"t.csv", table + "b,0,10\n", "", "a length of 0", false},
		{"t.csv", table + "a,150,10\n", "", "set turn_lengths to whole or added", true},
		{"t.jsonl", hashed + hashed, `, "turn_lengths": "added"`, "the hash ids of a later turn", false},
		{"t.jsonl", strings.Replace(hashed, "512", "null", 1), "", "input_length is null", true},
		{"t.jsonl", `{"session_id": 1, "output_length": 1}`, "", "has no input_length", true},
	} {
		shape := over(t, c.name, c.content, c.settings).Shape()
		Equal(t, c.content+" is refused", len(shape.Problems) > 0, c.refused)
		Says(t, fmt.Sprint(shape.Problems, shape.Notes), c.want)
	}
}

func TestASessionColumnBesideArrivalsChangesNothing(t *testing.T) {
	h := over(t, "t.csv", "Timestamp,Session ID,Request tokens,Response tokens\n1,a,5,1\n3,a,9,2\n", "")
	Equal(t, "cases", replayed(h), "0 5 1;2000000 9 2;")
}

func TestANegativeDelayIsRefused(t *testing.T) {
	h := over(t, "t.jsonl", `{"session_id": 1, "delay": -5, "input_length": 9, "output_length": 1}`, "")
	Says(t, fmt.Sprint(h.Problems()), "t.jsonl:1: the delay is negative")
}
