package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/internal/client"
	"github.com/orchestrator/orchestrator/internal/connect"
	"github.com/orchestrator/orchestrator/internal/embedded"
	"github.com/orchestrator/orchestrator/internal/report"
)

// connection holds the flags that say which controller a command talks to.
type connection struct{ controller, tokenFile, data string }

func (c *connection) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&c.controller, "controller", "", "the controller's host:port (ORCHESTRATOR_CONTROLLER)")
	cmd.Flags().StringVar(&c.tokenFile, "token-file", "", "a file that holds your token (ORCHESTRATOR_TOKEN)")
	cmd.Flags().StringVar(&c.data, "data", "", "the data folder, when no controller is named (ORCHESTRATOR_DATA)")
}

func (c *connection) address() string {
	return cmp.Or(c.controller, os.Getenv("ORCHESTRATOR_CONTROLLER"))
}

func (c *connection) target() (target connect.Target, err error) {
	target.Address = c.address()
	switch given := strings.TrimSpace(os.Getenv("ORCHESTRATOR_TOKEN")); {
	case c.tokenFile != "":
		target.Token, err = connect.ReadToken(c.tokenFile)
	case given == "":
		err = errors.New("a named controller needs --token-file or ORCHESTRATOR_TOKEN")
	case strings.HasPrefix(given, "orc1."):
		target.Token, err = connect.ParseToken(given)
	default:
		// The error would quote the variable, which may be a mistyped secret.
		if target.Token, err = connect.ReadToken(given); err != nil {
			err = errors.New("ORCHESTRATOR_TOKEN is neither a token nor the path of a file that holds one")
		}
	}
	return target, badInput(err)
}

func dataFolder(flag string) (string, error) {
	if dir := cmp.Or(flag, os.Getenv("ORCHESTRATOR_DATA")); dir != "" {
		return dir, nil
	} else if shared := os.Getenv("XDG_DATA_HOME"); shared != "" {
		return filepath.Join(shared, "orchestrator"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", badInput(fmt.Errorf("give --data: %w", err))
	}
	return filepath.Join(home, ".local", "share", "orchestrator"), nil
}

// session is a command's use of a controller.
type session struct {
	*client.Client
	// embedded is nil with a named controller.
	embedded *embedded.Controller
	progress *report.Progress
	// fail ends the command's context.
	fail context.CancelCauseFunc
}

func (c *connection) use(ctx context.Context, run func(context.Context, *session) error) (err error) {
	s := &session{progress: report.NewProgress(os.Stderr)}
	ctx, s.fail = context.WithCancelCause(ctx)
	defer s.fail(nil)
	var target connect.Target
	if c.address() != "" {
		if target, err = c.target(); err != nil {
			return err
		}
	} else {
		dir, err := dataFolder(c.data)
		if err != nil {
			return err
		}
		log := slog.New(slog.NewTextHandler(s.progress, &slog.HandlerOptions{Level: slog.LevelError}))
		if s.embedded, err = embedded.Start(dir, log, s.fail); err != nil {
			return err
		}
		defer s.embedded.Stop()
		target.Address = s.embedded.Address
	}
	if s.Client, err = client.Dial(target); err != nil {
		return badInput(err)
	}
	defer s.Close()
	if s.embedded == nil {
		if err := s.Ping(ctx); err != nil {
			return fmt.Errorf("the controller at %s does not answer: %w", target.Address, err)
		}
	}
	return run(ctx, s)
}

// connected gives a command the connection flags, and a controller to run with.
func connected(cmd *cobra.Command, run func(ctx context.Context, s *session, args []string) error) *cobra.Command {
	c := &connection{}
	c.addFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return c.use(cmd.Context(), func(ctx context.Context, s *session) error { return run(ctx, s, args) })
	}
	if strings.Contains(cmd.Use, "ID") {
		cmd.ValidArgsFunction = c.completeID
	}
	return cmd
}

func (c *connection) completeID(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	ids := []string{"latest"}
	_ = c.use(cmd.Context(), func(ctx context.Context, s *session) error {
		all, err := s.List(ctx)
		for _, e := range all {
			ids = append(ids, e.Id)
		}
		return err
	})
	return ids, cobra.ShellCompDirectiveNoFileComp
}

func idOrLatest(args []string) string { return append(args, "latest")[0] }
