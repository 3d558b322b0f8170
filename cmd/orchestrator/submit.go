package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/internal/client"
	"github.com/orchestrator/orchestrator/internal/embedded"
	"github.com/orchestrator/orchestrator/internal/starter"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	cancelTimeout = 10 * time.Second
	// strandedTimeout is how long local agents get to come into service. No others will come.
	strandedTimeout = 15 * time.Second
)

var errDetachNeedsController = badInput(errors.New("--detach needs a named controller; an embedded one ends with this command"))

// runFlags are those of the commands that run an experiment.
type runFlags struct {
	connection
	resultFlags
	detach bool
}

func (f *runFlags) add(cmd *cobra.Command) {
	f.addFlags(cmd)
	f.resultFlags.add(cmd)
	cmd.Flags().BoolVar(&f.detach, "detach", false, "print the experiment's id and leave it running on the controller")
	cmd.MarkFlagsMutuallyExclusive("detach", "out")
}

func submitCommand() *cobra.Command {
	var plan planFlags
	var flags runFlags
	cmd := &cobra.Command{
		Use: "submit PLAN", Short: "Run a plan and print its verdict", Args: cobra.ExactArgs(1),
		Long:    "Run a plan and print its verdict. Ctrl-C cancels it, stops its servers and keeps its rows.",
		Example: "  orchestrator submit plan.yaml --set model=Qwen/Qwen3-8B --out results\n  orchestrator submit plan.yaml --controller bench:7700 --token-file me.token --detach",
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := plan.load(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return flags.submit(cmd.Context(), p)
		},
	}
	plan.add(cmd)
	flags.add(cmd)
	return cmd
}

func benchCommand() *cobra.Command {
	var bench starter.Bench
	var flags runFlags
	var printPlan bool
	cmd := &cobra.Command{
		Use: "bench --url URL", Short: "Measure a running server, with no plan file", Args: cobra.NoArgs,
		Example: "  orchestrator bench --url http://127.0.0.1:8000 --concurrency 1,8,32\n  orchestrator bench --url http://127.0.0.1:8000 --rate 5 --duration 1m --print-plan",
		RunE: func(cmd *cobra.Command, _ []string) error {
			content, err := bench.Plan()
			if err != nil {
				return err
			}
			p, err := checkPlan(cmd.Context(), &pb.Plan{FileName: "(the plan that --print-plan shows)", Text: content}, ".")
			if printPlan {
				os.Stdout.Write(content)
			}
			if err != nil || printPlan {
				return err
			}
			return flags.submit(cmd.Context(), p)
		},
	}
	f := cmd.Flags()
	f.StringVar(&bench.URL, "url", "", "the server's address")
	f.StringVar(&bench.Model, "model", "", "the model to ask for (default: the first that the server lists)")
	f.StringVar(&bench.APIKeySecret, "api-key-env", "", "the environment variable that holds the API key")
	f.StringVar(&bench.Endpoint, "endpoint", "", "chat or completions (default chat)")
	f.IntSliceVar(&bench.Concurrency, "concurrency", nil, "streams in a closed loop, or a list of levels (default 1)")
	f.Float64SliceVar(&bench.Rate, "rate", nil, "requests per second in an open loop, or a list of levels")
	f.IntVar(&bench.Requests, "requests", 0, "measured requests at each level (default: 4 a stream, and at least 32)")
	f.DurationVar(&bench.Duration, "duration", 0, "measure each level for this long")
	f.IntVar(&bench.Warmup, "warmup", 2, "unmeasured requests before each level")
	f.IntVar(&bench.PromptTokens, "prompt-tokens", 512, "the length of each prompt")
	f.IntVar(&bench.OutputTokens, "output-tokens", 128, "the length of each answer")
	f.StringVar(&bench.Dataset, "dataset", "", "take prompts from this file")
	f.BoolVar(&printPlan, "print-plan", false, "print the plan and run nothing")
	_ = cmd.MarkFlagRequired("url")
	cmd.MarkFlagsMutuallyExclusive("concurrency", "rate")
	cmd.MarkFlagsMutuallyExclusive("requests", "duration")
	cmd.MarkFlagsMutuallyExclusive("dataset", "prompt-tokens")
	flags.add(cmd)
	return cmd
}

