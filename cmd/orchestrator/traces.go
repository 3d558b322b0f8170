package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/diagnose/kernels"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/report"
)

// compareTraces compares two trace files, or two folders of them.
func compareTraces(baselinePath, candidatePath string) (*report.Report, error) {
	baseline, err := readLaunches(baselinePath)
	if err != nil {
		return nil, err
	}
	candidate, err := readLaunches(candidatePath)
	if err != nil {
		return nil, err
	}
	found, notes := kernels.CompareLaunches(baseline, candidate, kernels.Alpha)
	notes = append(kernels.Problems(slices.Concat(baseline, candidate)), notes...)
	if len(found) == 0 {
		return nil, errors.New(strings.Join(notes, "; "))
	}
	for i := range found {
		found[i].Candidate = "B"
	}
	diagnosis := &document.Diagnosis{Kernels: found, Notes: notes}
	return new(report.OfTraces(baselinePath, candidatePath, diagnosis)), nil
}

// readLaunches takes the files in a folder for the ranks of one launch, and each subfolder for another launch.
func readLaunches(root string) (launches []*kernels.Launch, err error) {
	info, err := os.Stat(root)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		launch := &kernels.Launch{}
		return []*kernels.Launch{launch}, readTrace(launch, root, true)
	}
	byFolder := map[string]*kernels.Launch{}
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !kernels.MayBeTrace(name) {
			return err
		}
		folder := name[:max(0, strings.Index(name, "/"))]
		if byFolder[folder] == nil {
			byFolder[folder] = &kernels.Launch{}
			launches = append(launches, byFolder[folder])
		}
		return readTrace(byFolder[folder], filepath.Join(root, name), false)
	})
	launches = slices.DeleteFunc(launches, (*kernels.Launch).IsEmpty)
	if err == nil && len(launches) == 0 {
		err = errors.New(root + " holds no trace of PyTorch's profiler, whose name would end in .json or .json.gz")
	}
	return launches, err
}

func readTrace(launch *kernels.Launch, path string, named bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	launch.Read(path, file, named)
	return nil
}
