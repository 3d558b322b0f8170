package trace

import (
	"fmt"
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

func TestASessionColumnBesideArrivalsChangesNothing(t *testing.T) {
	h := over(t, "t.csv", "Timestamp,Session ID,Request tokens,Response tokens\n1,a,5,1\n3,a,9,2\n", "")
	Equal(t, "cases", replayed(h), "0 5 1;2000000 9 2;")
}

func TestANegativeDelayIsRefused(t *testing.T) {
	h := over(t, "t.jsonl", `{"session_id": 1, "delay": -5, "input_length": 9, "output_length": 1}`, "")
	Says(t, fmt.Sprint(h.Problems()), "t.jsonl:1: the delay is negative")
}
