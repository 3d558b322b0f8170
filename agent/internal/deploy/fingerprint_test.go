package deploy

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestWhichArgumentsNameAFile(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"serve.py", "my model.gguf"} {
		Must(t, os.WriteFile(filepath.Join(dir, name), []byte("x"), 0o600))
	}
	for argument, want := range map[string]string{
		"serve.py": "serve.py", "--config=serve.py": "serve.py", "cd .; exec python 'serve.py'": "serve.py",
		filepath.Join(dir, "serve.py"): "serve.py", "my model.gguf": "my model.gguf", "absent.py": "", ".": "",
	} {
		found := slices.Compact(namedFiles(dir, []string{argument}))
		if want == "" {
			Equal(t, argument, len(found), 0)
		} else {
			Equal(t, argument, slices.Equal(found, []string{filepath.Join(dir, want)}), true)
		}
	}
}

func TestAFingerprintFollowsTheContentsOfAProgram(t *testing.T) {
	path := filepath.Join(t.TempDir(), "serve.sh")
	began := time.Now()
	l := prepare(t, Site{Files: "/none"}, &pb.Arm{})
	l.record.UnixUs = began.UnixMicro()
	l.programPaths = []string{path}
	fingerprint := func(content string, age time.Duration) uint64 {
		Must(t, os.WriteFile(path, []byte(content), 0o600))
		Must(t, os.Chtimes(path, began, began.Add(-age)))
		if files := l.program(); len(files) > 0 {
			return files[0].Checksum
		}
		return 0
	}
	first := fingerprint("--ttft 50ms", time.Hour)
	Equal(t, "saved again unchanged", fingerprint("--ttft 50ms", time.Minute), first)
	Equal(t, "edited to the same size and time", fingerprint("--ttft 30ms", time.Hour) == first, false)
	Equal(t, "written by the launch", fingerprint("a log", -time.Second), 0)
}
