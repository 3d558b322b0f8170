package credential

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
)

// MinBytes is the length below which a guess is not masked: "test" or "dummy" would be found all over a log.
const MinBytes = 6

// Set holds credentials by the name that stands in their place.
type Set map[string]string

var notInName = regexp.MustCompile(`\W+`)

// Add gives each new value a name of its own, which could be that of an environment variable.
func (s Set) Add(found ...Found) {
	for _, f := range found {
		if len(f.Value) < MinBytes || slices.Contains(slices.Collect(maps.Values(s)), f.Value) {
			continue
		}
		wanted := fmt.Sprintf("%.64s", notInName.ReplaceAllString(cmp.Or(f.Name, "credential"), "_"))
		name := wanted
		for number := 2; s[name] != ""; number++ {
			name = fmt.Sprintf("%s_%d", wanted, number)
		}
		s[name] = f.Value
	}
}

// List returns the credentials in the order of their names.
func (s Set) List() (all []Found) {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		all = append(all, Found{name, s[name]})
	}
	return all
}
