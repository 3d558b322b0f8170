package canary

import (
	"fmt"
	"strings"
	"testing"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
)

var roomy = Longest{PromptTokens: 1000, OutputTokens: 100}

func TestEachBlockHasNewQuestionsThatTheSimulatorKnows(t *testing.T) {
	asked := map[string]bool{}
	for block := 1; block <= 8; block++ {
		questions := Questions(1, block, roomy)
		Equal(t, "questions", len(questions), Requests)
		Equal(t, "asked again", fmt.Sprint(Questions(1, block, roomy)), fmt.Sprint(questions))
		for _, q := range questions {
			Equal(t, q.ID+" was asked before", asked[q.ID], false)
			asked[q.ID] = true
			answer, known := Recognize(FromText(AsText(q.Prompt)))
			Equal(t, q.ID, fmt.Sprint(answer, known), fmt.Sprint(q.Answer, true))
		}
	}
}

func TestALongPromptFitsWhereThePlansLongestDoes(t *testing.T) {
	for _, c := range []struct {
		longest     Longest
		least, most int
	}{
		{Longest{64, 500}, 0, 0}, {Longest{1000, 100}, 900, 940}, {Longest{1000, 1}, 870, 910},
		{Longest{100_000, 9}, 8000, 8192},
	} {
		tokens := 0
		for _, q := range Questions(1, 1, c.longest) {
			if q.Kind == LongPrompt {
				tokens = strings.Count(q.Prompt, ". ") * sentenceTokens
			}
		}
		Equal(t, fmt.Sprint(c.longest, " gives ", tokens), c.least <= tokens && tokens <= c.most, true)
	}
}

func TestHowAReplyIsScored(t *testing.T) {
	stopped, cut := &pb.Row{Ok: true, FinishReason: "stop"}, &pb.Row{Ok: true, FinishReason: "length"}
	for _, c := range []struct {
		row                   *pb.Row
		text, reasoning, want string
	}{
		{stopped, "It is 58565.", "", "true"},
		{stopped, "It is 58,565.", "", "true"},
		{stopped, "It is 5856.", "", "false"},
		{stopped, "I cannot say.", "58565?", "false"},
		{cut, "The code of a door is", "", "false"},
		{&pb.Row{Ok: true, FinishReason: "length", FirstReasoningUs: new(int64(1))}, "", "The user", "unscored"},
		{&pb.Row{Ok: true, FinishReason: "length", ReasoningTokens: new(uint32(32))}, "", "", "unscored"},
		{&pb.Row{Cause: pb.Cause_CAUSE_REJECTED}, "", "", "unscored"},
		{&pb.Row{}, "58565", "", "false"},
	} {
		got := "unscored"
		reply := &plugins.Answer{Text: []byte(c.text), Reasoning: []byte(c.reasoning)}
		if right := (Question{Answer: "58565"}).Score(c.row, reply); right != nil {
			got = fmt.Sprint(*right)
		}
		Equal(t, c.text+c.reasoning, got, c.want)
	}
}
