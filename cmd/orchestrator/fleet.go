package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/internal/results"
	"github.com/orchestrator/orchestrator/internal/results/listing"
	"github.com/orchestrator/orchestrator/internal/rpc/client"
	"github.com/orchestrator/orchestrator/internal/system/blob"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func agentsCommand() *cobra.Command {
	cmd := listAgentsCommand("agents", "List, drain, restore and forget agents")
	cmd.AddCommand(
		listAgentsCommand("list", "List agents"),
		setDrainedCommand("drain", "Let agents finish their blocks, and give them no more", true),
		setDrainedCommand("restore", "Put drained or out-of-service agents back to work", false),
		forgetCommand(),
	)
	return cmd
}

func listAgentsCommand(use, short string) *cobra.Command {
	cmd := &cobra.Command{
		Use:     use,
		Short:   short,
		Example: examples("agents", "agents drain node7-gpu3"),
		Args:    cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	return connected(cmd, func(ctx context.Context, s *session, _ []string) error {
		response, err := client.Call(ctx, s.Client, s.Fleet.ListAgents, &pb.ListAgentsRequest{})
		if err != nil {
			return err
		}
		return printList(response.Agents, *asJSON, listing.Agents)
	})
}

func setDrainedCommand(verb, short string, drained bool) *cobra.Command {
	cmd := &cobra.Command{
		Use:     verb + " AGENT...",
		Short:   short,
		Example: examples("agents " + verb + " node7-gpu3"),
		Args:    cobra.MinimumNArgs(1),
	}
	return connected(cmd, func(ctx context.Context, s *session, names []string) error {
		for _, name := range names {
			request := &pb.SetDrainedRequest{Agent: name, Drained: drained}
			if _, err := client.Call(ctx, s.Client, s.Fleet.SetDrained, request); err != nil {
				return err
			}
		}
		return nil
	})
}

func forgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget AGENT...",
		Short: "Remove disconnected agents from the list",
		Long: `Remove disconnected agents from the list. Their results are kept. One that connects again is listed
again, and is no longer drained.`,
		Example: examples("agents forget node7-gpu3"),
		Args:    cobra.MinimumNArgs(1),
	}
	return connected(cmd, func(ctx context.Context, s *session, names []string) error {
		for _, name := range names {
			if _, err := s.Fleet.ForgetAgent(ctx, &pb.ForgetAgentRequest{Agent: name}); err != nil {
				return err
			}
			fmt.Println("forgot", text.Line(name))
		}
		return nil
	})
}

func tokenCommand() *cobra.Command {
	create := createTokenCommand()
	cmd := &cobra.Command{
		Use:     "token",
		Short:   "Make, list and revoke tokens",
		Example: create.Example,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(create, listTokensCommand(), revokeTokenCommand())
	return cmd
}

func createTokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "create NAME",
		Short:   "Make a token and print it, once",
		Example: examples("token create ci --role submit > ci.token"),
		Args:    cobra.ExactArgs(1),
	}
	roleName := choiceFlag(cmd, "role", "view", "submit", "admin", "agent")
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		role := pb.Role(pb.Role_value["ROLE_"+strings.ToUpper(roleName.value)])
		created, err := s.Fleet.CreateToken(ctx, &pb.CreateTokenRequest{Name: args[0], Role: role})
		if err != nil {
			return err
		}
		_, err = fmt.Println(created.Token)
		return err
	})
}

func listTokensCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List tokens", Example: examples("token list"), Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	return connected(cmd, func(ctx context.Context, s *session, _ []string) error {
		response, err := client.Call(ctx, s.Client, s.Fleet.ListTokens, &pb.ListTokensRequest{})
		if err != nil {
			return err
		}
		return printList(response.Tokens, *asJSON, listing.Tokens)
	})
}

func revokeTokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "revoke NAME",
		Short:   "Revoke a token, and end its open calls",
		Example: examples("token revoke ci"),
		Args:    cobra.ExactArgs(1),
	}
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		_, err := s.Fleet.RevokeToken(ctx, &pb.RevokeTokenRequest{Name: args[0]})
		return err
	})
}

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy a running controller's data to a tar archive",
		Args:  cobra.ExactArgs(1),
		Long: `Copy a running controller's data, keys included, to a tar archive that unpacks to a data folder. FILE may
be - for standard output.`,
		Example: examples("backup backup.tar"),
	}
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		if args[0] == "-" && stdoutIsTerminal() {
			return badInput(errors.New("a backup is a tar archive; name a file"))
		}
		return results.WriteFile(args[0], results.Private, func(to io.Writer) error {
			stream, err := s.Fleet.Backup(ctx, &pb.BackupRequest{})
			if err != nil {
				return err
			}
			_, err = io.Copy(to, blob.Receive(stream.Recv))
			return err
		})
	})
}

func deleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete [ID...]",
		Short:   "Delete experiments and studies that are not running",
		Example: examples("delete 3f9a", "delete --older-than 2160h"),
	}
	age := cmd.Flags().Duration("older-than", 0, "delete all that ended longer ago than this")
	return connected(cmd, func(ctx context.Context, s *session, ids []string) error {
		if (len(ids) > 0) == (*age > 0) {
			return badInput(errors.New("give either ids or a positive --older-than"))
		}
		if *age > 0 {
			all, err := s.ListJobs(ctx)
			if err != nil {
				return err
			}
			ids = endedBefore(all, time.Now().Add(-*age))
		}
		for _, id := range ids {
			if err := s.delete(ctx, id); err != nil {
				return err
			}
		}
		return nil
	})
}

func endedBefore(all []*pb.Experiment, limit time.Time) (ids []string) {
	for _, e := range all {
		if e.EndedUnixUs > 0 && time.UnixMicro(e.EndedUnixUs).Before(limit) {
			ids = append(ids, e.Id)
		}
	}
	return ids
}

func (s *session) delete(ctx context.Context, id string) error {
	deleted, err := s.Delete(ctx, id)
	if err != nil {
		return err
	}
	if s.embedded != nil {
		if err := s.embedded.RemoveAgentData(deleted); err != nil {
			return err
		}
	}
	fmt.Println("deleted", deleted)
	return nil
}

func compactCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "compact",
		Short:   "Give the space of deleted experiments back to the file system",
		Args:    cobra.NoArgs,
		Example: examples("compact", "compact --repair"),
	}
	repair := cmd.Flags().Bool("repair", false, "keep what is whole of a damaged database, and set its file aside")
	return connected(cmd, func(ctx context.Context, s *session, _ []string) error {
		done, err := client.Call(ctx, s.Client, s.Fleet.Compact, &pb.CompactRequest{Repair: *repair})
		if err != nil {
			return err
		}
		said := fmt.Sprintf("the database went from %d to %d KiB\n", done.BytesBefore>>10, done.BytesAfter>>10)
		for _, id := range done.Dropped {
			said += fmt.Sprintf("left out %s, which was not whole\n", text.Line(id))
		}
		if done.DamagedFile != "" {
			said += fmt.Sprintf("the damaged file is kept as %s\n", text.Line(done.DamagedFile))
		}
		_, err = fmt.Print(said)
		return err
	})
}
