package diagnose

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/document"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The kinds are numbered as they rank: what a user sets comes before what follows from it.
const (
	argumentKind = pb.SettingKind_SETTING_KIND_ARGUMENT
	envKind      = pb.SettingKind_SETTING_KIND_ENV
	packageKind  = pb.SettingKind_SETTING_KIND_PACKAGE
	configKind   = pb.SettingKind_SETTING_KIND_CONFIG
	libraryKind  = pb.SettingKind_SETTING_KIND_LIBRARY
	driverKind   = pb.SettingKind_SETTING_KIND_DRIVER
)

// shapeSetting is the name under which a change in an arm's roles is listed.
const shapeSetting = "processes"

var (
	// leading matches the settings that say most about what ran, among those of their kind.
	leading = regexp.MustCompile(`^(processes|executable|engine|version|model|vllm|sglang|tensorrt-llm|torch|triton|` +
		`flashinfer.*|flash-attn|transformers)$`)
	// location matches the settings that say where things are found, or what they are called.
	location = regexp.MustCompile(`(?i)^(script|PATH|PYTHONPATH|LD_LIBRARY_PATH|VIRTUAL_ENV\w*|CONDA_\w+|model_id)$|` +
		`([-_](dir|root|home)|alias|served[-_]model[-_]name|log[-_]file)$`)
	// affixes are what a flag or a variable adds to the name of the setting behind it.
	affixes = regexp.MustCompile(`^_*(llama_arg_|vllm_|sglang_)?(no_)?((en|dis)able_)?(n_)?`)
)

// byLikelyCause sorts changes, and marks those that repeat another or only come with others.
func byLikelyCause(found []change) []change {
	packagesChanged := slices.ContainsFunc(found, func(c change) bool { return c.kind == packageKind })
	for i := range found {
		c := &found[i]
		inPackage := c.kind == libraryKind && strings.Contains(c.Name, "/")
		// A library that only one arm has in memory was loaded by a path of the code that only it took.
		comesWithOthers := inPackage && packagesChanged || (c.kind == libraryKind || c.isPositional()) && c.isOneSided()
		startsHelper := c.kind == argumentKind && c.IsOfExtraProcess()
		c.Indirect = location.MatchString(c.Name) || comesWithOthers || startsHelper
	}
	slices.SortFunc(found, compareChanges)
	var causes, repeats []change
	for _, c := range found {
		at := slices.IndexFunc(causes, c.repeats)
		if at < 0 {
			causes = append(causes, c)
			continue
		}
		if c.saysMoreThan(causes[at]) {
			c, causes[at] = causes[at], c
		}
		c.SameAs = causes[at].Name
		repeats = append(repeats, c)
	}
	return append(causes, repeats...)
}

func compareChanges(a, b change) int {
	return cmp.Or(
		falseFirst(a.Indirect, b.Indirect), cmp.Compare(a.kind, b.kind),
		falseFirst(!leading.MatchString(a.Name), !leading.MatchString(b.Name)),
		falseFirst(a.Value == document.Hidden, b.Value == document.Hidden),
		falseFirst(a.isOneSided(), b.isOneSided()),
		strings.Count(a.Name, ".")-strings.Count(b.Name, "."), cmp.Compare(a.Name, b.Name),
		slices.Compare(a.Processes, b.Processes), cmp.Compare(a.Baseline, b.Baseline), cmp.Compare(a.Value, b.Value))
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

func (c change) isOneSided() bool { return c.Baseline == document.Unset || c.Value == document.Unset }

func (c change) isPositional() bool { return strings.HasPrefix(c.Name, document.PositionalSetting+" ") }

// stem is the same for --no-enable-prefix-caching and cache_config.enable_prefix_caching.
func (c change) stem() string {
	name := strings.ToLower(strings.ReplaceAll(c.Name[strings.LastIndex(c.Name, ".")+1:], "-", "_"))
	return affixes.ReplaceAllString(name, "")
}

// repeats reports whether a configuration only shows an earlier change again: by its name, or by its values, as
// total_slots does those of -np.
func (c change) repeats(earlier change) bool {
	if c.kind != configKind || earlier.Indirect || !c.sharesProcesses(earlier) {
		return false
	}
	if c.stem() == earlier.stem() {
		return true
	}
	if earlier.kind == configKind {
		return false
	}
	agree := func(own, other string) bool { return own == other || other == document.Unset }
	// Two switches that went from true to false need have nothing in common.
	isTelling := !switchValue.MatchString(c.Value) && c.Baseline != c.Value
	return isTelling && agree(c.Baseline, earlier.Baseline) && agree(c.Value, earlier.Value)
}

var switchValue = regexp.MustCompile(`(?i)^(true|false|none|null)$`)

func (c change) sharesProcesses(other change) bool {
	return len(c.Processes) == 0 || len(other.Processes) == 0 || slices.Equal(c.Processes, other.Processes)
}

// saysMoreThan holds where a configuration gives the default that a flag replaced, or the name that an argument lacks.
func (c change) saysMoreThan(earlier change) bool {
	if earlier.isPositional() {
		return true
	}
	return earlier.kind != envKind && earlier.isOneSided() && !c.isOneSided() && c.stem() == earlier.stem()
}
