package workdir

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestOnlyARelativePathIsTakenFromTheFolder(t *testing.T) {
	for path, want := range map[string]string{"./a/b": "/plans/x/a/b", "": "/plans/x", "/a": "/a"} {
		Equal(t, path, Resolve("/plans/x", path), want)
	}
}

func TestAParentIsThatOfALinksTarget(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	Must(t, err)
	Must(t, os.MkdirAll(root+"/real/deep", 0o700))
	Must(t, os.Symlink("real/deep", root+"/link"))
	Must(t, os.WriteFile(root+"/real/data", nil, 0o600))
	_, err = os.Stat(Resolve(root+"/link", "../data"))
	Must(t, err)

	t.Chdir(root + "/link")
	folders := map[string]string{"plan": "/real/deep", "../plan": "/real", root + "/link/../plan": "/real"}
	for file, want := range folders {
		folder, err := FolderOf(file)
		Must(t, err)
		Equal(t, file, folder, root+want)
	}
}
