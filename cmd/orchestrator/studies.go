package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/embedded"
	"github.com/orchestrator/orchestrator/internal/results"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/listing"
	"github.com/orchestrator/orchestrator/internal/results/render"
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
	request := &pb.SubmitStudyRequest{Spec: spec, IdempotencyKey: rand.Text()}
	agents, err := f.prepare(ctx, p)
	if err != nil {
		return err
	}
	if agents != nil {
		request.LocalDir = p.dir
	}
	return f.use(ctx, func(ctx context.Context, s *session) error {
		s.waitOutBreaks()
		submitted, err := s.SubmitStudy(ctx, request, p.dir)
		if err != nil {
			return err
		}
		return f.runStudy(ctx, s, submitted, agents)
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

// runStudy sees a study to its end, with local agents if they are given.
func (f *runFlags) runStudy(ctx context.Context, s *session, running *pb.Study, agents *embedded.Agents) error {
	if f.detach {
		return f.printDetached(running)
	}
	ctx, err := f.followStudy(ctx, s, running, agents)
	if err != nil {
		return err
	}
	return f.concludeStudy(ctx, s, running.Id)
}

func (f *runFlags) printDetached(running *pb.Study) error {
	if f.json {
		return printMessage(running)
	}
	_, err := fmt.Println(running.Id)
	return err
}

// followStudy returns once the study has stopped, with a context in which its result can still be read.
func (f *runFlags) followStudy(
	ctx context.Context, s *session, running *pb.Study, agents *embedded.Agents,
) (context.Context, error) {
	finished := false
	request := &pb.WatchStudyRequest{Id: running.Id, Owner: agents != nil}
	if err := s.attend(ctx, running.Id, agents, func(noteWait func(waiter)) error {
		return s.FollowStudy(ctx, request, func(status *pb.StudyStatus) {
			s.progress.ShowStudy(status)
			noteWait(status)
			finished = status.Study.Verdict != ""
		})
	}); err != nil {
		return nil, fmt.Errorf("%w\nThe steps so far are kept; to go on: orchestrator resume %s", err, running.Id)
	}
	if agents != nil && finished {
		s.removeAgentData(running.Id)
	}
	return s.pastCancel(ctx), nil
}

func (f *runFlags) resumeStudy(ctx context.Context, s *session, found *pb.GetStudyResponse) error {
	stopped := found.Status.Study
	var agents *embedded.Agents
	if stopped.LocalDir != "" && s.embedded != nil && stopped.Verdict == "" {
		subject, err := study.NewSubject(found.Spec, stopped.Seed)
		if err != nil {
			return err
		}
		agents, err = f.localAgents(ctx, subject.Outline)
		if err != nil {
			return err
		}
	}
	resumed, err := client.Start(ctx, s.Client, s.Studies.ResumeStudy, &pb.ResumeStudyRequest{Id: stopped.Id})
	if err != nil {
		return err
	}
	s.waitOutBreaks()
	return f.runStudy(ctx, s, resumed.Study, agents)
}

// concludeStudy prints a study's result and exits by its verdict.
func (f *resultFlags) concludeStudy(ctx context.Context, s *session, id string) error {
	d, err := s.StudyReport(ctx, id)
	if err != nil {
		return err
	}
	return f.showStudy(ctx, s, d, "text")
}

func (f *resultFlags) showStudy(ctx context.Context, s *session, d *document.Study, formatName string) error {
	format := report.FormatNamed(formatName)
	if f.json {
		format = report.FormatNamed("json")
	}
	s.directCommands(d)
	printErr := format.Write(os.Stdout, report.OfStudy(d))
	if errors.Is(printErr, syscall.EPIPE) {
		printErr = nil
	}
	if err := errors.Join(printErr, f.saveStudy(ctx, s, d)); err != nil {
		return err
	}
	return exitOf(d.Finished(), d.Verdict, f.allowInconclusive)
}

func (f *resultFlags) saveStudy(ctx context.Context, s *session, d *document.Study) error {
	if f.out == "" {
		return nil
	}
	err := results.SaveReport(f.out, report.OfStudy(d))
	if d.Confirmation != nil {
		err = errors.Join(err, f.saveBundle(ctx, s, d.Confirmation.ID))
	}
	return err
}

// studyAction is what a command does when its id is a study's.
type studyAction func(context.Context, *session, *pb.StudyStatus) error

// connectedOrStudy is connected for a command whose first argument may name a study.
func connectedOrStudy(
	cmd *cobra.Command, ofStudy studyAction, run func(context.Context, *session, []string) error,
) *cobra.Command {
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		found, err := s.FindStudy(ctx, idOrLatest(args))
		switch {
		case err != nil:
			return err
		case found != nil:
			return ofStudy(ctx, s, found.Status)
		}
		return run(ctx, s, args)
	})
}

func printStudyStatus(asJSON *bool) studyAction {
	return func(_ context.Context, _ *session, status *pb.StudyStatus) error {
		if *asJSON {
			return printMessage(status)
		}
		t := render.NewTerminal(os.Stdout)
		t.Say(listing.StudyLine(status))
		for _, reason := range status.Waiting {
			t.Say(reason)
		}
		if len(status.Steps) > 0 {
			t.Table(listing.Steps(status))
		}
		return t.Flush()
	}
}

func printStudyReport(format *choice) studyAction {
	return func(ctx context.Context, s *session, status *pb.StudyStatus) error {
		d, err := s.StudyReport(ctx, status.Study.Id)
		if err != nil {
			return err
		}
		s.directCommands(d)
		return report.FormatNamed(format.value).Write(os.Stdout, report.OfStudy(d))
	}
}

func (f *resultFlags) watchStudy(ctx context.Context, s *session, status *pb.StudyStatus) error {
	if err := f.prepareOutput(); err != nil {
		return err
	}
	s.waitOutBreaks()
	err := s.FollowStudy(ctx, &pb.WatchStudyRequest{Id: status.Study.Id}, s.progress.ShowStudy)
	s.progress.Clear()
	if err != nil {
		return err
	}
	return f.concludeStudy(ctx, s, status.Study.Id)
}

func cancelStudy(ctx context.Context, s *session, status *pb.StudyStatus) error {
	cancelled, err := client.Call(ctx, s.Client, s.Studies.CancelStudy, &pb.CancelStudyRequest{Id: status.Study.Id})
	if err != nil {
		return err
	}
	status.Study = cancelled.Study
	_, err = fmt.Println(text.Line(listing.StudyLine(status)))
	return err
}
