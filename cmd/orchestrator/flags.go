package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// choice is a flag with a fixed set of values, the first being its default.
type choice struct {
	value   string
	allowed []string
}

func choiceFlag(cmd *cobra.Command, name string, allowed ...string) *choice {
	c := &choice{value: allowed[0], allowed: allowed}
	cmd.Flags().Var(c, name, "one of "+strings.Join(allowed, ", "))
	completions := cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, completions))
	return c
}

func (c *choice) String() string { return c.value }
func (*choice) Type() string     { return "string" }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("expected one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}

// assignments is a flag that is given once for each NAME=VALUE. A value may hold commas and quotes.
type assignments map[string]string

func (assignments) String() string { return "" }
func (assignments) Type() string   { return "NAME=VALUE" }

func (a assignments) Set(assignment string) error {
	name, value, ok := strings.Cut(assignment, "=")
	if !ok || name == "" {
		return errors.New("expected NAME=VALUE")
	}
	a[name] = value
	return nil
}

func jsonFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print JSON, one object a line")
}

// logFlag returns a function that makes the logger, once the flags have been read.
func logFlag(cmd *cobra.Command) func() *slog.Logger {
	format := choiceFlag(cmd, "log-format", "text", "json")
	return func() *slog.Logger {
		if format.value == "json" {
			return slog.New(slog.NewJSONHandler(os.Stderr, nil))
		}
		return slog.New(slog.NewTextHandler(os.Stderr, nil))
	}
}

// argumentOr returns an optional argument, or what stands for it.
func argumentOr(args []string, index int, fallback string) string {
	if index < len(args) {
		return args[index]
	}
	return fallback
}

func idOrLatest(args []string) string { return argumentOr(args, 0, "latest") }

// overriddenFlags names the flags that hold one value, and were given different ones.
func overriddenFlags(cmd *cobra.Command, args []string) []string {
	var overridden []string
	given := map[string]string{}
	flags := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
	flags.AddFlagSet(cmd.Flags())
	// The arguments have been parsed once without an error. This pass sets nothing.
	_ = flags.ParseAll(args, func(flag *pflag.Flag, value string) error {
		name := "--" + flag.Name
		switch flag.Value.(type) {
		case pflag.SliceValue, *sideFlag:
			return nil
		case assignments:
			assigned, _, _ := strings.Cut(value, "=")
			name += " " + assigned
		}
		if earlier, seen := given[name]; seen && earlier != value && !slices.Contains(overridden, name) {
			overridden = append(overridden, name)
		}
		given[name] = value
		return nil
	})
	return overridden
}
