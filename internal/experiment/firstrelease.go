package experiment

import "google.golang.org/protobuf/reflect/protoreflect"

// What every agent knows. The first release's agents list no features, so these tables never change.

// firstReleaseNumbers holds the highest number in each message and enum of an assignment.
var firstReleaseNumbers = map[protoreflect.Name]int{
	"Assignment":   6,
	"AttemptKey":   3,
	"Schedule":     16,
	"Arm":          20,
	"ResponseTime": 3,
	"Lane":         24,
	"Workload":     4,
	"Phase":        3,
	"Slo":          2,
	"Block":        5,
	"Incarnation":  3,
	"Gate":         7,
	"Placement":    3,
	"File":         5,
	"Endpoint":     2,
	"Cache":        3,
	"PhaseKind":    3,
}

// firstReleaseWorkloads holds the settings of each built-in workload.
var firstReleaseWorkloads = map[string][]string{
	"corpus":    {"categories", "max_tokens", "ignore_eos"},
	"dataset":   {"path", "columns", "max_tokens", "ignore_eos", "sample", "turns", "history"},
	"needle":    {"prompt_tokens", "max_tokens", "depths", "ignore_eos"},
	"synthetic": {"prompt_tokens", "output_tokens", "shared_prefix_tokens", "prefixes", "ignore_eos", "as_token_ids"},
	"trace":     {"path", "preset", "columns", "time_unit", "block_tokens", "speed", "window", "ignore_eos"},
}
