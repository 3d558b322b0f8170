package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/system/blob"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestALocalFileIsLinkedOnlyWhereNoOtherProgramCouldWriteIt(t *testing.T) {
	store := blob.Dir(t.TempDir())
	hash, _, err := blob.Hash(strings.NewReader("content"))
	Must(t, err)
	w := &worker{config: Config{ControllerFiles: string(store)}}
	for name, c := range map[string]struct {
		localDir, word string
		plugin         []string
		linked         bool
	}{
		"read by the agent alone":      {"/plans", "serve", nil, true},
		"commands run among the files": {"", "serve", nil, false},
		"a command is told of them":    {"/plans", "${each worker ${files}/x}", nil, false},
		"a plugin runs among them":     {"/plans", "serve", []string{"python3"}, false},
	} {
		Must(t, store.Put(hash, strings.NewReader("content")))
		assignment := &pb.Assignment{LocalDir: c.localDir, Schedule: &pb.Schedule{
			Arms:  []*pb.Arm{{Command: []string{c.word}}},
			Lanes: []*pb.Lane{{Workload: &pb.Workload{Plugin: c.plugin}}},
		}}
		fetchTo := func(path string) error { return w.fetch(t.Context(), assignment, &pb.File{Sha256: hash}, path) }
		path := filepath.Join(t.TempDir(), "data.jsonl")
		Must(t, fetchTo(path))
		content, err := os.ReadFile(path)
		Must(t, err)
		Equal(t, name, string(content), "content")
		_, err = os.Readlink(path)
		Equal(t, name+": linked", err == nil, c.linked)

		Must(t, os.WriteFile(filepath.Join(string(store), hash), []byte("damaged"), 0o600))
		Says(t, fmt.Sprint(fetchTo(path+"2")), "does not match its SHA-256")
	}
}
