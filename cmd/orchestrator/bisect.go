package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/revisions"
	"github.com/orchestrator/orchestrator/internal/study"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

type bisectFlags struct {
	studyFlags
	variable, lane, values string
	arm, metric            string
	repo, good, bad        string
	inline                 []string
}

func bisectCommand() *cobra.Command {
	var f bisectFlags
	cmd := &cobra.Command{
		Use:   "bisect PLAN --var V (--repo DIR --good G --bad B | --values FILE | --value X...)",
		Short: "Find the commit, or other value, at which an arm regressed",
		Long: `Find the value of a variable at which the plan's first arm regressed, by the metric and lane of its
first gate. The search allows for noise, and skips what does not build or run. A value is named only when a fresh
experiment confirms it against the one before; otherwise the answer is a range.

Exit codes: 0 named, 3 a range or not reproduced, 4 the good or the bad end is broken.`,
		Example: examples("bisect plan.yaml --var rev --repo ~/vllm --good v0.11.0 --bad main",
			"bisect plan.yaml --var tag --values nightlies.txt"),
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.bisect(cmd.Context(), args[0]) },
	}
	cmd.Flags().StringVar(&f.variable, "var", "", "the plan's variable that takes each commit or value")
	cmd.Flags().StringVar(&f.repo, "repo", ".", "the git repository to list commits from; it is only read")
	cmd.Flags().StringVar(&f.good, "good", "", "a commit from before the regression")
	cmd.Flags().StringVar(&f.bad, "bad", "HEAD", "a commit that has the regression")
	cmd.Flags().StringVar(&f.values, "values", "", "a file with one value a line, from the good one to the bad one")
	cmd.Flags().StringVar(&f.lane, "lane", "", "go by the first gate on this lane")
	cmd.Flags().StringArrayVar(&f.inline, "value", nil, "one value; repeat it, from the good one to the bad one")
	cmd.Flags().StringVar(&f.arm, "arm", "", "the arm to run (default the plan's first)")
	cmd.Flags().StringVar(&f.metric, "metric", "", "go by this metric's mean, in place of a gate")
	f.add(cmd)
	cmd.MarkFlagsMutuallyExclusive("values", "value")
	for _, ofGit := range []string{"repo", "good", "bad"} {
		cmd.MarkFlagsMutuallyExclusive("values", ofGit)
		cmd.MarkFlagsMutuallyExclusive("value", ofGit)
	}
	return cmd
}

func (f *bisectFlags) bisect(ctx context.Context, path string) error {
	bisection, err := unlessInterrupted(ctx, func() (*pb.Bisection, error) {
		listed, err := f.list(ctx)
		b := &pb.Bisection{Variable: f.variable, Revisions: listed, Lane: f.lane, Arm: f.arm, Metric: f.metric}
		return b, badInput(err)
	})
	if err != nil {
		return err
	}
	f.plan.selection = study.BisectedArm(bisection)
	p, err := f.plan.load(ctx, path)
	if err != nil {
		return err
	}
	listed := bisection.Revisions
	gate := p.schedule.Gates[0]
	fmt.Fprintln(os.Stderr, text.Line(fmt.Sprintf("%d values of %s, from %s to %s, by %s %s in lane %s",
		len(listed), f.variable, listed[0].Value, listed[len(listed)-1].Value, gate.Stat, gate.Metric, gate.Lane)))
	return f.startChecked(ctx, p, &pb.StudySpec{Kind: study.Bisect, Bisection: bisection})
}

func (f *bisectFlags) list(ctx context.Context) ([]*pb.Revision, error) {
	_, alsoSet := f.plan.set[f.variable]
	switch {
	case f.variable == "":
		return nil, errors.New("bisect needs --var, the plan's variable that takes each commit or value")
	case alsoSet:
		return nil, fmt.Errorf("bisect chooses the values of %s, so --set cannot give it one", f.variable)
	case f.values != "":
		return revisions.FromFile(f.values)
	case len(f.inline) > 0:
		return revisions.FromValues(f.inline)
	case f.good == "":
		return nil, errors.New("bisect needs --good, a commit from before the regression, or a file of --values")
	}
	return revisions.FromGit(ctx, f.repo, f.good, f.bad)
}
