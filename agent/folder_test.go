package agent

import (
	"fmt"
	"os"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func deletedFolder(t *testing.T) *dataFolder {
	folder, err := openDataFolder(t.TempDir())
	Must(t, err)
	t.Cleanup(folder.close)
	Must(t, folder.check())
	Must(t, os.RemoveAll(folder.path))
	Says(t, fmt.Sprint(folder.check()), "the agent's folder is gone")
	return folder
}

func TestARestoredFolderHasItsKeyAndItsLock(t *testing.T) {
	folder := deletedFolder(t)
	Must(t, folder.restore())
	Must(t, folder.check())
	_, err := openDataFolder(folder.path)
	Says(t, fmt.Sprint(err), "another agent is using")

	folder.close()
	restarted, err := openDataFolder(folder.path)
	Must(t, err)
	defer restarted.close()
	Equal(t, "key after a restart", restarted.key, folder.key)
}

func TestAFolderThatAnotherAgentHasTakenIsLeftToIt(t *testing.T) {
	folder := deletedFolder(t)
	other, err := openDataFolder(folder.path)
	Must(t, err)
	defer other.close()
	Says(t, fmt.Sprint(folder.check()), "holds another key")
	Says(t, fmt.Sprint(folder.restore()), "another agent is using")
	Must(t, other.check())
}
