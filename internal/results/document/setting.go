package document

import (
	"slices"
	"strings"
)

// What a setting may have in place of a value.
const (
	// Unset stands for a setting that an arm lacks, and Empty for one whose value is the empty text.
	Unset = ""
	Empty = `""`
	// Switch is the value of a flag that takes none.
	Switch = "(set)"
	// Hidden is that of a setting which may be a credential.
	Hidden = "(hidden)"
	// Varies is that of a setting which only one arm has, with another value in each launch.
	Varies = "(varies)"
)

// The names of the arguments that are no flags.
const (
	ExecutableSetting = "executable"
	// ScriptSetting holds the scripts that were run.
	ScriptSetting = "script"
	// PositionalSetting is followed by a number.
	PositionalSetting = "argument"
)

// SettingChange is a setting that is the same in an arm's launches, and differs between the baseline and a candidate.
type SettingChange struct {
	Candidate string `json:"candidate"`
	// Kind is argument, env, package, config, library or driver.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Baseline and Value are equal where the difference is hidden, or lies in the contents of a file.
	Baseline string `json:"baseline"`
	Value    string `json:"value"`
	// Processes names the roles or the processes that have the change, where not all do.
	Processes []string `json:"processes,omitempty"`
	// SameAs names an earlier change of which this one is another view, as a configuration is of a flag.
	SameAs string `json:"same_as,omitempty"`
	// Indirect is set for what only leads to other changes or comes with them, such as a script or a search path.
	Indirect bool `json:"indirect,omitempty"`
}

// ValueSeparator stands between the values of a flag that is repeated, or of a setting that several processes have.
const ValueSeparator = ", "

// IsFlag tells a flag from a positional argument, a variable or any other setting.
func (c SettingChange) IsFlag() bool { return strings.HasPrefix(c.Name, "-") }

// IsOfExtraProcess holds where one arm has all the other's values, and more that no repeated flag can have given.
func (c SettingChange) IsOfExtraProcess() bool {
	fewer, more := strings.Split(c.Baseline, ValueSeparator), strings.Split(c.Value, ValueSeparator)
	if len(fewer) > len(more) {
		fewer, more = more, fewer
	}
	isLost := func(value string) bool { return !slices.Contains(more, value) }
	return !c.IsFlag() && len(fewer) < len(more) && !slices.ContainsFunc(fewer, isLost)
}
