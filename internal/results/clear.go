package results

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/bundle"
	"github.com/orchestrator/orchestrator/internal/results/report"
)

// What a folder of results holds besides the reports.
const (
	BundleFile      = "bundle.zip"
	ArtifactsFolder = "artifacts"
)

// Clear removes what an earlier command wrote to a folder of results. It leaves every other file, and those among the
// inputs, which the command is about to read.
func Clear(dir string, inputs []string) error {
	var ours []string
	for _, format := range report.Formats {
		ours = append(ours, format.File)
	}
	if isBundle(filepath.Join(dir, BundleFile)) {
		ours = append(ours, BundleFile)
	}
	// SaveArtifacts makes a folder for each experiment, named by its id. The pattern is sound.
	saved, _ := fs.Glob(os.DirFS(dir), ArtifactsFolder+"/"+strings.Repeat("[0-9a-f]", 12))
	var failures []error
	for _, name := range slices.Concat(ours, saved) {
		path := filepath.Join(dir, name)
		info, err := os.Stat(path)
		isInput := slices.ContainsFunc(inputs, func(input string) bool { return isWithin(input, info) })
		if err == nil && !isInput && info.IsDir() == slices.Contains(saved, name) {
			failures = append(failures, os.RemoveAll(path))
		}
	}
	if len(saved) > 0 {
		// It stays if it holds anything else.
		_ = os.Remove(filepath.Join(dir, ArtifactsFolder))
	}
	return errors.Join(failures...)
}

// clearVLLM removes the files of an earlier export, which a glob for compare would take for more launches.
func clearVLLM(dir string) error {
	// The pattern is sound.
	names, _ := fs.Glob(os.DirFS(dir), "[0-9][0-9][0-9]*-*.json")
	var failures []error
	for _, name := range names {
		if path := filepath.Join(dir, name); isVLLMExport(path) {
			failures = append(failures, os.Remove(path))
		}
	}
	return errors.Join(failures...)
}

// isVLLMExport goes by the keys that vLLM's own files lack.
func isVLLMExport(path string) bool {
	var ours struct{ Lane, Arm string }
	content, err := os.ReadFile(path)
	return err == nil && json.Unmarshal(content, &ours) == nil && ours.Lane != "" &&
		strings.HasSuffix(path, "-"+ours.Arm+".json")
}

func isBundle(path string) bool {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return false
	}
	defer archive.Close()
	return bundle.IsIn(archive)
}

// isWithin reports whether a path names a file, or something inside a folder.
func isWithin(path string, target fs.FileInfo) bool {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, target) {
			return true
		}
	}
	return false
}
