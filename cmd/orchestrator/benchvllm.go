package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/starter"
	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/vllmbench"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/workload"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// respellBench lets bench take its arguments as vLLM's client does.
func respellBench(root *cobra.Command, args []string) []string {
	cmd, _, err := root.Find(args)
	if err != nil || cmd.Name() != "bench" || args[0] != "bench" {
		return args
	}
	return append([]string{"bench"}, vllmbench.Respell(cmd.Flags(), args[1:])...)
}

// takeVLLM applies vLLM's flags, if any was given, to a bench and to what is done with its result.
func (f *runFlags) takeVLLM(cmd *cobra.Command, vllm *vllmbench.Flags, bench *starter.Bench, printPlan bool) error {
	notes, err := vllm.Apply(bench, vllmbench.Context{
		Given:   cmd.Flags().Changed,
		Inspect: func(w *pb.Workload) *plugins.Shape { return workload.Inspect(cmd.Context(), w, ".") },
		HasKey:  f.address() == "" && os.Getenv(vllmbench.KeyVariable) != "",
	})
	if err != nil {
		return err
	}
	if len(bench.URLs) == 0 {
		return errors.New("bench needs --url, or vLLM's --base-url or --port\nSee orchestrator bench --help")
	}
	for _, note := range notes {
		warn(note)
	}
	if !vllm.Selected() || printPlan {
		return nil
	}
	f.afterReport = func(ctx context.Context, s *session, d *document.Document) error {
		return f.concludeAsVLLM(ctx, s, d, vllm)
	}
	return vllm.PrepareResult()
}

func (f *runFlags) concludeAsVLLM(ctx context.Context, s *session, d *document.Document, vllm *vllmbench.Flags) error {
	b, err := s.Download(ctx, d.ID, false)
	if err != nil {
		return err
	}
	defer b.Close()
	figures, err := vllm.Results(d, b)
	if err != nil {
		return err
	}
	var unprinted error
	if !f.json {
		unprinted = figures.Print(os.Stdout)
	}
	note, err := figures.Save(time.Now())
	if note != "" {
		fmt.Fprintln(os.Stderr, text.Line(note))
	}
	if errors.Is(unprinted, syscall.EPIPE) {
		return err
	}
	return errors.Join(unprinted, err)
}
