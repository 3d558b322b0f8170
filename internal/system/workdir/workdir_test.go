package workdir

import (
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestOnlyARelativePathIsTakenFromTheFolder(t *testing.T) {
	for path, want := range map[string]string{"a/b": "/plans/x/a/b", "../a": "/plans/a", "": "/plans/x", "/a": "/a"} {
		Equal(t, path, Resolve("/plans/x", path), want)
	}
}
