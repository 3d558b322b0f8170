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
	"strconv"
	"sync"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// testsPerCore is above one because most of these tests wait on timers.
const testsPerCore = 3

var (
	repository string
	binDir     string
	// buildFlags give the programs the race detector when the tests have it.
	buildFlags []string
)

func TestMain(m *testing.M) {
	if err := prepare(); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

func prepare() (err error) {
	repository, err = filepath.Abs("../..")
	if err != nil {
		return err
	}
	binDir, err = os.MkdirTemp("", "e2e-")
	if err != nil {
		return err
	}
	return flag.Set("test.parallel", strconv.Itoa(testsPerCore*runtime.NumCPU()))
}

// builds holds the programs of this repository, each built when a test first asks for it.
var builds = map[string]func() error{
	"orchestrator": sync.OnceValue(buildProduct),
	"actor":        lazyBuild("tests/actor"),
	"browser":      lazyBuild("tests/browser"),
	"tinygguf":     lazyBuild("tests/tinygguf"),
	"toolloop":     lazyBuild("plugins/examples/toolloop"),
}

// built returns the path of a program of this repository.
func built(t *testing.T, name string) string {
	t.Helper()
	Must(t, builds[name]())
	return filepath.Join(binDir, name)
}

func lazyBuild(folder string) func() error {
	return sync.OnceValue(func() error { return build(folder) })
}

// build copies a program out of the cache of go run, since go build would link it again every time.
func build(folder string) error {
	args := append([]string{"run", "-exec", fmt.Sprintf("cp -t '%s'", binDir)}, buildFlags...)
	return goTool(filepath.Join(repository, folder), append(args, ".")...)
}

func buildProduct() error {
	if err := lookAtEveryFile(); err != nil {
		return err
	}
	return build("cmd/orchestrator")
}

// lookAtEveryFile keeps go test from reusing a result after the product has changed. It knows only of the files that
// a test has looked at, and not of those that a child process builds from.
func lookAtEveryFile() error {
	return filepath.WalkDir(repository, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		_, err = os.Lstat(path)
		return err
	})
}

func goTool(dir string, args ...string) error {
	command := exec.Command("go", args...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		return fmt.Errorf("go %v: %w\n%s", args, err, output)
	}
	return nil
}

// withGPUs puts a stand-in for nvidia-smi, with two GPUs, first on the rig's path.
func (r *rig) withGPUs() {
	r.Helper()
	r.withSMI("nvidia-smi")
	r.setenv("CUDA_VISIBLE_DEVICES", "0,1")
}

func (r *rig) withSMI(program string) {
	r.Helper()
	Must(r, os.Symlink(built(r.T, "actor"), r.path(program)))
	r.setenv("PATH", r.dir+":"+binDir+":"+os.Getenv("PATH"))
}
