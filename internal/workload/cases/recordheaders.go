package cases

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/orchestrator/orchestrator/internal/serving/header"
)

// RecordHeaders reads the headers of a dataset's or a trace's record. It names those that it leaves out.
func RecordHeaders(given map[string]json.RawMessage) (headers map[string]string, leftOut []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		value, isScalar := scalarText(given[name])
		if !isScalar || header.IsAgents(name) {
			leftOut = append(leftOut, "the header "+name)
			continue
		}
		if err := header.Check(name, value); err != nil {
			return nil, nil, err
		}
		if headers == nil {
			headers = map[string]string{}
		}
		headers[name] = value
	}
	return headers, leftOut, nil
}

func scalarText(value json.RawMessage) (string, bool) {
	if slices.Contains([]byte("[{n"), value[0]) {
		return "", false
	}
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value), true
	}
	return text, true
}
