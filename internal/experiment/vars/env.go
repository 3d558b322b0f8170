package vars

import (
	"maps"
	"slices"
)

// WithoutThoseOfLaunch returns an arm's env less the values that differ from one launch to another, as a build gets it.
func WithoutThoseOfLaunch(env map[string]string) map[string]string {
	env = maps.Clone(env)
	maps.DeleteFunc(env, func(_, value string) bool { return slices.ContainsFunc(Names(value), OfLaunch) })
	return env
}