func (f *runFlags) submit(ctx context.Context, p *checkedPlan) (err error) {
	request := &pb.SubmitRequest{Plan: p.Plan, IdempotencyKey: rand.Text()}
	var crew *embedded.Crew
	if f.address() == "" {
		if f.detach {
			return errDetachNeedsController
		} else if crew, err = embedded.NewCrew(ctx, p.schedule); err != nil {
			return err
		}
		request.LocalDir = p.dir
	}
	if err := f.prepare(); err != nil {
		return err
	}
	for _, warning := range p.schedule.Warnings {
		fmt.Fprintln(os.Stderr, "warning:", text.Line(warning))
	}
	return f.use(ctx, func(ctx context.Context, s *session) error {
		s.waitOutBreaks()
		e, err := s.Submit(ctx, request, p.dir)
		if err != nil {
			return err
		}
		return f.run(ctx, s, e, crew)
	})
}

func resumeCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use: "resume [ID]", Short: "Continue a cancelled or interrupted experiment", Args: cobra.MaximumNArgs(1),
		Long:    "Continue a cancelled or interrupted experiment. Its complete blocks are kept, and a verdict is never reopened.",
		Example: "  orchestrator resume latest", ValidArgsFunction: flags.completeID,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := flags.prepare(); err != nil {
				return err
			}
			return flags.use(cmd.Context(), func(ctx context.Context, s *session) error { return flags.resume(ctx, s, idOrLatest(args)) })
		},
	}
	flags.add(cmd)
	return cmd
}

func (f *runFlags) resume(ctx context.Context, s *session, id string) error {
	snapshot, err := s.Snapshot(ctx, id)
	if err != nil {
		return err
	}
	var crew *embedded.Crew
	if e := snapshot.Experiment; e.Local && s.embedded != nil && e.Verdict == "" {
		if f.detach {
			return errDetachNeedsController
		} else if crew, err = embedded.NewCrew(ctx, snapshot.Schedule); err != nil {
			return err
		}
	}
	resumed, err := client.Call(ctx, s.Client, s.Experiments.Resume, &pb.ResumeRequest{Id: snapshot.Experiment.Id})
	if err != nil {
		return err
	}
	s.waitOutBreaks()
	return f.run(ctx, s, resumed.Experiment, crew)
}

func (s *session) waitOutBreaks() {
	s.OnBreak = func(error) {
		// An embedded controller only changes hands.
		if s.embedded == nil {
			fmt.Fprintln(s.progress, "lost the connection to the controller; the experiment goes on, and so does this command")
		}
	}
}

// run sees an experiment to its end, with the local agents of crew if that is set.
func (f *runFlags) run(ctx context.Context, s *session, e *pb.Experiment, crew *embedded.Crew) error {
	if f.detach && f.json {
		return printMessage(e)
	} else if f.detach {
		_, err := fmt.Println(e.Id)
		return err
	}
	stopAgents, show := func() {}, s.progress.Show
	if crew != nil {
		stopAgents, show = s.embedded.Employ(crew, e.Id, s.fail), s.showOrGiveUp()
	}
	defer stopAgents()
	last, err := s.Follow(ctx, &pb.WatchRequest{Id: e.Id, Owner: crew != nil}, show)
	s.progress.Clear()
	if ctx.Err() != nil {
		if err = s.cancel(e.Id); err == nil && !errors.Is(context.Cause(ctx), errInterrupted) {
			err = context.Cause(ctx)
		}
		ctx, s.OnBreak = context.WithoutCancel(ctx), nil
	}
	if stopAgents(); err != nil {
		return fmt.Errorf("%w\nThe rows so far are kept; to go on: orchestrator resume %s", err, e.Id)
	}
	if crew != nil && last.GetExperiment().GetVerdict() != "" {
		if err := s.embedded.Dismiss(e.Id); err != nil {
			fmt.Fprintln(os.Stderr, "warning:", err)
		}
	}
	return f.conclude(ctx, s, e.Id)
}

func (s *session) showOrGiveUp() func(*pb.Status) {
	var giveUp *time.Timer
	return func(status *pb.Status) {
		if s.progress.Show(status); giveUp != nil {
			giveUp.Stop()
		}
		if status.Stranded {
			giveUp = time.AfterFunc(strandedTimeout, func() { s.fail(fmt.Errorf("no agent on this machine can go on: %s", status.Waiting[0])) })
		}
	}
}

func (s *session) cancel(id string) error {
	ctx, stop := context.WithTimeout(context.Background(), cancelTimeout)
	defer stop()
	if _, err := client.Call(ctx, s.Client, s.Experiments.Cancel, &pb.CancelRequest{Id: id}); err != nil {
		return fmt.Errorf("experiment %s could not be cancelled, and may still be running: %w", id, err)
	}
	return nil
}
