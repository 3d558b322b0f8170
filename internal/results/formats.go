// Package results moves an experiment's results in and out of files. formats.go has the table of export formats,
// whose packages are export, abba and bundle, and files.go writes them and the reports safely.
//
// A report goes from package document, through the builders in report, to a page, which render writes in each format.
// Packages chart and figure draw and spell its numbers.
package results

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/abba"
	"github.com/orchestrator/orchestrator/internal/results/bundle"
	"github.com/orchestrator/orchestrator/internal/results/export"
)

// Format is one way to export an experiment.
type Format struct {
	Name string
	// NeedsLogs is set if the servers' logs and artifacts must be in the bundle.
	NeedsLogs bool
	// Binary says what the output is, if it is no text for a terminal.
	Binary string
	// Write exports a bundle.
	Write func(*bundle.Bundle, Options) error
}

// Options says what to export, and where.
type Options struct {
	// Path is a file, or a folder for a format that makes several. Empty is standard output.
	Path string
	// Warn is told of what the format loses.
	Warn func(message string)
}

// Formats lists the formats that take one experiment. Package export has those of tables.
var Formats = []Format{
	{Name: "vllm", Write: writeVLLM},
	{Name: "abba", Write: writeABBA},
	{Name: "artifacts", NeedsLogs: true, Write: writeArtifacts},
	Bundle,
}

// Bundle is the format that holds all of an experiment.
var Bundle = Format{Name: "bundle", NeedsLogs: true, Binary: "a zip archive", Write: writeBundle}

// FormatNamed returns one of Formats.
func FormatNamed(name string) Format {
	return Formats[slices.IndexFunc(Formats, func(f Format) bool { return f.Name == name })]
}

// FormatNames lists the names of Formats.
func FormatNames() []string {
	var names []string
	for _, f := range Formats {
		names = append(names, f.Name)
	}
	return names
}

func writeBundle(b *bundle.Bundle, options Options) error {
	return WriteFile(options.Path, Public, b.Pack)
}

func writeABBA(b *bundle.Bundle, options Options) error {
	err := WriteFile(options.Path, Public, func(to io.Writer) error { return abba.Write(to, b.Snapshot, b.Records) })
	if err == nil && abba.LosesStoppingRule(b.Snapshot.Schedule) {
		options.Warn("an ABBA file has no room for this experiment's stopping rule, " +
			"so bounds computed from it are too narrow; export the bundle to check the verdict")
	}
	return err
}

var unsafeInName = regexp.MustCompile(`[^\w.]+`)

// writeVLLM writes a file for each lane and arm, or a line each to standard output.
func writeVLLM(b *bundle.Bundle, options Options) error {
	d, err := analysis.Analyze(b.Snapshot, b.Records)
	if err != nil {
		return err
	}
	rows := export.Rows(b.Snapshot, experiment.Counted(b.Snapshot), b.Records)
	runs, err := export.VLLM(d, b.Snapshot.Schedule, rows)
	if err != nil {
		return err
	}
	toFolder := !IsStdout(options.Path)
	if toFolder {
		if err := os.MkdirAll(options.Path, 0o755); err != nil {
			return &DestinationError{Err: err}
		}
		if err := clearVLLM(options.Path); err != nil {
			return err
		}
	}
	for i, run := range runs {
		path := ""
		if toFolder {
			name := fmt.Sprintf("%03d-%.100s-%s.json", i+1, unsafeInName.ReplaceAllString(run.Lane, "-"), run.Arm)
			path = filepath.Join(options.Path, name)
		}
		write := func(to io.Writer) error { return json.NewEncoder(to).Encode(run) }
		if err := WriteFile(path, Public, write); err != nil {
			return err
		}
	}
	return nil
}
