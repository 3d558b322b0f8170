package e2e

import (
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

var (
	repository, _ = filepath.Abs("../..")
	binDir        string
	buildFlags    []string
)

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "e2e-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(binDir)
	// Most of these tests wait on timers, so more run at once than there are cores.
	if err := flag.Set("test.parallel", fmt.Sprint(runtime.NumCPU()+2)); err != nil {
		panic(err)
	}
	m.Run()
}

var build = sync.OnceValue(func() error {
	// go test keeps a result until a file that the test has looked at changes, and knows nothing of the build below.
	_ = filepath.WalkDir(repository, func(path string, entry fs.DirEntry, _ error) error {
		if entry.Name() == ".git" {
			return fs.SkipDir
		}
		_, err := os.Stat(path)
		return err
	})
	if err := goTool(repository, nil, append(append([]string{"build", "-o", binDir}, buildFlags...), "./cmd/orchestrator")...); err != nil {
		return err
	}
	return goTool(repository, nil, "build", "-o", binDir, "./tests/actor", "./tests/tinygguf", "./plugins/examples/toolloop")
})

func goTool(dir string, env []string, args ...string) error {
	command := exec.Command("go", args...)
	command.Dir, command.Env = dir, append(os.Environ(), env...)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("go %v: %w\n%s", args, err, output)
	}
	return nil
}

func built(t *testing.T, name string) string {
	t.Helper()
	Must(t, build())
	return filepath.Join(binDir, name)
}

// model makes a file of random weights.
func (r *rig) model(flags ...string) string {
	r.Helper()
	path := r.path("tiny.gguf")
	Must(r, exec.Command(built(r.T, "tinygguf"), append(flags, "-o", path)...).Run())
	return path
}

// llama is the command of a real server, as a YAML list.
func (r *rig) llama(modelFlags ...string) string {
	r.Helper()
	return fmt.Sprintf(`[%s, -m, %s, --host, 127.0.0.1, --port, "${port}", --offline, --metrics, -np, 4, -c, 16384, -t, 1, -fa, "off"]`,
		Program(r, "llama-server"), r.model(modelFlags...))
}

func python(t *testing.T) string {
	t.Helper()
	for _, candidate := range []string{"python3", "/usr/bin/python3"} {
		if exec.Command(candidate, "-c", "import grpc, google.protobuf").Run() == nil {
			return candidate
		}
	}
	Missing(t, "python3 with grpcio and protobuf")
	return ""
}

// withGPUs puts a stand-in for nvidia-smi first on the rig's path.
func (r *rig) withGPUs() {
	r.Helper()
	Must(r, os.Symlink(built(r.T, "actor"), r.path("nvidia-smi")))
	r.env = append(r.env, "PATH="+r.dir+":"+binDir+":"+os.Getenv("PATH"), "CUDA_VISIBLE_DEVICES=0,1")
}
