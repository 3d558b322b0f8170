// Command toolloop is a workload plugin: an agent loop in which the model looks up a stock level with a tool.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/orchestrator/orchestrator/plugins"
)

const tools = `{"tools": [{"type": "function", "function": {
	"name": "stock",
	"description": "How many of a part are in stock.",
	"parameters": {"type": "object", "properties": {"part": {"type": "string"}}, "required": ["part"]}
}}]}`

type settings struct {
	MaxTurns  uint32 `json:"max_turns" doc:"Where a model that keeps calling tools is cut off."`
	MaxTokens uint32 `json:"max_tokens" doc:"Room for each answer."`
}

var workload = plugins.Definition[settings]{
	Name:     "toolloop",
	Version:  "1",
	Summary:  "Questions that take a tool call to answer.",
	Defaults: settings{MaxTurns: 4, MaxTokens: 256},
	Cases:    cases,
	Next:     next,
	Check:    check,
}.Workload()

func main() { plugins.Serve(workload) }

func stock(part string) string { return fmt.Sprint(100 + crc32.ChecksumIEEE([]byte(part))%900) }

func cases(_ context.Context, s settings, draw *plugins.Draw) error {
	random := draw.Rand()
	for i := range draw.Count {
		part := fmt.Sprintf("P-%04d", random.IntN(10_000))
		question := plugins.User("How many of part " + part + " are in stock?")
		request := &plugins.Request{Messages: []*plugins.Message{question}, BodyJson: tools, MaxTokens: s.MaxTokens}
		opening := &plugins.Case{Id: fmt.Sprint(i), Request: request, Conversation: true, State: []byte(part)}
		if err := draw.Emit(opening); err != nil {
			return err
		}
	}
	return nil
}

func isLast(s settings, e *plugins.Exchange) bool {
	return len(e.Answer.ToolCalls) == 0 || e.Turn >= s.MaxTurns
}

func next(_ context.Context, s settings, e *plugins.Exchange) (*plugins.Request, error) {
	if isLast(s, e) {
		return nil, nil
	}
	var results []*plugins.Message
	for _, call := range e.Answer.ToolCalls {
		var arguments struct{ Part string }
		result := "error: the arguments are not JSON"
		if json.Unmarshal([]byte(call.Arguments), &arguments) == nil {
			result = stock(arguments.Part)
		}
		results = append(results, &plugins.Message{Role: "tool", ToolCallId: call.Id, Content: result})
	}
	return plugins.Continue(e, results...), nil
}

func check(_ context.Context, s settings, e *plugins.Exchange) (*plugins.Grade, error) {
	if !isLast(s, e) {
		return nil, nil
	}
	wanted := stock(string(e.Case.State))
	return &plugins.Grade{
		Passed: new(strings.Contains(string(e.Answer.Text), wanted)),
		Reason: "the answer lacks " + wanted,
		// One call and one answer is the shortest way.
		Scores: map[string]float64{"directness": min(1, 2/float64(e.Turn))},
	}, nil
}
