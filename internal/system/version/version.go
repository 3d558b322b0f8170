// Package version says which build this is.
package version

import "runtime/debug"

// Protocol is the version of the conversation between agents and controllers.
const Protocol = 1

// release is set by the linker in release archives.
var release string

// String is the release, or else the module version, which names the commit of a build from git.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
