package trace

import (
	"cmp"
	"encoding/json"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
)

type function struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters,omitempty"`
}

type tool struct {
	Type     string    `json:"type"`
	Function *function `json:"function"`
}

// tools takes definitions as the conventions, OpenAI or Anthropic write them, and gives OpenAI's, or nil.
func (a attributes) tools(leaveOut func(string)) json.RawMessage {
	var listed []struct {
		function
		Type        string          `json:"type"`
		Nested      *function       `json:"function"`
		InputSchema json.RawMessage `json:"input_schema"`
	}
	if json.Unmarshal([]byte(cmp.Or(a.text("gen_ai.tool.definitions"), "[]")), &listed) != nil {
		leaveOut("gen_ai.tool.definitions that are cut or malformed")
		return nil
	}
	var tools []tool
	for _, t := range listed {
		if t.InputSchema != nil {
			t.Parameters = t.InputSchema
		}
		defined := cmp.Or(t.Nested, &t.function)
		// A provider's built-in tool may have a name, but only the provider has its parameters.
		isFunction := t.Type == "" || t.Type == "function" || defined.Parameters != nil
		if !isFunction || defined.Name == "" {
			leaveOut("a built-in or unnamed tool of type " + cmp.Or(t.Type, "function"))
			continue
		}
		tools = append(tools, tool{Type: "function", Function: defined})
	}
	if len(tools) == 0 {
		return nil
	}
	return jsonobject.Encode(tools)
}
