package text

import (
	"maps"
	"slices"
)

// Assignments lists values as name=value, by name.
func Assignments(values map[string]string) (all []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		all = append(all, name+"="+values[name])
	}
	return all
}
