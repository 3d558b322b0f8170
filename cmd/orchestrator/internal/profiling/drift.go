package profiling

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/document"
)

// Drift lists how a profile's servers are unlike those that the experiment measured. Engines and scripts that did not
// come with the plan may have changed since, and their traces would then give the cause of something else.
func Drift(measured, profile *document.Document, candidate string) (drift []string) {
	for _, arm := range [][2]string{{"A", "A"}, {candidate, "B"}} {
		then, now := enginesOf(measured, arm[0]), enginesOf(profile, arm[1])
		isNew := func(engine string) bool { return !slices.Contains(then, engine) }
		if at := slices.IndexFunc(now, isNew); at >= 0 && len(then) > 0 {
			name := measured.Arms[arm[0]].Name
			drift = append(drift, fmt.Sprintf("%s ran %s, and now runs %s", name, then[0], now[at]))
		}
	}
	if !showsChanges(measured, candidate) || !showsChanges(profile, "B") {
		return drift
	}
	then, now := directChanges(measured, candidate), directChanges(profile, "B")
	for _, key := range slices.Sorted(maps.Keys(then)) {
		switch again, found := now[key]; {
		case !found:
			drift = append(drift, key+" no longer differs between the arms")
		case !isSameChange(then[key], again):
			drift = append(drift, fmt.Sprintf("%s was %s, and is now %s", key, valuesOf(then[key]), valuesOf(again)))
		}
	}
	// Each engine's profiler has settings of its own.
	if engineOf(measured, "A") != engineOf(measured, candidate) {
		return drift
	}
	for _, key := range slices.Sorted(maps.Keys(now)) {
		if _, found := then[key]; !found {
			drift = append(drift, key+" now differs between the arms")
		}
	}
	return drift
}

// enginesOf has the engine and version of each of an arm's launches that reported them.
func enginesOf(d *document.Document, arm string) (engines []string) {
	for _, launch := range d.Provenance.Incarnations {
		if launch.Arm == arm && launch.Engine != "" {
			engines = append(engines, strings.TrimSpace(launch.Engine+" "+launch.EngineVersion))
		}
	}
	return engines
}

// showsChanges holds where each arm has the two whole launches that it takes to tell a setting from noise.
func showsChanges(d *document.Document, candidate string) bool {
	return d.Diagnosis != nil && len(d.Failures) == 0 && min(len(enginesOf(d, "A")), len(enginesOf(d, candidate))) >= 2
}

// directChanges leaves out the engine's resolved configuration, which a profiler may move by the memory that it takes.
func directChanges(d *document.Document, candidate string) map[string]document.SettingChange {
	changes := map[string]document.SettingChange{}
	for _, change := range d.Diagnosis.Of(candidate).Changes {
		if !change.Indirect && change.Kind != "config" {
			changes[change.Kind+" "+change.Name] = change
		}
	}
	return changes
}

// isSameChange passes over the checksums of libraries, since a build need not give the same bytes twice.
func isSameChange(then, now document.SettingChange) bool {
	return then.Kind == "library" || isSameValue(then.Baseline, now.Baseline) && isSameValue(then.Value, now.Value)
}

// isSameValue passes over a file's folder, since a profile has its own copy of the plan's files.
func isSameValue(then, now string) bool {
	return then == now || path.IsAbs(then) && path.IsAbs(now) && path.Base(then) == path.Base(now)
}

func valuesOf(c document.SettingChange) string {
	return cmp.Or(c.Baseline, "unset") + " → " + cmp.Or(c.Value, "unset")
}
