package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/results/benchfile"
	"github.com/orchestrator/orchestrator/internal/results/bundle"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/report"
	"github.com/orchestrator/orchestrator/internal/study/compare"
)

type compareFlags struct {
	connection
	resultFlags
	sides   sideFlags
	options compare.Options
}

func compareCommand() *cobra.Command {
	var flags compareFlags
	cmd := &cobra.Command{
		Use:   "compare --baseline X... --candidate Y...",
		Short: "Compare results that were not run together; it never recommends",
		Long: `Compare what cannot be interleaved, such as two drivers or two GPU models. Each X and Y is an
experiment's id or a bundle, with :ARM if it has several arms; or a result file of vllm bench serve, SGLang's
client, AIPerf or GuideLLM, with :LABEL if its runs have several. Each run in a file counts as one launch.

The intervals are unpaired: they cover how launches vary within a side, and not the day or the host. With one launch
on a side there is none. The exit code is 0 whatever the difference.`,
		Example: examples(
			"compare --baseline old/*.json --candidate new/*.json",
			"compare --baseline a100/bundle.zip:main --candidate latest:main --lane chat",
		),
	}
	flags.sides.add(cmd)
	format := choiceFlag(cmd, "format", report.FormatNames()...)
	f := cmd.Flags()
	f.StringArrayVar(&flags.options.Lanes, "lane", nil, "compare only this lane, or those whose names start with it")
	f.StringVar(&flags.options.Metric, "metric", "", "the primary metric, in place of each lane's own")
	f.BoolVar(&flags.json, "json", false, "print the comparison as JSON")
	addOutFlag(cmd, &flags.out, "also write the reports to this folder")
	flags.addVerbose(cmd)
	flags.addFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		d, err := flags.compare(cmd.Context(), args)
		if err != nil {
			return err
		}
		if err := flags.prepareOutput(); err != nil {
			return err
		}
		return flags.publish(report.OfComparison(d), format.value)
	}
	return cmd
}

// sideFlags notes where each side's flag stood among the arguments, so that a shell's glob can follow it.
type sideFlags struct{ given []sideStart }

type sideStart struct {
	side, first string
	// argumentsBefore counts those that are no flag's value.
	argumentsBefore int
}

// sideFlag is --baseline or --candidate.
type sideFlag struct {
	name  string
	sides *sideFlags
	flags *pflag.FlagSet
}

func (*sideFlag) String() string { return "" }
func (*sideFlag) Type() string   { return "X..." }

func (f *sideFlag) Set(value string) error {
	if value == "" || strings.HasPrefix(value, "--") {
		return errors.New("expected an experiment, a bundle or a result file")
	}
	f.sides.given = append(f.sides.given, sideStart{side: f.name, first: value, argumentsBefore: f.flags.NArg()})
	return nil
}

func (s *sideFlags) add(cmd *cobra.Command) {
	for _, name := range []string{"baseline", "candidate"} {
		cmd.Flags().Var(&sideFlag{name: name, sides: s, flags: cmd.Flags()}, name, "the results of the "+name)
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
}

// sort gives each argument to the side that was named last before it.
func (s *sideFlags) sort(args []string) (map[string][]string, error) {
	if s.given[0].argumentsBefore > 0 {
		return nil, badInput(fmt.Errorf("%s stands before --baseline and --candidate, so it is on no side", args[0]))
	}
	sorted := map[string][]string{}
	for _, start := range slices.Backward(s.given) {
		sorted[start.side] = slices.Concat([]string{start.first}, args[start.argumentsBefore:], sorted[start.side])
		args = args[:start.argumentsBefore]
	}
	return sorted, nil
}

func (f *compareFlags) compare(ctx context.Context, args []string) (*document.Comparison, error) {
	named, err := f.sides.sort(args)
	if err != nil {
		return nil, err
	}
	baseline, err := f.readAll(ctx, named["baseline"])
	if err != nil {
		return nil, err
	}
	candidate, err := f.readAll(ctx, named["candidate"])
	if err != nil {
		return nil, err
	}
	d, err := compare.Compare(baseline, candidate, f.options)
	return d, badInput(err)
}

func (f *compareFlags) readAll(ctx context.Context, names []string) (sources []compare.Source, err error) {
	for _, name := range names {
		source, err := f.read(ctx, name)
		if err != nil {
			return nil, err
		}
		sources = append(sources, source)
	}
	return sources, nil
}

var experimentID = regexp.MustCompile(`^([0-9a-f]+|latest)$`)

// read takes a name for a file if there is one, so that only an id needs a controller.
func (f *compareFlags) read(ctx context.Context, name string) (source compare.Source, err error) {
	if path, arm, found := splitAtFile(name); found {
		read, err := unlessInterrupted(ctx, func() (*compare.Source, error) {
			source, err := readSourceFile(path, arm)
			return &source, badInput(err)
		})
		if err != nil {
			return source, err
		}
		return *read, nil
	}
	id, arm, _ := strings.Cut(name, ":")
	if !experimentID.MatchString(id) {
		return source, badInput(fmt.Errorf("%s is neither a file nor an experiment's id", name))
	}
	err = f.use(ctx, func(ctx context.Context, s *session) error {
		b, err := s.Download(ctx, id, false)
		if err != nil {
			return err
		}
		defer b.Close()
		source, err = sourceOf(b.Snapshot.Experiment.Id, b, arm)
		return badInput(err)
	})
	return source, err
}

// splitAtFile finds the longest start of PATH:ARM that exists, since both may hold colons.
func splitAtFile(name string) (path, arm string, found bool) {
	for end := len(name); end > 0; end = strings.LastIndex(name[:end], ":") {
		if _, err := os.Stat(name[:end]); !errors.Is(err, fs.ErrNotExist) {
			return name[:end], strings.TrimPrefix(name[end:], ":"), true
		}
	}
	return "", "", false
}

func readSourceFile(path, arm string) (compare.Source, error) {
	b, err := bundle.Open(path)
	switch {
	case err == nil:
		defer b.Close()
		return sourceOf(path, b, arm)
	case errors.Is(err, fs.ErrNotExist):
		return compare.Source{}, fmt.Errorf("%w\nFor a folder, name its files, as in %s or %s",
			err, filepath.Join(path, "*.json"), filepath.Join(path, "bundle.zip"))
	case !errors.Is(err, bundle.ErrNotBundle):
		return compare.Source{}, err
	}
	file, err := os.Open(path)
	if err != nil {
		return compare.Source{}, err
	}
	defer file.Close()
	source, err := benchfile.Read(path, arm, file)
	if err != nil {
		return source, fmt.Errorf("%s: %w", path, err)
	}
	return source, nil
}

// sourceOf analyses the rows again, so that both sides' figures come from one build.
func sourceOf(name string, b *bundle.Bundle, arm string) (compare.Source, error) {
	d, err := analysis.Analyze(b.Snapshot, b.Records)
	if err != nil {
		return compare.Source{}, fmt.Errorf("%s: %w", name, err)
	}
	return compare.FromExperiment(name, b.Snapshot.Schedule, d, arm)
}
