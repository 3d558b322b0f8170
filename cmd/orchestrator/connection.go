package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/embedded"
	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/progress"
	"github.com/orchestrator/orchestrator/internal/rpc/client"
	"github.com/orchestrator/orchestrator/internal/rpc/connect"
)

// tokenVariable holds a token, or the path of its file.
const tokenVariable = "ORCHESTRATOR_TOKEN"

// connection holds the flags that say which controller a command talks to.
type connection struct {
	controller, tokenFile, data string
	// agentWait is how long a command that runs a job lets it go without agents that can take it. Zero is for ever.
	agentWait time.Duration
}

func (c *connection) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&c.controller, "controller", "", "the controller's host:port (ORCHESTRATOR_CONTROLLER)")
	cmd.Flags().StringVar(&c.tokenFile, "token-file", "", "a file that holds your token (ORCHESTRATOR_TOKEN)")
	cmd.Flags().StringVar(&c.data, "data", "", "the data folder, when no controller is named (ORCHESTRATOR_DATA)")
}

func (c *connection) address() string {
	return cmp.Or(c.controller, os.Getenv("ORCHESTRATOR_CONTROLLER"))
}

func (c *connection) target() (connect.Target, error) {
	token, err := c.token()
	return connect.Target{Address: c.address(), Token: token}, badInput(err)
}

func (c *connection) token() (connect.Token, error) {
	given := strings.TrimSpace(os.Getenv(tokenVariable))
	switch {
	case c.tokenFile != "":
		return connect.ReadToken(c.tokenFile)
	case given == "":
		return connect.Token{}, errors.New("a named controller needs --token-file or ORCHESTRATOR_TOKEN")
	case strings.HasPrefix(given, "orc1."):
		return connect.ParseToken(given)
	}
	token, err := connect.ReadToken(given)
	if err != nil {
		// The error would quote the variable, which may be a mistyped secret.
		return token, errors.New("ORCHESTRATOR_TOKEN is neither a token nor the path of a file that holds one")
	}
	return token, nil
}

func dataFolder(flag string) (string, error) {
	if dir := cmp.Or(flag, os.Getenv("ORCHESTRATOR_DATA")); dir != "" {
		return dir, nil
	}
	if shared := os.Getenv("XDG_DATA_HOME"); shared != "" {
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
	// connection is how the command reached the controller.
	connection *connection
	// embedded is nil with a named controller.
	embedded *embedded.Controller
	progress *progress.Display
	// fail ends the command's context.
	fail context.CancelCauseFunc
}

// use runs a command with the named controller, or else with an embedded one.
func (c *connection) use(ctx context.Context, run func(context.Context, *session) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	s := &session{connection: c, progress: progress.New(os.Stderr), fail: fail}
	defer s.close()
	var err error
	if c.address() == "" {
		err = s.embed(c.data)
	} else {
		err = s.reach(ctx, c)
	}
	if err != nil {
		return err
	}
	return run(ctx, s)
}

func (s *session) embed(dataFlag string) error {
	dir, err := dataFolder(dataFlag)
	if err != nil {
		return err
	}
	s.embedded, err = embedded.Start(dir, s.progress, s.fail)
	if err != nil {
		return err
	}
	s.Client, err = client.Dial(connect.Target{Address: s.embedded.Address})
	return badInput(err)
}

func (s *session) reach(ctx context.Context, c *connection) error {
	target, err := c.target()
	if err != nil {
		return err
	}
	s.Client, err = client.Dial(target)
	if err != nil {
		return badInput(err)
	}
	if err := s.Ping(ctx); err != nil {
		return fmt.Errorf("the controller at %s does not answer: %w", target.Address, err)
	}
	return nil
}

func (s *session) close() {
	if s.Client != nil {
		s.Close()
	}
	if s.embedded != nil {
		s.embedded.Stop()
	}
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
	// A shell has no place for an error; it gets the ids that could be listed.
	_ = c.use(cmd.Context(), func(ctx context.Context, s *session) error {
		all, err := s.ListJobs(ctx)
		for _, e := range all {
			ids = append(ids, e.Id)
		}
		return err
	})
	return ids, cobra.ShellCompDirectiveNoFileComp
}
