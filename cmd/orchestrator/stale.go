package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/orchestrator/orchestrator/internal/results"
)

// holdsResults is the annotation of an --out that names a folder of reports.
const holdsResults = "holds results"

func addOutFlag(cmd *cobra.Command, out *string, usage string) {
	cmd.Flags().StringVar(out, "out", "", usage)
	cmd.Flags().Lookup("out").Annotations = map[string][]string{holdsResults: nil}
}

// clearEarlierResults comes before the command line is checked. However the command ends, even on a mistyped flag,
// nothing in its --out can then be taken for its result.
func clearEarlierResults(root *cobra.Command, args []string) error {
	// For an unknown command this gives the root, which has no --out.
	cmd, rest, _ := root.Find(args)
	out := cmd.Flags().Lookup("out")
	if out == nil {
		return nil
	}
	if _, marked := out.Annotations[holdsResults]; !marked {
		return nil
	}
	given := givenFlags(cmd, rest)
	if given["out"] == "" || given["help"] == "true" || given["dry-run"] == "true" {
		return nil
	}
	return badInput(results.Clear(given["out"], pathsIn(rest)))
}

// pathsIn lists what the arguments may name, also as --flag=PATH or PATH:ARM.
func pathsIn(args []string) (paths []string) {
	for _, argument := range args {
		_, value, _ := strings.Cut(argument, "=")
		for _, name := range []string{argument, value} {
			if path, _, found := splitAtFile(name); found {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// givenFlags reads the flags that can be read, and sets none.
func givenFlags(cmd *cobra.Command, args []string) map[string]string {
	cmd.InitDefaultHelpFlag()
	flags := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.AddFlagSet(cmd.Flags())
	given := map[string]string{}
	// The command itself reports what is wrong.
	_ = flags.ParseAll(args, func(flag *pflag.Flag, value string) error {
		given[flag.Name] = value
		return nil
	})
	return given
}
