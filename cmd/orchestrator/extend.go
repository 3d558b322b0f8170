package main

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/embedded"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/rpc/client"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func extendCommand() *cobra.Command {
	var flags runFlags
	var blocks uint32
	cmd := &cobra.Command{
		Use:   "extend [ID] --blocks N",
		Short: "Add blocks to an inconclusive experiment",
		Long: `Add blocks to an inconclusive experiment. Its launches are kept, and it stops as soon as it is decided.
The bounds grow stricter with each block, so extending again and again buys no verdict.
report --before-extension prints an earlier result.`,
		Example:           examples("extend latest --blocks 8"),
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: flags.completeID,
		RunE: func(cmd *cobra.Command, args []string) error {
			if blocks == 0 {
				return badInput(errors.New("give --blocks, with 1 or more; the report says how many to add"))
			}
			if err := flags.prepareOutput(); err != nil {
				return err
			}
			return flags.use(cmd.Context(), func(ctx context.Context, s *session) error {
				return flags.extend(ctx, s, idOrLatest(args), blocks)
			})
		},
	}
	flags.add(cmd)
	cmd.Flags().Uint32Var(&blocks, "blocks", 0, "the most blocks to add")
	return cmd
}

func (f *runFlags) extend(ctx context.Context, s *session, id string, blocks uint32) error {
	snapshot, err := s.Snapshot(ctx, id)
	if err != nil {
		return err
	}
	e := snapshot.Experiment
	var agents *embedded.Agents
	if e.Local && s.embedded != nil && document.Verdict(e.Verdict) == document.Inconclusive {
		agents, err = f.localAgents(ctx, snapshot.Schedule)
		if err != nil {
			return err
		}
	}
	s.waitOutBreaks()
	request := &pb.ExtendRequest{Id: e.Id, Blocks: blocks, IdempotencyKey: rand.Text()}
	extended, err := client.Start(ctx, s.Client, s.Experiments.Extend, request)
	if err != nil {
		return err
	}
	return f.run(ctx, s, extended.Experiment, agents)
}
