package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/internal/results"
)

func exportCommand() *cobra.Command {
	options := results.Options{Warn: warn}
	cmd := &cobra.Command{
		Use:   "export [ID]",
		Short: "Write an experiment's rows, or all of it",
		Example: examples(
			"export latest --format csv > rows.csv",
			"export latest --format bundle --out bundle.zip",
			"export latest --format vllm --out results",
		),
		Args: cobra.MaximumNArgs(1),
	}
	formatName := choiceFlag(cmd, "format", results.FormatNames()...)
	f := cmd.Flags()
	f.StringVar(&options.Path, "out", "",
		"the file to write; for vllm, a folder that gets a file for each lane and arm; for artifacts, a folder")
	f.BoolVar(&options.AllAttempts, "all", false, "for jsonl and csv, add the rows of lost and surplus attempts")
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		format := results.FormatNamed(formatName.value)
		if format.Binary != "" && options.Path == "" && stdoutIsTerminal() {
			return badInput(fmt.Errorf("a %s is %s; give --out FILE", format.Name, format.Binary))
		}
		return s.export(ctx, idOrLatest(args), format, options)
	})
}

func (s *session) export(ctx context.Context, id string, format results.Format, options results.Options) error {
	b, err := s.Download(ctx, id, format.NeedsLogs)
	if err != nil {
		return err
	}
	defer b.Close()
	return format.Write(b, options)
}
