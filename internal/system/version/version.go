// Package version says which build this is.
package version

import (
	"cmp"
	"runtime/debug"
	"strings"
)

// Protocol is the version of what agents and commands say to a controller. A program ignores the fields that it does
// not know, so a release that adds any raises this. A controller takes only agents of its own version, and a command
// refuses a controller of an earlier one.
const Protocol = 2

// release is set by the linker in release archives.
var release string

// archivedCommit is filled in by git archive, whose copy of the source has no history for Go to read.
const archivedCommit = "$Format:%H$"

// commitDigits is how much of a commit Go's own versions give.
const commitDigits = 12

// String is the release or the module's version, with the commit that was built.
func String() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = &debug.BuildInfo{}
	}
	return describe(info, release, archivedCommit)
}

func describe(info *debug.BuildInfo, release, archived string) string {
	name := cmp.Or(release, info.Main.Version, "(devel)")
	commit := commitOf(info, archived)
	switch {
	case commit == "" && name == "(devel)":
		return "(devel), commit unknown: built outside a git clone or with -buildvcs=false"
	case strings.Contains(name, commit):
		return name
	}
	return name + ", commit " + commit
}

func commitOf(info *debug.BuildInfo, archived string) string {
	// Go would take the commit of any repository that an archive was unpacked in.
	if !strings.HasPrefix(archived, "$") {
		return archived[:commitDigits]
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	commit := settings["vcs.revision"]
	commit = commit[:min(len(commit), commitDigits)]
	if settings["vcs.modified"] == "true" {
		commit += "+dirty"
	}
	return commit
}
