package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/starter"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func benchCommand() *cobra.Command {
	var bench starter.Bench
	var flags runFlags
	var printPlan bool
	cmd := &cobra.Command{
		Use:   "bench --url URL",
		Short: "Measure a running server, with no plan file",
		Args:  cobra.NoArgs,
		Example: examples(
			"bench --url http://127.0.0.1:8000 --concurrency 1,8,32",
			"bench --url http://127.0.0.1:8000 --rate 5 --duration 1m --print-plan",
		),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return runBench(cmd.Context(), bench, &flags, printPlan)
		},
	}
	f := cmd.Flags()
	f.StringArrayVar(&bench.URLs, "url", nil, "the server's address; give it again to compare another with the first")
	f.StringArrayVar(&bench.Models, "model", nil,
		"the model to ask for, once or for each --url (default: the first that the server lists)")
	f.StringArrayVar(&bench.APIKeySecrets, "api-key-env", nil,
		"the environment variable that holds the API key, once or for each --url")
	f.StringVar(&bench.Endpoint, "endpoint", "", "chat, completions or embeddings (default chat)")
	f.IntSliceVar(&bench.Concurrency, "concurrency", nil, "streams in a closed loop, or a list of levels (default 1)")
	f.Float64SliceVar(&bench.Rate, "rate", nil,
		"requests per second in an open loop, or a list of levels; inf is a closed loop")
	f.IntVar(&bench.Requests, "requests", 0, "measured requests at each level (default: 4 a stream, and at least 32)")
	f.DurationVar(&bench.Duration, "duration", 0, "measure each level for this long")
	f.IntVar(&bench.Warmup, "warmup", 2, "unmeasured requests before each level")
	f.IntVar(&bench.PromptTokens, "prompt-tokens", 512, "the length of each prompt")
	f.IntVar(&bench.OutputTokens, "output-tokens", 128, "the length of each answer")
	f.StringVar(&bench.Dataset, "dataset", "", "take prompts from this file")
	f.BoolVar(&printPlan, "print-plan", false, "print the plan and run nothing")
	cobra.CheckErr(cmd.MarkFlagRequired("url"))
	cmd.MarkFlagsMutuallyExclusive("requests", "duration")
	cmd.MarkFlagsMutuallyExclusive("dataset", "prompt-tokens")
	flags.add(cmd)
	flags.addLabels(cmd)
	return cmd
}

func runBench(ctx context.Context, bench starter.Bench, flags *runFlags, printPlan bool) error {
	content, err := bench.Plan()
	if err != nil {
		return badInput(err)
	}
	if bench.HasInfiniteRate() && len(bench.Concurrency) == 0 {
		warn("--rate inf is a closed loop, here of one stream; give --concurrency for more")
	}
	if printPlan {
		if _, err := os.Stdout.Write(content); err != nil {
			return err
		}
	}
	plan := &pb.Plan{FileName: "(the plan that --print-plan shows)", Text: content}
	p, err := unlessInterrupted(ctx, func() (*checkedPlan, error) { return checkPlan(ctx, plan, ".") })
	if err != nil || printPlan {
		return err
	}
	return flags.submit(ctx, p)
}
