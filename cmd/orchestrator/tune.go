package main

import (
	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/internal/study"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func tuneCommand() *cobra.Command {
	var flags studyFlags
	cmd := &cobra.Command{
		Use:   "tune PLAN",
		Short: "Find the best of up to 512 arms, and confirm it against the first",
		Long: `Find the best of up to 512 arms by the lanes' primary metrics. Each round launches the arms that
are left and keeps a third; one that crashes, or does not do the baseline's job, is removed. A fresh experiment then
holds the last against the plan's first arm, and only that gain is reported.

Exit codes: 0 a confirmed gain, 3 none, 4 the baseline or every other arm is broken.`,
		Example: examples("tune plan.yaml", "tune plan.yaml --dry-run", "tune plan.yaml --max-launches 100"),
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return flags.start(cmd.Context(), args[0], &pb.StudySpec{Kind: study.Tune})
		},
	}
	flags.add(cmd)
	return cmd
}
