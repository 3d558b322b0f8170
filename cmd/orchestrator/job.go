package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/embedded"
	"github.com/orchestrator/orchestrator/internal/results/listing"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/results/render"
	"github.com/orchestrator/orchestrator/internal/rpc/client"
	"github.com/orchestrator/orchestrator/internal/study"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// jobStatus is how far an experiment or a study has come.
type jobStatus struct {
	// id is whole.
	id      string
	message proto.Message
	line    string
	waiting []string
	// parts lists its attempts and gangs, or its steps.
	parts []*page.Table
}

// describe takes the id of an experiment or a study, a unique prefix of one, or "latest".
func (s *session) describe(ctx context.Context, id string) (jobStatus, error) {
	found, err := s.FindStudy(ctx, id)
	if err != nil {
		return jobStatus{}, err
	}
	if status := found.GetStatus(); status != nil {
		job := jobStatus{id: status.Study.Id, message: status, line: listing.StudyLine(status), waiting: status.Waiting}
		if len(status.Steps) > 0 {
			job.parts = []*page.Table{listing.Steps(status)}
		}
		return job, nil
	}
	status, err := s.Status(ctx, id)
	if err != nil {
		return jobStatus{}, err
	}
	job := jobStatus{
		id: status.Experiment.Id, message: status, line: listing.StatusLine(status), waiting: status.Waiting,
	}
	if len(status.Attempts) > 0 {
		job.parts = append([]*page.Table{listing.Attempts(status)}, listing.Gangs(status)...)
	}
	return job, nil
}

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status [ID]",
		Short:   "Show an experiment's blocks, and why any are waiting",
		Args:    cobra.MaximumNArgs(1),
		Example: examples("status latest"),
	}
	asJSON := jsonFlag(cmd)
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		job, err := s.describe(ctx, idOrLatest(args))
		if err != nil {
			return err
		}
		if *asJSON {
			return printMessage(job.message)
		}
		t := render.NewTerminal(os.Stdout)
		t.Say(job.line)
		for _, reason := range job.waiting {
			t.Say(reason)
		}
		for _, table := range job.parts {
			t.Table(table)
		}
		return t.Flush()
	})
}

func watchCommand() *cobra.Command {
	var flags resultFlags
	cmd := &cobra.Command{
		Use:     "watch [ID]",
		Short:   "Follow an experiment and print its verdict",
		Args:    cobra.MaximumNArgs(1),
		Long:    "Follow an experiment and print its verdict. Ctrl-C leaves it running.",
		Example: examples("watch latest --out results"),
	}
	flags.add(cmd)
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		job, err := s.describe(ctx, idOrLatest(args))
		if err != nil {
			return err
		}
		if err := flags.prepareOutput(); err != nil {
			return err
		}
		s.waitOutBreaks()
		if _, err := s.follow(ctx, job.id, false, func(waiter) {}); err != nil {
			return err
		}
		return flags.conclude(ctx, s, job.id)
	})
}

func cancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "cancel ID",
		Short:   "Stop an experiment and keep its rows",
		Args:    cobra.ExactArgs(1),
		Example: examples("cancel latest"),
	}
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		job, err := s.describe(ctx, args[0])
		if err != nil {
			return err
		}
		if err := s.Cancel(ctx, job.id); err != nil {
			return err
		}
		if job, err = s.describe(ctx, job.id); err != nil {
			return err
		}
		_, err = fmt.Println(text.Line(job.line))
		return err
	})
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
	id, local, err := s.findToResume(ctx, id)
	if err != nil {
		return err
	}
	var agents *embedded.Agents
	if local != nil {
		if agents, err = f.localAgents(ctx, local); err != nil {
			return err
		}
	}
	resumed, err := s.Resume(ctx, id)
	if err != nil {
		return err
	}
	s.waitOutBreaks()
	return f.run(ctx, s, resumed, agents)
}

// findToResume returns a job's whole id, and its schedule if this command must start agents for it.
func (s *session) findToResume(ctx context.Context, id string) (whole string, local *pb.Schedule, err error) {
	needsAgents := func(job client.Job) bool {
		return job.GetLocalDir() != "" && s.embedded != nil && job.GetVerdict() == ""
	}
	found, err := s.FindStudy(ctx, id)
	if err != nil {
		return "", nil, err
	}
	if stopped := found.GetStatus().GetStudy(); stopped != nil {
		if !needsAgents(stopped) {
			return stopped.Id, nil, nil
		}
		subject, err := study.NewSubject(found.Spec, stopped.Seed)
		return stopped.Id, subject.Outline, err
	}
	snapshot, err := s.Snapshot(ctx, id)
	if err != nil || !needsAgents(snapshot.Experiment) {
		return snapshot.GetExperiment().GetId(), nil, err
	}
	return snapshot.Experiment.Id, snapshot.Schedule, nil
}
