package version

import (
	"runtime/debug"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestEveryBuildNamesItsCommitOnce(t *testing.T) {
	const commit, other, pseudo = "0123456789abcdef", "fedcba9876543210", "v0.0.0-20270101000000-0123456789ab"
	for _, c := range []struct{ module, revision, modified, release, archived, want string }{
		{pseudo, commit, "false", "", "$", pseudo},
		{pseudo + "+dirty", commit, "true", "", "$", pseudo + "+dirty"},
		{pseudo, "", "", "", "$", pseudo},
		{"v1.2.0", commit, "false", "", "$", "v1.2.0, commit 0123456789ab"},
		{pseudo, commit, "true", "v2.0.0", "$", "v2.0.0, commit 0123456789ab+dirty"},
		{"(devel)", other, "true", "", commit, "(devel), commit 0123456789ab"},
		{"(devel)", "", "", "", "$", "(devel), commit unknown: built outside a git clone or with -buildvcs=false"},
	} {
		info := &debug.BuildInfo{Main: debug.Module{Version: c.module}, Settings: []debug.BuildSetting{
			{Key: "vcs.revision", Value: c.revision}, {Key: "vcs.modified", Value: c.modified},
		}}
		Equal(t, "version", describe(info, c.release, c.archived), c.want)
	}
}
