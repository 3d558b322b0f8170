package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/embedded"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/rpc/client"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// runFlags are those of the commands that run an experiment.
type runFlags struct {
	connection
	resultFlags
	detach bool
	labels assignments
}

func (f *runFlags) add(cmd *cobra.Command) {
	f.addFlags(cmd)
	f.resultFlags.add(cmd)
	cmd.Flags().BoolVar(&f.detach, "detach", false, "print the experiment's id and leave it running on the controller")
	cmd.MarkFlagsMutuallyExclusive("detach", "out")
}

// addLabels is for the commands that make a new experiment.
func (f *runFlags) addLabels(cmd *cobra.Command) {
	f.labels = assignments{}
	cmd.Flags().Var(f.labels, "label", "mark the experiment, for list and history")
}

func submitCommand() *cobra.Command {
	var plan planFlags
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "submit PLAN",
		Short: "Run a plan and print its verdict",
		Args:  cobra.ExactArgs(1),
		Long:  "Run a plan and print its verdict. Ctrl-C cancels it, stops its servers and keeps its rows.",
		Example: examples(
			"submit plan.yaml --set model=Qwen/Qwen3-8B --out results",
			"submit plan.yaml --controller bench:7700 --token-file me.token --detach",
		),
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := plan.load(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return flags.submit(cmd.Context(), p)
		},
	}
	plan.add(cmd)
	plan.part.add(cmd)
	flags.add(cmd)
	flags.addLabels(cmd)
	return cmd
}

func (f *runFlags) submit(ctx context.Context, p *checkedPlan) error {
	if err := experiment.CheckLabels(f.labels); err != nil {
		return badInput(err)
	}
	request := &pb.SubmitRequest{Plan: p.Plan, IdempotencyKey: rand.Text(), Labels: f.labels}
	agents, err := f.prepare(ctx, p)
	if err != nil {
		return err
	}
	if agents != nil {
		request.LocalDir = p.dir
	}
	return f.use(ctx, func(ctx context.Context, s *session) error {
		s.waitOutBreaks()
		e, err := s.Submit(ctx, request, p.dir)
		if err != nil {
			return err
		}
		return f.run(ctx, s, e, agents)
	})
}

// prepare does what can fail before anything is submitted. With a named controller it returns no agents.
func (f *runFlags) prepare(ctx context.Context, p *checkedPlan) (agents *embedded.Agents, err error) {
	if f.address() == "" {
		agents, err = f.localAgents(ctx, p.schedule)
		if err != nil {
			return nil, err
		}
	}
	if err := f.prepareOutput(); err != nil {
		return nil, err
	}
	for _, warning := range credential.MaskedSchedule(p.schedule).Warnings {
		warn(warning)
	}
	return agents, nil
}

func (f *runFlags) localAgents(ctx context.Context, schedule *pb.Schedule) (*embedded.Agents, error) {
	if f.detach {
		return nil, badInput(errors.New("--detach needs a named controller; an embedded one ends with this command"))
	}
	return embedded.AgentsFor(ctx, schedule)
}

func resumeCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "resume [ID]",
		Short: "Continue a cancelled or interrupted experiment",
		Long: `Continue a cancelled or interrupted experiment. Its complete blocks are kept, and a verdict is never
reopened; extend gives more blocks to an inconclusive one.`,
		Example:           examples("resume latest"),
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: flags.completeID,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := flags.prepareOutput(); err != nil {
				return err
			}
			return flags.use(cmd.Context(), func(ctx context.Context, s *session) error {
				return flags.resume(ctx, s, idOrLatest(args))
			})
		},
	}
	flags.add(cmd)
	return cmd
}

func (f *runFlags) resume(ctx context.Context, s *session, id string) error {
	if found, err := s.FindStudy(ctx, id); err != nil {
		return err
	} else if found != nil {
		return f.resumeStudy(ctx, s, found)
	}
	snapshot, err := s.Snapshot(ctx, id)
	if err != nil {
		return err
	}
	e := snapshot.Experiment
	var agents *embedded.Agents
	if e.Local && s.embedded != nil && e.Verdict == "" {
		agents, err = f.localAgents(ctx, snapshot.Schedule)
		if err != nil {
			return err
		}
	}
	resumed, err := client.Start(ctx, s.Client, s.Experiments.Resume, &pb.ResumeRequest{Id: e.Id})
	if err != nil {
		return err
	}
	s.waitOutBreaks()
	return f.run(ctx, s, resumed.Experiment, agents)
}

// run sees an experiment to its end, with local agents if they are given.
func (f *runFlags) run(ctx context.Context, s *session, e *pb.Experiment, agents *embedded.Agents) error {
	if f.detach && f.json {
		return printMessage(e)
	}
	if f.detach {
		_, err := fmt.Println(e.Id)
		return err
	}
	last, err := s.followOrCancel(ctx, e.Id, agents)
	if err != nil {
		return fmt.Errorf("%w\nThe rows so far are kept; to go on: orchestrator resume %s", err, e.Id)
	}
	if agents != nil && last.GetExperiment().GetVerdict() != "" {
		s.removeAgentData(e.Id)
	}
	return f.conclude(s.pastCancel(ctx), s, e.Id)
}

// pastCancel lets a cancelled run show its result, though no break is waited out for it.
func (s *session) pastCancel(ctx context.Context) context.Context {
	if ctx.Err() == nil {
		return ctx
	}
	s.OnBreak = nil
	return context.WithoutCancel(ctx)
}

func (s *session) removeAgentData(id string) {
	if err := s.embedded.RemoveAgentData(id); err != nil {
		warn(err.Error())
	}
}
