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
	// priority is nil for a command that makes no new job.
	priority *choice
}

func (f *runFlags) add(cmd *cobra.Command) {
	f.addFlags(cmd)
	f.resultFlags.add(cmd)
	cmd.Flags().BoolVar(&f.detach, "detach", false, "print the experiment's id and leave it running on the controller")
	cmd.Flags().DurationVar(&f.agentWait, "wait-for-agents", 0,
		"cancel once the connected agents have been unable to run it for this long (default: no limit)")
	cmd.MarkFlagsMutuallyExclusive("detach", "out")
	cmd.MarkFlagsMutuallyExclusive("detach", "wait-for-agents")
}

// addPriority is for the commands that make a new experiment or study.
func (f *runFlags) addPriority(cmd *cobra.Command) {
	f.priority = choiceFlag(cmd, "priority", experiment.Priorities...)
	cmd.Flags().Lookup("priority").Usage = "on a fleet: high takes the next free agents, and low only idle ones"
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
	flags.addPriority(cmd)
	return cmd
}

func (f *runFlags) submit(ctx context.Context, p *checkedPlan) error {
	if err := experiment.CheckLabels(f.labels); err != nil {
		return badInput(err)
	}
	return f.submitAndRun(ctx, p, func(ctx context.Context, s *session, localDir string) (client.Job, error) {
		request := &pb.SubmitRequest{
			Plan: p.Plan, IdempotencyKey: rand.Text(), Labels: f.labels, LocalDir: localDir, Priority: f.priority.value,
		}
		return s.Submit(ctx, request, p.dir)
	})
}

// submission sends a job to the controller. The folder is empty unless the job is to run on local agents.
type submission func(ctx context.Context, s *session, localDir string) (client.Job, error)

// submitAndRun starts an experiment or a study of a plan, and sees it to its end.
func (f *runFlags) submitAndRun(ctx context.Context, p *checkedPlan, submit submission) error {
	agents, err := f.prepare(ctx, p)
	if err != nil {
		return err
	}
	localDir := ""
	if agents != nil {
		localDir = p.dir
	}
	return f.use(ctx, func(ctx context.Context, s *session) error {
		s.waitOutBreaks()
		job, err := submit(ctx, s, localDir)
		if err != nil {
			return err
		}
		return f.run(ctx, s, job, agents)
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

// agentsToRunAgain gives the local agents for a stored plan, and their folder. A named controller needs neither.
func (f *runFlags) agentsToRunAgain(
	ctx context.Context, schedule *pb.Schedule, storedDir string,
) (agents *embedded.Agents, dir string, err error) {
	if f.address() != "" {
		return nil, "", nil
	}
	if agents, err = f.localAgents(ctx, schedule); err != nil {
		return nil, "", err
	}
	dir, err = folderOr(storedDir)
	return agents, dir, err
}

// run sees a job to its end, with local agents if they are given.
func (f *runFlags) run(ctx context.Context, s *session, job client.Job, agents *embedded.Agents) error {
	if f.detach {
		return f.printDetached(job)
	}
	ctx, err := s.attend(ctx, job.GetId(), agents)
	if err != nil {
		return err
	}
	return f.conclude(ctx, s, job.GetId())
}

func (f *runFlags) printDetached(job client.Job) error {
	if f.json {
		return printMessage(job)
	}
	_, err := fmt.Println(job.GetId())
	return err
}
