package dialect

import (
	"regexp"
	"slices"
	"strings"
)

// Config says where an engine gives the configuration that it resolved.
type Config struct {
	Pages []ConfigPage
	// GaugeSuffix ends the names of the gauges whose labels are settings.
	GaugeSuffix string
	// LogLines match lines of the start-up log. The group holds settings as Python prints them: a=1, b={'c': 2}.
	LogLines []*regexp.Regexp
	// Ignored names the keys, at any depth, that hold state or differ from one start to the next. An arm with a url is
	// started only once, so nothing else tells these from settings.
	Ignored []string
}

// ConfigPage is a JSON document, with the path to the settings in it.
type ConfigPage struct {
	Route string
	Root  []string
}

// Entry is one setting of a configuration. The keys of a nested one are joined with dots.
type Entry struct{ Name, Value string }

var firstModel = []string{"data", "0"}

var vllmConfig = Config{
	// The first page exists only where the user has set VLLM_SERVER_DEV_MODE.
	Pages: []ConfigPage{
		{Route: "/server_info?config_format=json", Root: []string{"vllm_config"}},
		{Route: "/v1/models", Root: firstModel},
	},
	GaugeSuffix: "_config_info",
	LogLines: []*regexp.Regexp{
		regexp.MustCompile(`Initializing a V1 LLM engine \(.*?\) with config: (.*)`),
		regexp.MustCompile(`non-default args: \{(.*)\}`),
	},
	Ignored: []string{
		"id", "created", "permission", "instance_id", "engine_id", "cache_dir", "local_cache_dir", "compilation_time",
	},
}

var sglangConfig = Config{
	Pages:   []ConfigPage{{Route: "/server_info"}},
	Ignored: []string{"internal_states", "startup_time", "launch_command", "random_seed"},
}

var llamacppConfig = Config{
	Pages:    []ConfigPage{{Route: "/props"}, {Route: "/v1/models", Root: slices.Concat(firstModel, []string{"meta"})}},
	LogLines: []*regexp.Regexp{regexp.MustCompile(`system_info: (n_threads = \d+)`)},
	Ignored:  []string{"media_marker", "is_sleeping", "build_info"},
}

// Ignores reports whether an entry is no setting. A key that starts with an underscore is private to the engine.
func (c Config) Ignores(entry Entry) bool {
	isIgnored := func(key string) bool { return slices.Contains(c.Ignored, key) || strings.HasPrefix(key, "_") }
	return slices.ContainsFunc(strings.Split(entry.Name, "."), isIgnored)
}

// LoggedConfig finds the settings that any engine states in a start-up log.
func LoggedConfig(log string) (entries []Entry) {
	for _, d := range engines {
		for _, pattern := range d.Config.LogLines {
			if groups := pattern.FindStringSubmatch(log); groups != nil {
				entries = append(entries, slices.DeleteFunc(readPython("", groups[1]), d.Config.Ignores)...)
			}
		}
	}
	return entries
}

// maxDepth bounds the work on a line of nothing but brackets.
const maxDepth = 8

var (
	pythonMember = regexp.MustCompile(`^\s*'?(\w+)'?\s*[=:]\s*(.*?)\s*$`)
	// A dict, or an object such as PoolerConfig(a=1).
	pythonNested = regexp.MustCompile(`^(?:\{('.*)\}|\w+\((\w+=.*)\))$`)
)

func readPython(prefix, members string) (entries []Entry) {
	for _, member := range splitMembers(members) {
		groups := pythonMember.FindStringSubmatch(member)
		if groups == nil {
			continue
		}
		name, value := prefix+groups[1], groups[2]
		if nested := pythonNested.FindStringSubmatch(value); nested != nil && strings.Count(name, ".") < maxDepth {
			entries = append(entries, readPython(name+".", nested[1]+nested[2])...)
		} else {
			entries = append(entries, Entry{Name: name, Value: strings.Trim(value, "'")})
		}
	}
	return entries
}

// splitMembers cuts at the commas that are in no quotes or brackets.
func splitMembers(s string) (members []string) {
	var depth, start int
	var quote rune
	for at, character := range s {
		switch {
		case character == quote:
			quote = 0
		case quote != 0:
		case character == '\'' || character == '"':
			quote = character
		case strings.ContainsRune("([{", character):
			depth++
		case strings.ContainsRune(")]}", character):
			depth--
		case character == ',' && depth == 0:
			members = append(members, s[start:at])
			start = at + 1
		}
	}
	return append(members, s[start:])
}
