package pluginhost

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/orchestrator/orchestrator/python"
)

const pythonPath = "PYTHONPATH="

// withPythonSDK writes the SDK under a plugin's private folder, and adds it to the end of the environment's PYTHONPATH.
// A script that was written against the installed package then runs on any agent. Python looks beside the script
// first, so one that brings a copy of its own keeps that.
func withPythonSDK(env []string, privateDir string) ([]string, error) {
	dir := filepath.Join(privateDir, "python")
	if err := os.CopyFS(dir, python.SDK); err != nil {
		return nil, fmt.Errorf("writing the Python SDK: %w", err)
	}
	var others, folders []string
	for _, entry := range env {
		if value, isPath := strings.CutPrefix(entry, pythonPath); isPath {
			folders = filepath.SplitList(value)
		} else {
			others = append(others, entry)
		}
	}
	return append(others, pythonPath+strings.Join(append(folders, dir), string(filepath.ListSeparator))), nil
}
