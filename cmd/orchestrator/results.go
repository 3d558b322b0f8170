package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/report"
	"github.com/orchestrator/orchestrator/internal/results/abba"
	"github.com/orchestrator/orchestrator/internal/results/bundle"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

var reportFormats = []string{"text", "json", "markdown", "html"}

func writeReport(to io.Writer, format string, d *analysis.Document) error {
	switch format {
	case "json":
		encoder := json.NewEncoder(to)
		encoder.SetIndent("", "  ")
		return encoder.Encode(d)
	case "markdown":
		return report.Markdown(to, d)
	case "html":
		return report.HTML(to, d)
	}
	return report.Text(to, d)
}

// writeFile leaves either the whole file or what was there before. An empty path is standard output.
func writeFile(path string, permissions os.FileMode, write func(io.Writer) error) error {
	if path == "" || path == "-" {
		return write(os.Stdout)
	}
	file, err := renameio.NewPendingFile(path, renameio.WithPermissions(permissions), renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return badInput(err)
	}
	defer func() { _ = file.Cleanup() }()
	buffered := bufio.NewWriter(file)
	if err := errors.Join(write(buffered), buffered.Flush()); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// resultFlags are those of the commands that end in a verdict.
type resultFlags struct {
	json, allowInconclusive bool
	out                     string
}

func (f *resultFlags) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.json, "json", false, "print the analysis as JSON, and nothing else, on standard output")
	cmd.Flags().BoolVar(&f.allowInconclusive, "allow-inconclusive", false, "exit 0 when the verdict is inconclusive")
	cmd.Flags().StringVar(&f.out, "out", "", "also write the reports and the bundle to this folder")
}

// prepare finds a wrong --out before the experiment, not after it.
func (f *resultFlags) prepare() error {
	if f.out == "" {
		return nil
	}
	return badInput(os.MkdirAll(f.out, 0o755))
}

func (f *resultFlags) print(d *analysis.Document, format string) error {
	if f.json {
		format = "json"
	}
	err := writeReport(os.Stdout, format, d)
	for format, name := range map[string]string{"text": "report.txt", "json": "analysis.json", "markdown": "report.md", "html": "report.html"} {
		if f.out != "" {
			err = errors.Join(err, writeFile(filepath.Join(f.out, name), 0o644, func(to io.Writer) error { return writeReport(to, format, d) }))
		}
	}
	return err
}

// conclude prints an experiment's result and exits by its verdict.
func (f *resultFlags) conclude(ctx context.Context, s *session, id string) error {
	d, err := s.Analysis(ctx, id)
	if err == nil {
		err = f.print(d, "text")
	}
	if err == nil && f.out != "" {
		err = exportTo(ctx, s, id, exportOptions{format: "bundle", out: filepath.Join(f.out, "bundle.zip")})
	}
	if err != nil {
		return err
	}
	return verdictExit(d, f.allowInconclusive)
}

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "report [ID]", Short: "Print an experiment's analysis", Args: cobra.MaximumNArgs(1),
		Example: "  orchestrator report latest\n  orchestrator report latest --format html > report.html",
	}
	format := choiceFlag(cmd, "format", reportFormats...)
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		d, err := s.Analysis(ctx, idOrLatest(args))
		if err != nil {
			return err
		}
		return writeReport(os.Stdout, format.value, d)
	})
}

func analyzeCommand() *cobra.Command {
	var flags resultFlags
	var gates string
	cmd := &cobra.Command{
		Use: "analyze FILE", Short: "Recompute a bundle or an ABBA file, with no controller", Args: cobra.ExactArgs(1),
		Example: "  orchestrator analyze results/bundle.zip\n  orchestrator analyze results/bundle.zip --plan other-gates.yaml",
	}
	format := choiceFlag(cmd, "format", reportFormats...)
	flags.add(cmd)
	cmd.Flags().Lookup("out").Usage = "also write the reports to this folder"
	cmd.Flags().StringVar(&gates, "plan", "", "apply this plan's gates and accept, marked as chosen afterwards")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		d, err := analyzeFile(args[0], gates)
		if err != nil {
			return badInput(err)
		}
		if err := flags.prepare(); err != nil {
			return err
		} else if err := flags.print(d, format.value); err != nil {
			return err
		}
		return verdictExit(d, flags.allowInconclusive)
	}
	return cmd
}

func analyzeFile(path, gates string) (*analysis.Document, error) {
	b, err := bundle.Open(path)
	if err == nil {
		defer b.Close()
		return analyzeWithGates(b.Snapshot, b.Records, gates)
	} else if !errors.Is(err, bundle.ErrNotBundle) {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	e, err := abba.Read(filepath.Base(path), file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return analyzeWithGates(e.Snapshot, e.Records, gates)
}

func analyzeWithGates(snapshot *pb.Snapshot, records analysis.Records, gates string) (*analysis.Document, error) {
	if gates == "" {
		return analysis.Analyze(snapshot, records)
	}
	plan, err := plans.Read(gates)
	if err != nil {
		return nil, err
	}
	if snapshot.Schedule, err = plans.Regate(snapshot.Schedule, plan); err != nil {
		return nil, err
	}
	d, err := analysis.Analyze(snapshot, records)
	if err == nil {
		d.MarkGatesChosenAfterwards()
	}
	return d, err
}
