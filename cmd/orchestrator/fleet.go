package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/orchestrator/orchestrator/internal/blob"
	"github.com/orchestrator/orchestrator/internal/client"
	"github.com/orchestrator/orchestrator/internal/report"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func agentsCommand() *cobra.Command {
	lister := func(use, short string) *cobra.Command {
		cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, Example: "  orchestrator agents\n  orchestrator agents drain node7-gpu3"}
		asJSON := jsonFlag(cmd)
		return connected(cmd, func(ctx context.Context, s *session, _ []string) error {
			response, err := client.Call(ctx, s.Client, s.Fleet.ListAgents, &pb.ListAgentsRequest{})
			if err != nil {
				return err
			}
			return printList(response.Agents, *asJSON, report.Agents)
		})
	}
	drainer := func(verb, short string, drained bool) *cobra.Command {
		cmd := &cobra.Command{Use: verb + " AGENT...", Short: short, Args: cobra.MinimumNArgs(1), Example: "  orchestrator agents " + verb + " node7-gpu3"}
		return connected(cmd, func(ctx context.Context, s *session, names []string) error {
			for _, name := range names {
				if _, err := client.Call(ctx, s.Client, s.Fleet.SetDrained, &pb.SetDrainedRequest{Agent: name, Drained: drained}); err != nil {
					return err
				}
			}
			return nil
		})
	}
	cmd := lister("agents", "List, drain and restore agents")
	cmd.AddCommand(
		lister("list", "List agents"),
		drainer("drain", "Let agents finish their blocks, and give them no more", true),
		drainer("restore", "Put drained or out-of-service agents back to work", false),
	)
	return cmd
}

func tokenCommand() *cobra.Command {
	create := &cobra.Command{
		Use: "create NAME", Short: "Make a token and print it, once", Args: cobra.ExactArgs(1), Example: "  orchestrator token create ci --role submit > ci.token",
	}
	role := choiceFlag(create, "role", "view", "submit", "admin", "agent")
	connected(create, func(ctx context.Context, s *session, args []string) error {
		created, err := s.Fleet.CreateToken(ctx, &pb.CreateTokenRequest{Name: args[0], Role: pb.Role(pb.Role_value["ROLE_"+strings.ToUpper(role.value)])})
		if err == nil {
			_, err = fmt.Println(created.Token)
		}
		return err
	})
	list := &cobra.Command{Use: "list", Short: "List tokens", Args: cobra.NoArgs, Example: "  orchestrator token list"}
	asJSON := jsonFlag(list)
	connected(list, func(ctx context.Context, s *session, _ []string) error {
		response, err := client.Call(ctx, s.Client, s.Fleet.ListTokens, &pb.ListTokensRequest{})
		if err != nil {
			return err
		}
		return printList(response.Tokens, *asJSON, report.Tokens)
	})
	revoke := &cobra.Command{Use: "revoke NAME", Short: "Revoke a token, and end its open calls", Args: cobra.ExactArgs(1), Example: "  orchestrator token revoke ci"}
	connected(revoke, func(ctx context.Context, s *session, args []string) error {
		_, err := s.Fleet.RevokeToken(ctx, &pb.RevokeTokenRequest{Name: args[0]})
		return err
	})
	cmd := &cobra.Command{
		Use: "token", Short: "Make, list and revoke tokens", Example: create.Example, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(create, list, revoke)
	return cmd
}

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "backup FILE", Short: "Copy a running controller's data to a tar archive", Args: cobra.ExactArgs(1),
		Long:    "Copy a running controller's data, keys included, to a tar archive that unpacks to a data folder. FILE may be - for standard output.",
		Example: "  orchestrator backup backup.tar",
	}
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		if args[0] == "-" && term.IsTerminal(int(os.Stdout.Fd())) {
			return badInput(errors.New("a backup is a tar archive; name a file"))
		}
		return writeFile(args[0], 0o600, func(to io.Writer) error {
			stream, err := s.Fleet.Backup(ctx, &pb.BackupRequest{})
			if err == nil {
				_, err = io.Copy(to, blob.Receive(stream.Recv))
			}
			return err
		})
	})
}

func deleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "delete [ID...]", Short: "Delete experiments that are not running",
		Example: "  orchestrator delete 3f9a\n  orchestrator delete --older-than 2160h",
	}
	age := cmd.Flags().Duration("older-than", 0, "delete all that ended longer ago than this")
	return connected(cmd, func(ctx context.Context, s *session, ids []string) error {
		if (len(ids) > 0) == (*age > 0) {
			return badInput(errors.New("give either ids or a positive --older-than"))
		}
		all, err := s.List(ctx)
		if err != nil {
			return err
		}
		for _, e := range all {
			if *age > 0 && e.EndedUnixUs > 0 && time.Since(time.UnixMicro(e.EndedUnixUs)) > *age {
				ids = append(ids, e.Id)
			}
		}
		for _, id := range ids {
			deleted, err := s.Fleet.Delete(ctx, &pb.DeleteRequest{Id: id})
			if err == nil && s.embedded != nil {
				err = s.embedded.Dismiss(deleted.Id)
			}
			if err != nil {
				return err
			}
			fmt.Println("deleted", deleted.Id)
		}
		return nil
	})
}

func compactCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "compact", Short: "Give the space of deleted experiments back to the file system", Args: cobra.NoArgs, Example: "  orchestrator compact"}
	return connected(cmd, func(ctx context.Context, s *session, _ []string) error {
		sizes, err := client.Call(ctx, s.Client, s.Fleet.Compact, &pb.CompactRequest{})
		if err == nil {
			fmt.Printf("the database went from %d to %d KiB\n", sizes.BytesBefore>>10, sizes.BytesAfter>>10)
		}
		return err
	})
}
