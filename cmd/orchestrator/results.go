package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/results"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/report"
	"github.com/orchestrator/orchestrator/internal/study"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// resultFlags are those of the commands that end in a verdict.
type resultFlags struct {
	json, verbose, allowInconclusive bool
	out                              string
	// afterReport, if set, adds a command's own output.
	afterReport func(context.Context, *session, *document.Document) error
}

func (f *resultFlags) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.json, "json", false, "print the analysis as JSON, and nothing else, on standard output")
	cmd.Flags().BoolVar(&f.allowInconclusive, "allow-inconclusive", false, "exit 0 when the verdict is inconclusive")
	addOutFlag(cmd, &f.out, "also write the reports, the bundle and any artifacts to this folder")
	f.addVerbose(cmd)
}

func (f *resultFlags) addVerbose(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.verbose, "verbose", false,
		"also print the details: every measurement, noise, confidence levels and definitions")
}

// prepareOutput finds a wrong --out before the experiment, not after it. From here on, the experiment, its files and
// its exit code do not depend on anyone reading what is printed.
func (f *resultFlags) prepareOutput() error {
	outliveReaders()
	if f.out == "" {
		return nil
	}
	return badInput(os.MkdirAll(f.out, 0o755))
}

func (f *resultFlags) print(r report.Report, format string) error {
	if f.json {
		format = "json"
	}
	r.Verbose = f.verbose
	return unlessUnread(report.FormatNamed(format).Write(os.Stdout, r))
}

// unlessUnread forgives an error in printing if the reader has merely gone.
func unlessUnread(err error) error {
	if errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return err
}

// publish prints a report, and writes every format to the --out folder, if there is one.
func (f *resultFlags) publish(r report.Report, format string) error {
	err := f.print(r, format)
	if f.out == "" {
		return err
	}
	r.Verbose = f.verbose
	return errors.Join(err, results.SaveReport(f.out, r))
}

func (f *resultFlags) saveBundle(ctx context.Context, s *session, id string) error {
	if f.out == "" {
		return nil
	}
	b, err := s.Download(ctx, id, true)
	if err != nil {
		return err
	}
	defer b.Close()
	_, err = results.SaveArtifacts(b, filepath.Join(f.out, results.ArtifactsFolder))
	return errors.Join(err, results.Bundle.Write(b, results.Options{Path: filepath.Join(f.out, results.BundleFile)}))
}

// conclude prints a job's result and exits by its verdict. It takes a whole id.
func (f *resultFlags) conclude(ctx context.Context, s *session, id string) error {
	if study.IsID(id) {
		return f.concludeStudy(ctx, s, id)
	}
	d, err := s.Analysis(ctx, id)
	if err != nil {
		return err
	}
	d.Origin = s.origin(f.out)
	err = errors.Join(f.publish(report.OfExperiment(d), "text"), f.saveBundle(ctx, s, id))
	if f.afterReport != nil {
		err = errors.Join(err, f.afterReport(ctx, s, d))
	}
	if err != nil {
		return err
	}
	return verdictExit(d, f.allowInconclusive)
}

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "report [ID]",
		Short:   "Print an experiment's analysis",
		Args:    cobra.MaximumNArgs(1),
		Example: examples("report latest", "report latest --verbose", "report latest --format html > report.html"),
	}
	var flags resultFlags
	flags.addVerbose(cmd)
	format := choiceFlag(cmd, "format", report.FormatNames()...)
	extension := cmd.Flags().Uint32("before-extension", 0, "print the result that extension `N` reopened, from 1")
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		if found, err := s.FindStudy(ctx, idOrLatest(args)); err != nil {
			return err
		} else if found != nil {
			return flags.printStudy(ctx, s, found.Status.Study.Id, format.value)
		}
		d, err := s.Report(ctx, &pb.ReportRequest{Id: idOrLatest(args), BeforeExtension: *extension})
		if err != nil {
			return err
		}
		d.Origin = s.origin("")
		return flags.print(report.OfExperiment(d), format.value)
	})
}

func analyzeCommand() *cobra.Command {
	var flags resultFlags
	var gatesPath string
	cmd := &cobra.Command{
		Use:     "analyze FILE",
		Short:   "Recompute a bundle or an ABBA file, with no controller",
		Args:    cobra.ExactArgs(1),
		Example: examples("analyze results/bundle.zip", "analyze results/bundle.zip --plan other-gates.yaml"),
	}
	format := choiceFlag(cmd, "format", report.FormatNames()...)
	flags.add(cmd)
	cmd.Flags().Lookup("out").Usage = "also write the reports to this folder"
	cmd.Flags().StringVar(&gatesPath, "plan", "", "apply this plan's gates and accept, marked as chosen afterwards")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		d, err := unlessInterrupted(cmd.Context(), func() (*document.Document, error) {
			d, err := analyzeFile(args[0], gatesPath)
			return d, badInput(err)
		})
		if err != nil {
			return err
		}
		if err := flags.prepareOutput(); err != nil {
			return err
		}
		if err := flags.publish(report.OfExperiment(d), format.value); err != nil {
			return err
		}
		return verdictExit(d, flags.allowInconclusive)
	}
	return cmd
}

// analyzeFile judges a saved experiment by its own gates, or by those of a plan.
func analyzeFile(path, gatesPath string) (*document.Document, error) {
	saved, err := results.Open(path)
	if err != nil {
		return nil, err
	}
	defer saved.Close()
	if gatesPath != "" {
		plan, err := plans.Read(gatesPath)
		if err != nil {
			return nil, err
		}
		saved.Snapshot.Schedule, err = plans.Regate(saved.Snapshot.Schedule, plan)
		if err != nil {
			return nil, err
		}
	}
	d, err := analysis.Analyze(saved.Snapshot, saved.Records)
	if err != nil {
		return nil, err
	}
	d.SourceFile = absolute(path)
	if gatesPath != "" {
		d.MarkGatesChosenAfterwards()
	}
	return d, nil
}
