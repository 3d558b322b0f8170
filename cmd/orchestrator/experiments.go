package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/listing"
	"github.com/orchestrator/orchestrator/internal/rpc/client"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List experiments and studies, newest first",
		Args:  cobra.NoArgs,
		Example: examples("list --json", "list --state waiting",
			"list --name nightly --label branch=main --verdict regress"),
	}
	request := &pb.ListRequest{Labels: map[string]string{}}
	cmd.Flags().StringVar(&request.Name, "name", "", "only those with this name")
	cmd.Flags().Var(assignments(request.Labels), "label", "only those with this label")
	cmd.Flags().StringVar(&request.Verdict, "verdict", "",
		"only those with this verdict: "+strings.Join(experiment.Verdicts, ", "))
	cmd.Flags().StringVar(&request.PlainState, "state", "",
		"only those in this state: "+strings.Join(experiment.PlainStates, ", "))
	cmd.Flags().StringVar(&request.Submitter, "submitter", "", "only those that the token of this name submitted")
	cmd.Flags().Uint32Var(&request.PageSize, "limit", 0, "only the newest `N`")
	asJSON := jsonFlag(cmd)
	return connected(cmd, func(ctx context.Context, s *session, _ []string) error {
		if err := experiment.CheckFilters(request); err != nil {
			return badInput(err)
		}
		request.Brief = !*asJSON
		all, err := s.ListJobsMatching(ctx, request)
		if err != nil && len(all) == 0 {
			return err
		}
		// A damaged store lists what is whole.
		return errors.Join(printList(all, *asJSON, listing.Experiments), err)
	})
}

func logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "logs [ID [LAUNCH[/ROLE[/REPLICA]]]]",
		Short:   "Print what an experiment's servers wrote",
		Args:    cobra.MaximumNArgs(2),
		Example: examples("logs latest", "logs latest 2-b", "logs latest 2-b/prefill/0", "logs -f"),
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing, with times, until the experiment ends")
	times := cmd.Flags().BoolP("times", "t", false, "start each line with the time at which it was written")
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		status, err := s.Status(ctx, idOrLatest(args))
		if err != nil {
			return err
		}
		request := &pb.LogsRequest{Id: status.Experiment.Id, Incarnation: argumentOr(args, 1, "")}
		if *follow {
			s.waitOutBreaks()
		}
		if *follow || *times {
			request.Follow = *follow
			request.Times = true
			return s.printTimedLogs(ctx, os.Stdout, request)
		}
		return printLogs(os.Stdout, client.Messages(s.Experiments.Logs(ctx, request)))
	})
}

// printLogs prints each log whole under its title, since a piece may end inside a character.
func printLogs(to io.Writer, pieces iter.Seq2[*pb.LogsResponse, error]) error {
	out := bufio.NewWriter(to)
	var title string
	var log bytes.Buffer
	flush := func() {
		if log.Len() > 0 {
			fmt.Fprintf(out, "%s\n%s\n", title, text.Lines(strings.TrimSuffix(log.String(), "\n")))
		}
		log.Reset()
	}
	for piece, err := range pieces {
		if err != nil {
			return err
		}
		next := logTitle(piece)
		if next != title {
			flush()
			title = next
		}
		log.Write(piece.Data)
	}
	flush()
	return out.Flush()
}
