package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/report"
	"github.com/orchestrator/orchestrator/internal/rpc/client"
	"github.com/orchestrator/orchestrator/internal/study"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// studyFlags are those of the commands that start a study.
type studyFlags struct {
	runFlags
	plan        planFlags
	maxLaunches uint32
	dryRun      bool
}

func (f *studyFlags) add(cmd *cobra.Command) {
	f.plan = planFlags{set: assignments{}, listOnly: true}
	cmd.Flags().Var(f.plan.set, "set", "override one of the plan's vars")
	cmd.Flags().Uint32Var(&f.maxLaunches, "max-launches", 0, "start no step that would take the study past this many")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "check the plan, say the expected cost, and launch nothing")
	f.runFlags.add(cmd)
	f.addPriority(cmd)
	cmd.Flags().Lookup("detach").Usage = "print the study's id and leave it running on the controller"
	cmd.Flags().Lookup("json").Usage = "print the result as JSON, and nothing else, on standard output"
	cmd.Flags().Lookup("out").Usage = "also write the reports, and the confirmation's bundle, to this folder"
	cmd.Flags().Lookup("allow-inconclusive").Usage = "exit 0 when nothing is confirmed"
}

// start runs a study of the plan at a path. The spec holds what is particular to its kind.
func (f *studyFlags) start(ctx context.Context, path string, spec *pb.StudySpec) error {
	p, err := f.plan.load(ctx, path)
	if err != nil {
		return err
	}
	return f.startChecked(ctx, p, spec)
}

func (f *studyFlags) startChecked(ctx context.Context, p *checkedPlan, spec *pb.StudySpec) error {
	spec.Plan = p.Plan
	spec.MaxLaunches = f.maxLaunches
	if err := announce(spec); err != nil || f.dryRun {
		return err
	}
	return f.submitAndRun(ctx, p, func(ctx context.Context, s *session, localDir string) (client.Job, error) {
		request := &pb.SubmitStudyRequest{
			Spec: spec, IdempotencyKey: rand.Text(), LocalDir: localDir, Priority: f.priority.value,
		}
		return s.SubmitStudy(ctx, request, p.dir)
	})
}

// announce refuses a study that cannot run, and otherwise says what it will cost.
func announce(spec *pb.StudySpec) error {
	subject, err := study.NewSubject(spec, 0)
	if err != nil {
		return err
	}
	expected, err := study.Check(subject)
	if err != nil {
		return badInput(err)
	}
	cost := "expect about " + text.Count(expected, "launch")
	if spec.MaxLaunches > 0 {
		cost += fmt.Sprintf(", and at most %d", spec.MaxLaunches)
	}
	fmt.Fprintf(os.Stderr, "%s %s: %s\n", spec.Kind, text.Line(subject.Outline.Name), cost)
	return nil
}

// concludeStudy prints a study's result and exits by its verdict.
func (f *resultFlags) concludeStudy(ctx context.Context, s *session, id string) error {
	d, err := s.StudyReport(ctx, id)
	if err != nil {
		return err
	}
	return f.showStudy(ctx, s, d, "text")
}

func (f *resultFlags) showStudy(ctx context.Context, s *session, d *document.Study, format string) error {
	s.directCommands(d, f.out)
	err := f.publish(report.OfStudy(d), format)
	if d.Confirmation != nil {
		err = errors.Join(err, f.saveBundle(ctx, s, d.Confirmation.ID))
	}
	if err != nil {
		return err
	}
	return exitOf(d.Finished(), d.Verdict, f.allowInconclusive)
}

func (f *resultFlags) printStudy(ctx context.Context, s *session, id, format string) error {
	d, err := s.StudyReport(ctx, id)
	if err != nil {
		return err
	}
	s.directCommands(d, "")
	return f.print(report.OfStudy(d), format)
}
