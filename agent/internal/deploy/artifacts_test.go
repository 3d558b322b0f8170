package deploy

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestArtifactsAreTheNewFilesWithinTheLimits(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a[1]")
	put := func(name, content string) {
		Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	put("traces/old", "from another launch")
	put("traces/changed", "before")
	site := Site{Dir: dir, Secrets: NewSecrets(map[string]string{"KEY": "hunter2hunter2"})}
	site.Scratch = t.TempDir()
	l, err := site.fill(&pb.Arm{Artifacts: []string{"traces/*", "traces/changed", "*/deep/t", "other/t", "none*"}}, "")
	Must(t, err)
	defer l.release()
	l.noteEarlierFiles()
	put("traces/changed", "afterwards")
	put("traces/a b\n", "odd")
	put("traces/t/inner", "in a folder")
	put("traces/leak", strings.Repeat(".", artifactPiece-3)+"hunter2hunter2")
	put("traces/huge", "")
	Must(t, os.Truncate(filepath.Join(dir, "traces/huge"), experiment.MaxArtifactBytes+1))
	put("x/deep/t", "")
	put("other/t", "clashes")

	var sent bytes.Buffer
	notices := l.sendArtifacts(func(piece *pb.Log) { sent.Write(piece.Data) })
	var listed []string
	archive := tar.NewReader(&sent)
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		listed = append(listed, fmt.Sprint(header.Name, " ", header.Size))
	}
	Equal(t, "files", strings.Join(listed, ", "), "a_b_ 3, changed 10, t/inner 11, x/deep/t 0, 2-t 7")
	Says(t, fmt.Sprint(notices), "huge was left out: a launch keeps at most 512 MiB",
		"leak was left out: it holds a secret", "no new file matches none*")
	Equal(t, "notices", len(notices), 3)
}

func TestAProgramIsLookedForWhereItWillRun(t *testing.T) {
	dir := t.TempDir()
	Must(t, os.WriteFile(filepath.Join(dir, "serve"), nil, 0o755))
	Must(t, os.WriteFile(filepath.Join(dir, "notes"), nil, 0o644))
	site := Site{Dir: dir, Files: dir, Secrets: NewSecrets(nil)}
	for _, c := range []struct {
		arm  *pb.Arm
		want string
	}{
		{&pb.Arm{Command: []string{"./serve"}}, "<nil>"},
		{&pb.Arm{Command: []string{"serve"}, Env: map[string]string{"PATH": "/none:${files}"}}, "<nil>"},
		{&pb.Arm{Command: []string{"./made"}, Setup: []string{"./serve"}}, "<nil>"},
		{&pb.Arm{Url: "http://127.0.0.1:1"}, "<nil>"},
		{&pb.Arm{Command: []string{"serve"}}, "not found in $PATH"},
		{&pb.Arm{Command: []string{"${files}/notes"}}, "permission denied"},
		{&pb.Arm{Command: []string{"./serve"}, Setup: []string{"./gone"}}, "no such file"},
		{&pb.Arm{Command: []string{"sh"}, Dir: "gone"}, "working folder"},
	} {
		Says(t, fmt.Sprint(site.CheckPrograms(c.arm, nil)), c.want)
	}
}
