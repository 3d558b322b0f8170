// Package version says which build this is.
package version

import "runtime/debug"

// Protocol is the version of what agents and commands say to a controller. A program ignores the fields that it does
// not know, so a release that adds any raises this. A controller takes only agents of its own version, and a command
// refuses a controller of an earlier one.
const Protocol = 2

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
