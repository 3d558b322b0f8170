package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/results/abba"
	"github.com/orchestrator/orchestrator/internal/results/bundle"
	"github.com/orchestrator/orchestrator/internal/results/export"
)

type exportOptions struct {
	format, out string
	all         bool
}

func exportCommand() *cobra.Command {
	var options exportOptions
	cmd := &cobra.Command{
		Use: "export [ID]", Short: "Write an experiment's rows, or all of it", Args: cobra.MaximumNArgs(1),
		Example: "  orchestrator export latest --format csv > rows.csv\n  orchestrator export latest --format bundle --out bundle.zip\n" +
			"  orchestrator export latest --format vllm --out results",
	}
	format := choiceFlag(cmd, "format", "jsonl", "csv", "vllm", "abba", "bundle")
	cmd.Flags().StringVar(&options.out, "out", "", "the file to write; for vllm, a folder that gets a file for each lane and arm")
	cmd.Flags().BoolVar(&options.all, "all", false, "for jsonl and csv, add the rows of lost and surplus attempts")
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		if options.format = format.value; options.format == "bundle" && options.out == "" && term.IsTerminal(int(os.Stdout.Fd())) {
			return badInput(errors.New("a bundle is a zip archive; give --out FILE"))
		}
		return exportTo(ctx, s, idOrLatest(args), options)
	})
}

func exportTo(ctx context.Context, s *session, id string, options exportOptions) error {
	b, err := s.Download(ctx, id, options.format == "bundle")
	if err != nil {
		return err
	}
	defer b.Close()
	if options.format == "vllm" {
		return exportVLLM(b, options.out)
	}
	attempts := export.Current(b.Snapshot)
	if options.all {
		attempts = b.Snapshot.Attempts
	}
	err = writeFile(options.out, 0o644, func(to io.Writer) error {
		switch rows := export.Rows(b.Snapshot, attempts, b.Records); options.format {
		case "bundle":
			return b.Pack(to)
		case "abba":
			return abba.Write(to, b.Snapshot, b.Records)
		case "csv":
			return export.CSV(to, b.Snapshot.Schedule, rows)
		default:
			return export.JSONLines(to, b.Snapshot.Schedule, rows)
		}
	})
	if errors.Is(err, abba.ErrNotTwoArms) {
		return badInput(err)
	}
	if err == nil && options.format == "abba" && abba.LosesStoppingRule(b.Snapshot.Schedule) {
		fmt.Fprintln(os.Stderr, "warning: an ABBA file has no room for this experiment's stopping rule, "+
			"so bounds computed from it are too narrow; export the bundle to check the verdict")
	}
	return err
}

var unsafeInName = regexp.MustCompile(`[^\w.]+`)

func exportVLLM(b *bundle.Bundle, dir string) error {
	d, err := analysis.Analyze(b.Snapshot, b.Records)
	if err != nil {
		return err
	}
	results, err := export.VLLM(d, b.Snapshot.Schedule, export.Rows(b.Snapshot, analysis.Counted(b.Snapshot), b.Records))
	if err == nil && dir != "" {
		err = badInput(os.MkdirAll(dir, 0o755))
	}
	for i := 0; i < len(results) && err == nil; i++ {
		path := ""
		if dir != "" {
			path = filepath.Join(dir, fmt.Sprintf("%03d-%.100s-%s.json", i+1, unsafeInName.ReplaceAllString(results[i].Lane, "-"), results[i].Arm))
		}
		err = writeFile(path, 0o644, func(to io.Writer) error { return json.NewEncoder(to).Encode(results[i]) })
	}
	return err
}
