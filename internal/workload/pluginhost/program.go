package pluginhost

import (
	"debug/elf"
	"debug/macho"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/orchestrator/orchestrator/internal/system/workdir"
)

// locateProgram returns the absolute path of a program in dir, and explains what the kernel would only call an exec
// format error. A name that is no file there is left for the PATH.
func locateProgram(name, dir string) (string, error) {
	path := workdir.Resolve(dir, name)
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return name, nil
	}
	here := runtime.GOOS + "/" + runtime.GOARCH
	if target := builtFor(path); target != "" && target != here {
		return "", fmt.Errorf("it is built for %s, and this host's architecture is %s; build it with GOOS=%s GOARCH=%s",
			target, here, runtime.GOOS, runtime.GOARCH)
	}
	if info.Mode()&0o100 == 0 {
		return "", errors.New("it is not executable; run chmod +x on it, or put its interpreter first")
	}
	return filepath.Abs(path)
}

// builtFor returns a binary's system and architecture, or "" for a script.
func builtFor(path string) string {
	if binary, err := elf.Open(path); err == nil {
		defer binary.Close()
		return "linux/" + architecture(binary.Machine.String())
	}
	if binary, err := macho.Open(path); err == nil {
		defer binary.Close()
		return "darwin/" + architecture(binary.Cpu.String())
	}
	return ""
}

func architecture(machine string) string {
	switch machine {
	case "EM_X86_64", "CpuAmd64":
		return "amd64"
	case "EM_AARCH64", "CpuArm64":
		return "arm64"
	}
	return strings.ToLower(strings.TrimPrefix(machine, "EM_"))
}
