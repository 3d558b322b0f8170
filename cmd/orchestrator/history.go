package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/embedded"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/report"
	"github.com/orchestrator/orchestrator/internal/study"
	"github.com/orchestrator/orchestrator/internal/study/history"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

type historyFlags struct {
	runFlags
	query           pb.HistoryRequest
	format          *choice
	confirm, dryRun bool
	maxLaunches     uint32
}

func historyCommand() *cobra.Command {
	f := &historyFlags{query: pb.HistoryRequest{Labels: map[string]string{}}}
	cmd := &cobra.Command{
		Use:   "history NAME",
		Short: "Show the experiments of one name over time, with their changes",
		Long: `Show the experiments of one name over time, and scan each series for a step. A step is only a
suspect until --confirm has run the candidate from before it against the newest.

Exit codes: 1 a confirmed regression, 4 the latest run is invalid, 3 a suspect or a missing figure, else 0.`,
		Example: examples("history nightly", "history nightly --label branch=main --confirm",
			"history nightly --metric ttft --format html > history.html"),
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			f.query.Name = args[0]
			if !f.confirm && (f.detach || f.dryRun || f.maxLaunches > 0) {
				return badInput(errors.New("--detach, --dry-run and --max-launches apply only with --confirm"))
			}
			if err := f.prepareOutput(); err != nil {
				return err
			}
			return f.use(cmd.Context(), f.run)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.confirm, "confirm", false, "test the suspects with fresh experiments")
	flags.StringVar(&f.query.Lane, "lane", "", "only this lane, or the lanes under it")
	flags.StringVar(&f.query.Metric, "metric", "", "follow this metric (default each lane's primary one)")
	flags.Var(assignments(f.query.Labels), "label", "only the experiments with this label")
	flags.Uint32Var(&f.maxLaunches, "max-launches", 0, "take at most this many in all to confirm")
	flags.BoolVar(&f.dryRun, "dry-run", false, "say what confirming would cost, and launch nothing")
	f.format = choiceFlag(cmd, "format", report.FormatNames()...)
	f.add(cmd)
	f.addPriority(cmd)
	flags.Lookup("detach").Usage = "print the ids of the confirmations, and leave them running on the controller"
	flags.Lookup("json").Usage = "print the history as JSON, and nothing else, on standard output"
	flags.Lookup("out").Usage = "also write the reports, and the confirmation's bundle, to this folder"
	flags.Lookup("allow-inconclusive").Usage = "exit 0 for a suspect or a missing figure"
	return cmd
}

func (f *historyFlags) run(ctx context.Context, s *session) error {
	isShort := slices.Contains([]string{"text", "markdown", "summary"}, f.format.value)
	if !f.confirm && !f.json && f.out == "" && isShort {
		f.query.Points = history.Window
	}
	d, err := s.History(ctx, &f.query)
	if err != nil {
		return err
	}
	if f.confirm {
		d, err = f.confirmAll(ctx, s, d)
	}
	if err != nil || d == nil {
		return err
	}
	return f.showStudy(context.WithoutCancel(ctx), s, d, f.format.value)
}

// confirmAll tests the suspects of a history, and returns the document to show. It has none for detached studies.
func (f *historyFlags) confirmAll(ctx context.Context, s *session, d *document.Study) (*document.Study, error) {
	var studies []*document.Study
	var obstacles []document.Finding
	spent := 0
	for _, suspects := range study.SuspectsIn(d.History) {
		c, err := f.prepare(ctx, s, d, suspects, spent)
		if why, found := errors.AsType[obstacle](err); found {
			warn(why.Line())
			obstacles = append(obstacles, why.Finding)
			continue
		} else if err != nil {
			return nil, err
		}
		done, err := f.test(ctx, s, c)
		switch {
		case err != nil:
			return nil, err
		case done == nil:
			spent += c.expected
		case !done.Finished():
			return done, nil
		default:
			spent += done.Launches
			studies = append(studies, done)
		}
	}
	if f.detach && !f.dryRun && spent > 0 {
		return nil, nil
	}
	d, err := s.History(ctx, &f.query)
	if err != nil {
		return nil, err
	}
	d.Findings = append(obstacles, d.Findings...)
	for _, done := range studies {
		history.AddStudy(d, done)
	}
	return d, nil
}

