package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/diagnose/kernels"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/bundle"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/report"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

type explainFlags struct {
	runFlags
	profileFlags
	format *choice
	traces bool
}

func explainCommand() *cobra.Command {
	f := &explainFlags{}
	cmd := &cobra.Command{
		Use:   "explain [ID|FILE]",
		Short: "Say why an experiment's arms differ",
		Long: `Say why an experiment's arms differ: where the time went, what really ran, which counters moved, and
which operations of its profiler traces. A study is explained by its confirmation.

--profile launches the baseline and one candidate again, unmeasured, under the profiler of vLLM or SGLang.
--traces compares traces that you have: two files, or two folders. The files in a folder are the ranks of
one launch, and its subfolders are launches, which are paired in the order of their names.

It exits 0 whatever the verdict, which it never changes.`,
		Example: examples("explain latest", "explain latest --profile",
			"explain results/bundle.zip --format html > why.html", "explain --traces before.json.gz after.json.gz"),
		ValidArgsFunction: f.completeID,
		Args:              f.checkArguments,
		RunE:              func(cmd *cobra.Command, args []string) error { return f.explain(cmd.Context(), args) },
	}
	// JUnit is for verdicts.
	formats := slices.DeleteFunc(report.FormatNames(), func(name string) bool { return name == "junit" })
	f.format = choiceFlag(cmd, "format", formats...)
	cmd.Flags().BoolVar(&f.json, "json", false, "the same as --format json")
	cmd.Flags().BoolVar(&f.traces, "traces", false, "compare the baseline's trace files with the candidate's")
	f.addVerbose(cmd)
	f.addProfileFlags(cmd)
	f.addFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("traces", "profile")
	return cmd
}

func (f *explainFlags) checkArguments(cmd *cobra.Command, args []string) error {
	for _, name := range onlyWithProfile {
		if cmd.Flags().Changed(name) && !f.profile {
			return fmt.Errorf("--%s applies only with --profile", name)
		}
	}
	switch {
	case f.traces && len(args) != 2:
		return errors.New("--traces takes two files or folders: the baseline's, then the candidate's")
	case !f.traces && len(args) > 1:
		return errors.New("name one experiment, or compare two traces with --traces")
	}
	return nil
}

// explain takes a name for a file if there is one, so that only an id needs a controller.
func (f *explainFlags) explain(ctx context.Context, args []string) error {
	name := idOrLatest(args)
	var read func() (*report.Report, error)
	switch {
	case f.traces:
		read = func() (*report.Report, error) { return compareTraces(args[0], args[1]) }
	case !exists(name):
		return f.use(ctx, func(ctx context.Context, s *session) error { return f.explainStored(ctx, s, name) })
	case f.profile:
		return badInput(errors.New("--profile needs a stored experiment's id, since a bundle lacks the plan's files"))
	default:
		read = func() (*report.Report, error) { return explainFile(name) }
	}
	r, err := unlessInterrupted(ctx, func() (*report.Report, error) {
		r, err := read()
		return r, badInput(err)
	})
	if err != nil {
		return err
	}
	return f.print(*r, f.format.value)
}

func nothingToExplain(d *document.Document) error {
	return badInput(fmt.Errorf("experiment %s has nothing to explain: that takes two arms and a complete block", d.ID))
}

func explainFile(path string) (*report.Report, error) {
	d, err := analyzeFile(path, "")
	if err != nil {
		return nil, err
	}
	if d.Diagnosis == nil {
		return nil, nothingToExplain(d)
	}
	b, err := bundle.Open(path)
	if errors.Is(err, bundle.ErrNotBundle) {
		return new(report.OfDiagnosis(d)), nil
	} else if err != nil {
		return nil, err
	}
	defer b.Close()
	if traces := kernels.ArtifactsOf(b.Snapshot); traces != nil {
		err = b.VisitArtifacts(func(path string, content io.Reader) error {
			traces.Read(path, content)
			return nil
		})
		addKernels(d, traces)
	}
	return new(report.OfDiagnosis(d)), err
}

