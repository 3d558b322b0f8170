package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/client"
	"github.com/orchestrator/orchestrator/internal/report"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// printMessage prints one line of JSON.
func printMessage(message proto.Message) error {
	encoded, err := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(message)
	if err == nil {
		_, err = fmt.Printf("%s\n", encoded)
	}
	return err
}

// printList prints a table, or a line of JSON for each item.
func printList[M proto.Message](items []M, asJSON bool, table func([]M) *report.Table) error {
	if !asJSON {
		t := report.NewTerminal(os.Stdout)
		t.Table(table(items))
		return t.Flush()
	}
	for _, item := range items {
		if err := printMessage(item); err != nil {
			return err
		}
	}
	return nil
}

func jsonFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print JSON, one object a line")
}

func listCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List experiments, newest first", Args: cobra.NoArgs, Example: "  orchestrator list --json"}
	asJSON := jsonFlag(cmd)
	return connected(cmd, func(ctx context.Context, s *session, _ []string) error {
		all, err := s.List(ctx)
		if err != nil {
			return err
		}
		return printList(all, *asJSON, report.Experiments)
	})
}

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status [ID]", Short: "Show an experiment's blocks, and why any are waiting", Args: cobra.MaximumNArgs(1),
		Example: "  orchestrator status latest",
	}
	asJSON := jsonFlag(cmd)
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		status, err := s.Status(ctx, idOrLatest(args))
		if err != nil {
			return err
		} else if *asJSON {
			return printMessage(status)
		}
		t := report.NewTerminal(os.Stdout)
		t.Say(report.StatusLine(status))
		for _, reason := range status.Waiting {
			t.Say(reason)
		}
		if len(status.Attempts) > 0 {
			t.Table(report.Attempts(status))
		}
		return t.Flush()
	})
}

func watchCommand() *cobra.Command {
	var flags resultFlags
	cmd := &cobra.Command{
		Use: "watch [ID]", Short: "Follow an experiment and print its verdict", Args: cobra.MaximumNArgs(1),
		Long: "Follow an experiment and print its verdict. Ctrl-C leaves it running.", Example: "  orchestrator watch latest --out results",
	}
	flags.add(cmd)
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		status, err := s.Status(ctx, idOrLatest(args))
		if err == nil {
			err = flags.prepare()
		}
		if err != nil {
			return err
		}
		s.waitOutBreaks()
		_, err = s.Follow(ctx, &pb.WatchRequest{Id: status.Experiment.Id}, s.progress.Show)
		if s.progress.Clear(); err != nil {
			return err
		}
		return flags.conclude(ctx, s, status.Experiment.Id)
	})
}

func cancelCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "cancel ID", Short: "Stop an experiment and keep its rows", Args: cobra.ExactArgs(1), Example: "  orchestrator cancel latest"}
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		cancelled, err := client.Call(ctx, s.Client, s.Experiments.Cancel, &pb.CancelRequest{Id: args[0]})
		if err != nil {
			return err
		}
		status, err := s.Status(ctx, cancelled.Experiment.Id)
		if err == nil {
			fmt.Println(text.Line(report.StatusLine(status)))
		}
		return err
	})
}

func logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "logs [ID [INCARNATION]]", Short: "Print what an experiment's servers wrote", Args: cobra.MaximumNArgs(2),
		Example: "  orchestrator logs latest\n  orchestrator logs latest 2-b",
	}
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		status, err := s.Status(ctx, idOrLatest(args))
		if err != nil {
			return err
		}
		request := &pb.LogsRequest{Id: status.Experiment.Id}
		if len(args) == 2 {
			request.Incarnation = args[1]
		}
		out, title := bufio.NewWriter(os.Stdout), ""
		// A log is printed whole, since a piece may end inside a character.
		var log bytes.Buffer
		flush := func() {
			if log.Len() > 0 {
				fmt.Fprintf(out, "%s\n%s\n", title, text.Lines(string(bytes.TrimSuffix(log.Bytes(), []byte("\n")))))
			}
			log.Reset()
		}
		for piece, err := range client.Messages(s.Experiments.Logs(ctx, request)) {
			if err != nil {
				return err
			}
			if next := fmt.Sprintf("==> %s (block %d, attempt %d) <==", piece.Incarnation, piece.Block, piece.Attempt); next != title {
				flush()
				title = next
			}
			log.Write(piece.Data)
		}
		flush()
		return out.Flush()
	})
}
