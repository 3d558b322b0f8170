// Command orchestrator runs A/B benchmarks of LLM servers.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/version"
)

var errInterrupted = errors.New("interrupted")

func main() {
	root := rootCommand()
	// Whatever fails before a command's own code is a mistake in its use.
	began := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		began = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(interruptible())
	if err != nil && !began {
		err = badInput(fmt.Errorf("%w\nSee %s --help", err, cmd.CommandPath()))
	}
	code, message := outcome(err)
	if message != "" {
		fmt.Fprintln(os.Stderr, text.Lines(message))
	}
	os.Exit(int(code))
}

// interruptible ends at the first signal, so that a command can clean up. A second one exits at once.
func interruptible() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel(errInterrupted)
		<-signals
		os.Exit(int(exitCouldNotRun))
	}()
	return ctx
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "orchestrator",
		Short: "Find out whether a change makes an LLM server faster or slower",
		Long: `Find out whether a change makes an LLM server faster or slower, and whether it still does the same work.

Exit codes: 0 pass or no gates, 1 regress, 2 bad usage or input, 3 inconclusive, 4 invalid, 5 could not run.`,
		Example:       "  orchestrator init\n  orchestrator submit plan.yaml\n  orchestrator report latest --format html > report.html",
		Version:       version.String(),
		SilenceErrors: true, SilenceUsage: true,
	}
	cobra.EnableCommandSorting = false
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Plans", initCommand(), validateCommand(), workloadsCommand(), schemaCommand())
	group("Experiments", submitCommand(), benchCommand(), listCommand(), statusCommand(), watchCommand(), logsCommand(), cancelCommand(), resumeCommand())
	group("Results", reportCommand(), exportCommand(), analyzeCommand())
	group("Fleet", controllerCommand(), agentCommand(), agentsCommand(), tokenCommand(), backupCommand(), deleteCommand(), compactCommand())
	root.AddCommand(simCommand(), &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { fmt.Println("orchestrator", version.String()) },
	})
	return root
}