// addKernels leaves alone a candidate that has its rows already.
func addKernels(explained *document.Document, traces *kernels.Artifacts) {
	d := explained.Diagnosis
	found, notes := traces.Compare(explained.ID)
	found = slices.DeleteFunc(found, func(k document.Kernel) bool { return hasKernels(d, k.Candidate) })
	d.Kernels = append(d.Kernels, found...)
	for _, note := range notes {
		if !slices.Contains(d.Notes, note) {
			d.Notes = append(d.Notes, note)
		}
	}
}

func hasKernels(d *document.Diagnosis, candidate string) bool {
	return slices.ContainsFunc(d.Kernels, func(k document.Kernel) bool { return k.Candidate == candidate })
}

func (f *explainFlags) explainStored(ctx context.Context, s *session, name string) error {
	snapshot, err := s.experimentToExplain(ctx, name)
	if err != nil {
		return err
	}
	d, err := s.diagnosed(ctx, snapshot.Experiment.Id)
	if err != nil {
		return err
	}
	if f.profile {
		profile, err := f.runProfile(ctx, s, snapshot, d)
		if err != nil || profile == nil {
			return err
		}
		if err := s.addNewProfile(ctx, d, profile); err != nil {
			return err
		}
	}
	if err := s.addStoredTraces(ctx, d, snapshot); err != nil {
		return err
	}
	d.Origin = s.origin("")
	return f.print(report.OfDiagnosis(d), f.format.value)
}

// experimentToExplain gives a study's confirmation in place of the study.
func (s *session) experimentToExplain(ctx context.Context, id string) (*pb.Snapshot, error) {
	found, err := s.FindStudy(ctx, id)
	if err != nil {
		return nil, err
	}
	if found != nil {
		d, err := s.StudyReport(ctx, found.Status.Study.Id)
		if err != nil {
			return nil, err
		}
		if d.Confirmation == nil {
			return nil, badInput(fmt.Errorf("study %s has no confirmation to explain; "+
				"name one of its steps, which this lists: %s", d.ID, s.command("status", d.ID)))
		}
		id = d.Confirmation.ID
	}
	return s.Snapshot(ctx, id)
}

// diagnosed returns an experiment's stored analysis. One from before there were diagnoses gets one from its records.
func (s *session) diagnosed(ctx context.Context, id string) (*document.Document, error) {
	d, err := s.Analysis(ctx, id)
	if err != nil || d.Diagnosis != nil {
		return d, err
	}
	b, err := s.Download(ctx, id, false)
	if err != nil {
		return nil, err
	}
	defer b.Close()
	again, err := analysis.Analyze(b.Snapshot, b.Records)
	if err != nil {
		return nil, err
	}
	if again.Diagnosis == nil {
		return nil, nothingToExplain(d)
	}
	d.Diagnosis = again.Diagnosis
	return d, nil
}

// addStoredTraces gives each candidate the rows of its newest profile that has any, or else those of the experiment's
// own traces.
func (s *session) addStoredTraces(ctx context.Context, d *document.Document, explained *pb.Snapshot) error {
	request := &pb.ListRequest{ProfileOf: explained.Experiment.Id, State: experiment.Finished, Brief: true}
	profiles, err := s.ListMatching(ctx, request)
	if err != nil {
		return err
	}
	for _, listed := range profiles {
		profile, err := s.Snapshot(ctx, listed.Id)
		if err != nil {
			return err
		}
		if hasKernels(d.Diagnosis, profiledCandidate(profile)) {
			continue
		}
		run, err := s.Analysis(ctx, listed.Id)
		if err != nil {
			return err
		}
		if err := s.addProfile(ctx, d, profile, run); err != nil {
			return err
		}
	}
	return s.addTraces(ctx, d, explained)
}

func (s *session) addTraces(ctx context.Context, d *document.Document, snapshot *pb.Snapshot) error {
	traces := kernels.ArtifactsOf(snapshot)
	if traces == nil {
		return nil
	}
	wanted := func(artifact *pb.Artifact) bool { return traces.Wants(experiment.ArtifactPath(artifact)) }
	err := s.VisitArtifacts(ctx, snapshot.Experiment.Id, wanted, func(artifact *pb.Artifact, content io.Reader) error {
		traces.Read(experiment.ArtifactPath(artifact), content)
		return nil
	})
	addKernels(d, traces)
	return cmp.Or(context.Cause(ctx), err)
}
