package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/export"
	"github.com/orchestrator/orchestrator/internal/study"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

type exportFlags struct {
	format, table *choice
	out           string
	allAttempts   bool
	filters       *pb.ListRequest
}

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export [ID...]",
		Short: "Write the rows or effects of experiments, or all of one",
		Long: "Write a table of requests or of effects, from any number of experiments, as jsonl, csv or parquet. " +
			"The other formats take one experiment.",
		Example: examples(
			"export latest --format csv > rows.csv",
			"export --name nightly --format parquet --out rows.parquet",
			"export --name nightly --label branch=main --table effects --format csv",
			"export latest --format bundle --out bundle.zip",
			"export latest --format vllm --out results",
		),
		Args: cobra.ArbitraryArgs,
	}
	flags := &exportFlags{}
	flags.add(cmd)
	return connected(cmd, flags.run)
}

func (f *exportFlags) add(cmd *cobra.Command) {
	var formats []string
	for _, format := range export.Formats {
		formats = append(formats, format.Name)
	}
	f.format = choiceFlag(cmd, "format", append(formats, results.FormatNames()...)...)
	f.table = choiceFlag(cmd, "table", "rows", "effects")
	f.filters = &pb.ListRequest{Labels: map[string]string{}, Brief: true, WithoutSteps: true}
	flags := cmd.Flags()
	flags.StringVar(&f.out, "out", "",
		"the file to write; for vllm, a folder that gets a file for each lane and arm; for artifacts, a folder")
	flags.BoolVar(&f.allAttempts, "all", false, "in a table of rows, add those of lost and surplus attempts")
	flags.StringVar(&f.filters.Name, "name", "", "every experiment with this name, in place of ids")
	flags.Var(assignments(f.filters.Labels), "label", "every experiment with this label, in place of ids")
}

func (f *exportFlags) hasFilters() bool { return f.filters.Name != "" || len(f.filters.Labels) > 0 }

func (f *exportFlags) run(ctx context.Context, s *session, ids []string) error {
	at := slices.IndexFunc(export.Formats, func(format export.Format) bool { return format.Name == f.format.value })
	if at >= 0 {
		return f.writeTable(ctx, s, ids, export.Formats[at])
	}
	format := results.FormatNamed(f.format.value)
	if len(ids) > 1 || f.hasFilters() || f.table.value != "rows" {
		return badInput(fmt.Errorf("--format %s takes one experiment, by its id; "+
			"--name, --label, --table and several ids need jsonl, csv or parquet", format.Name))
	}
	if err := f.checkDestination(format.Binary); err != nil {
		return err
	}
	b, err := s.Download(ctx, idOrLatest(ids), format.NeedsLogs)
	if err != nil {
		return err
	}
	defer b.Close()
	return format.Write(b, results.Options{Path: f.out, Warn: warn})
}

func (f *exportFlags) checkDestination(binary string) error {
	if binary != "" && f.out == "" && stdoutIsTerminal() {
		return badInput(fmt.Errorf("--format %s gives %s; give --out FILE", f.format.value, binary))
	}
	return nil
}

func (f *exportFlags) writeTable(ctx context.Context, s *session, args []string, format export.Format) error {
	if err := f.checkDestination(format.Binary); err != nil {
		return err
	}
	ids, err := f.choose(ctx, s, args)
	if err != nil {
		return err
	}
	experiments, err := f.open(ctx, s, ids)
	if err != nil {
		return err
	}
	tableOf := export.RowTable
	if f.table.value == "effects" {
		tableOf = export.EffectTable
	}
	return results.WriteFile(f.out, results.Public, func(to io.Writer) error {
		return format.Write(tableOf(experiments...), to)
	})
}

// choose gives the ids of experiments, which may be prefixes and may repeat.
func (f *exportFlags) choose(ctx context.Context, s *session, args []string) (ids []string, err error) {
	switch {
	case f.hasFilters() && len(args) > 0:
		return nil, badInput(errors.New("give either ids, or --name and --label"))
	case f.hasFilters():
		return s.idsMatching(ctx, f.filters)
	case len(args) == 0:
		return []string{"latest"}, nil
	}
	for _, id := range args {
		named, err := s.stepsOrItself(ctx, id)
		if err != nil {
			return nil, err
		}
		ids = append(ids, named...)
	}
	return ids, nil
}

// idsMatching leaves out the runs that only took a profile, whose timings the profiler has changed.
func (s *session) idsMatching(ctx context.Context, filters *pb.ListRequest) (ids []string, err error) {
	if err := experiment.CheckFilters(filters); err != nil {
		return nil, badInput(err)
	}
	all, err := s.ListMatching(ctx, filters)
	for _, e := range all {
		if e.ProfileOf == "" {
			ids = append(ids, e.Id)
		}
	}
	if err == nil && len(ids) == 0 {
		return nil, badInput(errors.New("no experiment has that name and those labels; `orchestrator list` shows them"))
	}
	return ids, err
}

// stepsOrItself gives the experiments of a study.
func (s *session) stepsOrItself(ctx context.Context, id string) (ids []string, err error) {
	if !study.IsID(id) {
		return []string{id}, nil
	}
	found, err := s.FindStudy(ctx, id)
	for _, step := range found.GetStatus().GetSteps() {
		ids = append(ids, step.Experiment.Id)
	}
	return ids, err
}

// open gives each experiment once, oldest first.
func (f *exportFlags) open(ctx context.Context, s *session, ids []string) (all []export.Experiment, err error) {
	for _, id := range ids {
		snapshot, err := s.Exported(ctx, id)
		if err != nil {
			return nil, err
		}
		whole := snapshot.Experiment.Id
		all = append(all, export.Experiment{
			Snapshot: snapshot,
			Rows:     f.rows(ctx, s, whole),
			Analysis: func() (*document.Document, error) { return s.Analysis(ctx, whole) },
		})
	}
	inOrder := func(a, b export.Experiment) int {
		x, y := a.Snapshot.Experiment, b.Snapshot.Experiment
		return cmp.Or(cmp.Compare(x.SubmittedUnixUs, y.SubmittedUnixUs), cmp.Compare(x.Id, y.Id))
	}
	slices.SortFunc(all, inOrder)
	return slices.CompactFunc(all, func(a, b export.Experiment) bool { return inOrder(a, b) == 0 }), nil
}

// rows downloads an experiment when its turn comes, so that only one is on the disk at a time.
func (f *exportFlags) rows(ctx context.Context, s *session, id string) iter.Seq2[export.Row, error] {
	return func(yield func(export.Row, error) bool) {
		b, err := s.Download(ctx, id, false)
		if err != nil {
			yield(export.Row{}, fmt.Errorf("experiment %s: %w", id, err))
			return
		}
		defer b.Close()
		attempts := export.Current(b.Snapshot)
		if f.allAttempts {
			attempts = b.Snapshot.Attempts
		}
		export.Rows(b.Snapshot, attempts, b.Records)(yield)
	}
}
