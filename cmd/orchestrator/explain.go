package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/report"
)

type explainFlags struct {
	runFlags
	format *choice
}

func explainCommand() *cobra.Command {
	f := &explainFlags{}
	cmd := &cobra.Command{
		Use:   "explain [ID|FILE]",
		Short: "Say why an experiment's arms differ",
		Long: `Say why an experiment's arms differ: where the time went, what really ran, and which counters moved.
A study is explained by its confirmation. It exits 0 whatever the verdict, which it never changes.`,
		Example:           examples("explain latest", "explain results/bundle.zip --format html > why.html"),
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: f.completeID,
		RunE:              func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), idOrLatest(args)) },
	}
	// JUnit is for verdicts.
	formats := slices.DeleteFunc(report.FormatNames(), func(name string) bool { return name == "junit" })
	f.format = choiceFlag(cmd, "format", formats...)
	cmd.Flags().BoolVar(&f.json, "json", false, "the same as --format json")
	f.addFlags(cmd)
	return cmd
}

// run takes a name for a file if there is one, so that only an id needs a controller.
func (f *explainFlags) run(ctx context.Context, name string) error {
	if exists(name) {
		d, err := unlessInterrupted(ctx, func() (*document.Document, error) {
			d, err := analyzeFile(name, "")
			return d, badInput(err)
		})
		if err != nil {
			return err
		}
		return f.show(d)
	}
	return f.use(ctx, func(ctx context.Context, s *session) error {
		d, err := s.diagnosed(ctx, name)
		if err != nil {
			return err
		}
		return f.show(d)
	})
}

func (f *explainFlags) show(d *document.Document) error {
	if d.Diagnosis == nil {
		return badInput(fmt.Errorf("experiment %s has nothing to explain: that takes two arms and a complete block", d.ID))
	}
	format := f.format.value
	if f.json {
		format = "json"
	}
	return unlessUnread(report.FormatNamed(format).Write(os.Stdout, report.OfDiagnosis(d)))
}

// diagnosed returns an experiment's stored analysis. One from before there were diagnoses gets one from its records.
func (s *session) diagnosed(ctx context.Context, id string) (*document.Document, error) {
	id, err := s.experimentToExplain(ctx, id)
	if err != nil {
		return nil, err
	}
	d, err := s.Analysis(ctx, id)
	if err != nil || d.Diagnosis != nil {
		return d, err
	}
	b, err := s.Download(ctx, d.ID, false)
	if err != nil {
		return nil, err
	}
	defer b.Close()
	again, err := analysis.Analyze(b.Snapshot, b.Records)
	if err != nil {
		return nil, err
	}
	d.Diagnosis = again.Diagnosis
	return d, nil
}

// experimentToExplain gives a study's confirmation in place of the study.
func (s *session) experimentToExplain(ctx context.Context, id string) (string, error) {
	found, err := s.FindStudy(ctx, id)
	if err != nil || found == nil {
		return id, err
	}
	d, err := s.StudyReport(ctx, found.Status.Study.Id)
	if err != nil {
		return "", err
	}
	if d.Confirmation == nil {
		return "", badInput(fmt.Errorf(
			"study %s has no confirmation to explain; name one of its steps, which orchestrator status %[1]s lists", d.ID))
	}
	return d.Confirmation.ID, nil
}
