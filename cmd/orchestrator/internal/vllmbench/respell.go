package vllmbench

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
)

// takeLists are the flags that take every word up to the next flag.
var takeLists = []string{"goodput", "metadata", "header", "lora-modules"}

// takeObjects are the flags whose JSON may be given key by key, as in --extra-body.seed 1.
var takeObjects = []string{"extra-body", "chat-template-kwargs", "random-range-ratio"}

// Respell turns the words after bench from what vLLM's parser takes into what pflag does: a leading serve, underscores,
// shortened names, lists with spaces, and JSON by its keys. all holds every flag of the command.
func Respell(all *pflag.FlagSet, words []string) (respelled []string) {
	if len(words) > 0 && words[0] == "serve" {
		words = words[1:]
	}
	dotted := map[string]jsonobject.Object{}
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		name, value, hasValue := strings.Cut(strings.TrimPrefix(word, "--"), "=")
		name, keys, hasKeys := strings.Cut(name, ".")
		flag := find(all, name)
		if !strings.HasPrefix(word, "--") || flag == nil || hasKeys && !slices.Contains(takeObjects, flag.Name) {
			respelled = append(respelled, word)
			continue
		}
		values := []string{value}
		if !hasValue {
			count := countValues(flag, words)
			values, words = words[:count], words[count:]
		}
		if hasKeys && len(values) > 0 {
			dotted[flag.Name] = jsonobject.Merge(dotted[flag.Name], nest(keys, values[0]))
		} else {
			respelled = append(respelled, spell(flag.Name, values)...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(dotted)) {
		respelled = append(respelled, "--"+name+"="+string(jsonobject.Encode(dotted[name])))
	}
	return respelled
}

// nest makes {"a": {"b": 1}} of a.b and 1. A value that is no JSON is text, and after a+ a list with commas.
func nest(keys, value string) jsonobject.Object {
	if key, inner, isNested := strings.Cut(keys, "."); isNested {
		return jsonobject.Object{key: jsonobject.Encode(nest(inner, value))}
	}
	if key, isList := strings.CutSuffix(keys, "+"); isList {
		return jsonobject.Object{key: jsonobject.Encode(strings.Split(value, ","))}
	}
	if json.Valid([]byte(value)) {
		return jsonobject.Object{keys: json.RawMessage(value)}
	}
	return jsonobject.Object{keys: jsonobject.Encode(value)}
}

// find takes a shortened name only for one of vLLM's flags, which are the hidden ones.
func find(all *pflag.FlagSet, name string) *pflag.Flag {
	name = strings.ReplaceAll(name, "_", "-")
	if flag := all.Lookup(name); flag != nil {
		return flag
	}
	var longer []*pflag.Flag
	all.VisitAll(func(flag *pflag.Flag) {
		if strings.HasPrefix(flag.Name, name) {
			longer = append(longer, flag)
		}
	})
	if len(longer) == 1 && longer[0].Hidden {
		return longer[0]
	}
	return nil
}

func countValues(flag *pflag.Flag, words []string) int {
	switch {
	case flag.NoOptDefVal != "":
		return 0
	case slices.Contains(takeLists, flag.Name):
		if next := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "-") }); next >= 0 {
			return next
		}
		return len(words)
	}
	return min(1, len(words))
}

func spell(name string, values []string) (words []string) {
	switch {
	case len(values) == 0 && slices.Contains(takeLists, name):
		return nil
	case len(values) == 0:
		return []string{"--" + name}
	case name == "label" && !strings.Contains(values[0], "="):
		name = labelFlag
	}
	for _, value := range values {
		words = append(words, "--"+name+"="+value)
	}
	return words
}
