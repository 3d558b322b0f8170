package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// choice is a flag with a fixed set of values, the first being its default.
type choice struct {
	value   string
	allowed []string
}

func choiceFlag(cmd *cobra.Command, name string, allowed ...string) *choice {
	c := &choice{allowed[0], allowed}
	cmd.Flags().Var(c, name, "one of "+strings.Join(allowed, ", "))
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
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
