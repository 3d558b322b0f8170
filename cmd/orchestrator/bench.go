package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/starter"
	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/vllmbench"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func benchCommand() *cobra.Command {
	var bench starter.Bench
	var flags runFlags
	var printPlan bool
	var vllm *vllmbench.Flags
	cmd := &cobra.Command{
		Use:   "bench --url URL",
		Short: "Measure a running server, with no plan file",
		Args:  cobra.NoArgs,
		Example: examples(
			"bench --url http://127.0.0.1:8000 --concurrency 1,8,32",
			"bench --url http://127.0.0.1:8000 --rate 5 --duration 1m --print-plan",
			"bench serve --base-url http://127.0.0.1:8000 --num-prompts 200 --max-concurrency 8 --save-result",
		),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := flags.takeVLLM(cmd, vllm, &bench, printPlan); err != nil {
				return badInput(err)
			}
			return runBench(cmd.Context(), bench, &flags, printPlan)
		},
	}
	f := cmd.Flags()
	f.StringArrayVar(&bench.URLs, "url", nil, "the server's address; give it again to compare another with the first")
	f.StringArrayVar(&bench.Models, "model", nil,
		"the model to ask for, once or for each --url (default: the first that the server lists)")
	f.StringArrayVar(&bench.APIKeySecrets, "api-key-env", nil,
		"the environment variable that holds the API key, once or for each --url")
	f.StringVar(&bench.Endpoint, "endpoint", "",
		"chat, completions, messages, responses or embeddings, or a path to one (default chat)")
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
	vllm = vllmbench.Add(f)
	cmd.Long = cmd.Short + `.

It also takes these flags of vllm bench serve. Any of them selects that client's defaults: 1000 prompts
of 1024 tokens, sent at once to /v1/completions on 127.0.0.1:8000.
` + vllm.Usage()
	cmd.MarkFlagsMutuallyExclusive("requests", "duration")
	cmd.MarkFlagsMutuallyExclusive("dataset", "prompt-tokens")
	flags.add(cmd)
	flags.addLabels(cmd)
	flags.addPriority(cmd)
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
