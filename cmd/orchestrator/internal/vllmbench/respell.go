package vllmbench

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// takeLists are the flags that take every word up to the next flag.
var takeLists = []string{"goodput", "metadata", "header", "lora-modules"}

// Respell turns the words after bench from what vLLM's parser takes into what pflag does: a leading serve, underscores,
// shortened names, and lists with spaces. all holds every flag of the command.
func Respell(all *pflag.FlagSet, words []string) (respelled []string) {
	if len(words) > 0 && words[0] == "serve" {
		words = words[1:]
	}
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		name, value, hasValue := strings.Cut(strings.TrimPrefix(word, "--"), "=")
		flag := find(all, name)
		if !strings.HasPrefix(word, "--") || flag == nil {
			respelled = append(respelled, word)
			continue
		}
		values := []string{value}
		if !hasValue {
			count := countValues(flag, words)
			values, words = words[:count], words[count:]
		}
		respelled = append(respelled, spell(flag.Name, values)...)
	}
	return respelled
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