// obstacle keeps some suspects from being tested, and lets the others go on.
type obstacle struct{ document.Finding }

func (o obstacle) Error() string { return o.Message }

func cannotTest(code finding.Code, suspect document.Change, cause error) error {
	message := fmt.Sprintf("the suspect at %s was not tested: %v", suspect.Experiment, cause)
	return obstacle{document.Finding{Code: code, Effect: finding.NoPass, Lane: suspect.Lane, Message: message}}
}

// confirmation is a study that is ready to submit.
type confirmation struct {
	study.Subject
	expected int
	// dir is the later plan's folder, if that ran embedded.
	dir string
}

func (f *historyFlags) prepare(
	ctx context.Context, s *session, d *document.Study, suspects study.Suspects, spent int,
) (c confirmation, err error) {
	first := suspects[0]
	stored, err := offerBisections(ctx, s, d.History, suspects)
	if err != nil {
		return c, err
	}
	earlier, later := stored[first.Earlier.Experiment], stored[first.Later.Experiment]
	c.dir = later.Experiment.LocalDir
	spec, err := suspects.Spec(d.History, earlier, later)
	if err == nil {
		c.Subject, err = study.NewSubject(spec, 0)
	}
	if err == nil {
		c.expected, err = study.Check(c.Subject)
	}
	if err != nil {
		return c, cannotTest(finding.Untestable, first, err)
	}
	if f.maxLaunches == 0 {
		return c, nil
	}
	spec.MaxLaunches = uint32(max(1, int(f.maxLaunches)-spent))
	c.expected, err = study.Check(c.Subject)
	switch {
	case err == nil:
		return c, nil
	case spent == 0:
		return c, badInput(err)
	}
	return c, cannotTest(finding.LaunchBound, first, fmt.Errorf("--max-launches %d is used up", f.maxLaunches))
}

// offerBisections gives each suspect the command to suggest if it is confirmed. It returns the experiments it read.
func offerBisections(
	ctx context.Context, s *session, h *document.History, suspects study.Suspects,
) (stored map[string]*pb.Snapshot, err error) {
	stored = map[string]*pb.Snapshot{}
	for i, suspect := range suspects {
		span := study.Span(h, suspect)
		for _, point := range span {
			if stored[point.Experiment] != nil {
				continue
			}
			if stored[point.Experiment], err = s.Snapshot(ctx, point.Experiment); err != nil {
				return nil, err
			}
		}
		suspects[i].Bisect = ""
		if offer, ok := study.OfferFor(suspect, span, stored); ok {
			suspects[i].Bisect = suggestBisect(ctx, offer, stored[suspect.Later.Experiment])
		}
	}
	return stored, nil
}

// test returns the study's document, or nothing if it did not wait for one.
func (f *historyFlags) test(ctx context.Context, s *session, c confirmation) (_ *document.Study, err error) {
	fmt.Fprintf(os.Stderr, "history %s: %s against %s: expect at most %s\n", text.Line(c.Outline.Name),
		c.Outline.Arms[1].Name, c.Outline.Arms[0].Name, text.Count(c.expected, "launch"))
	if f.dryRun {
		return nil, nil
	}
	request := &pb.SubmitStudyRequest{Spec: c.Spec, IdempotencyKey: rand.Text(), Priority: f.priority.value}
	var agents *embedded.Agents
	if agents, request.LocalDir, err = f.agentsToRunAgain(ctx, c.Outline, c.dir); err != nil {
		return nil, err
	}
	s.waitOutBreaks()
	submitted, err := s.SubmitStudy(ctx, request, request.LocalDir)
	if err != nil {
		return nil, err
	}
	if f.detach {
		return nil, f.printDetached(submitted)
	}
	ctx, err = s.attend(ctx, submitted.Id, agents)
	if err != nil {
		return nil, err
	}
	return s.StudyReport(ctx, submitted.Id)
}

// folderOr gives the working folder in place of one that is gone, as a CI job's is.
func folderOr(dir string) (string, error) {
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return dir, nil
	}
	return os.Getwd()
}
