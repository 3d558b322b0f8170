// Command orchestrator runs A/B benchmarks of LLM servers.
//
// It holds flags, printing and exit codes (exit.go); most other files are named for their command. connection.go
// reaches a named controller or embeds one. job.go finds, follows, cancels and resumes an experiment or a study alike,
// and follow.go runs its local agents meanwhile. A command for a kind of study calls studyFlags.start, in studies.go.
// Under internal/ are the embedded controller, the progress display, the plans of init and bench (starter), vLLM's
// client flags (vllmbench), what bisect searches (revisions), what explain profiles (profiling), and the pacing of the
// collector (heap).
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/embedded"
	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/heap"
	"github.com/orchestrator/orchestrator/internal/system/version"
	"github.com/orchestrator/orchestrator/internal/text"
)

func main() {
	if embedded.IsAgentProcess() {
		embedded.BeAgent()
		return
	}
	code, message := outcome(execute(interruptible(), os.Args[1:]))
	if message != "" {
		fmt.Fprintln(os.Stderr, text.Lines(message))
	}
	os.Exit(int(code))
}

// execute takes whatever fails before a command's own code for a mistake in its use.
func execute(ctx context.Context, args []string) error {
	root := rootCommand()
	args = respellBench(root, args)
	if err := clearEarlierResults(root, args); err != nil {
		return err
	}
	root.SetArgs(args)
	began := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		for _, name := range overriddenFlags(cmd, args) {
			warn(name + " was given more than once, and only the last counts")
		}
		if cmd.Name() == "agent" {
			heap.PaceAgent()
		} else {
			heap.Restrain()
		}
		began = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !began {
		return badInput(fmt.Errorf("%w\nSee %s --help", err, cmd.CommandPath()))
	}
	return err
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "orchestrator",
		Short: "Find out whether a change makes an LLM server faster or slower",
		Long: `Find out whether a change makes an LLM server faster or slower, and whether it still does the same work.

Exit codes: 0 pass or no gates, 1 regress, 2 bad usage or input, 3 inconclusive, 4 invalid, 5 could not run.`,
		Example:       examples("init", "submit plan.yaml", "report latest --format html > report.html"),
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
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
	group("Experiments", submitCommand(), rerunCommand(), benchCommand(), listCommand(), statusCommand(),
		watchCommand(), logsCommand(), cancelCommand(), resumeCommand(), extendCommand())
	group("Studies", tuneCommand(), bisectCommand(), historyCommand())
	group("Results", reportCommand(), explainCommand(), exportCommand(), analyzeCommand(), compareCommand())
	group("Fleet", controllerCommand(), agentCommand(), agentsCommand(), tokenCommand(), backupCommand(),
		deleteCommand(), compactCommand())
	root.AddCommand(simCommand(), versionCommand())
	return root
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(*cobra.Command, []string) { fmt.Println("orchestrator", version.String()) },
	}
}

// examples spells command lines for a help text.
func examples(arguments ...string) string {
	return "  orchestrator " + strings.Join(arguments, "\n  orchestrator ")
}
