package metric

import (
	"slices"
	"strings"
)

// FinishLength is the finish reason of an answer that max_tokens, or the context, ended.
const FinishLength = "length"

var (
	naturalEnds = []string{
		"stop", "tool_calls", "tool_call", "function_call", "tool_use", "eos", "eos_token", "end_turn", "end_of_turn",
		"stop_sequence", "complete",
	}
	lengthEnds = []string{
		FinishLength, "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded",
	}
)

// EndsNaturally holds for the finish reasons of an answer that the model itself ended.
func EndsNaturally(reason string) bool { return slices.Contains(naturalEnds, strings.ToLower(reason)) }

// UsualFinishReason turns the providers' other names for FinishLength into it.
func UsualFinishReason(reason string) string {
	if slices.Contains(lengthEnds, strings.ToLower(reason)) {
		return FinishLength
	}
	return reason
}

// Completes is false for any other end, known or not: a filter, a timeout, a preemption, a loop that was cut off.
func Completes(reason string) bool { return reason == FinishLength || EndsNaturally(reason) }
