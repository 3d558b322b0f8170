package version

import (
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestTheLinkersReleaseWins(t *testing.T) {
	Equal(t, "a build has a name", String() != "", true)
	release = "v1.2.3"
	t.Cleanup(func() { release = "" })
	Equal(t, "version", String(), "v1.2.3")
}
