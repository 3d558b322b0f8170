package main

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/revisions"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/study"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// origin makes the commands that a report suggests reach this command's controller or data folder, also from another
// folder or shell. It names a token's file, and never a token.
func (s *session) origin(outFolder string) document.Origin {
	c := s.connection
	origin := document.Origin{OutFolder: absolute(outFolder)}
	add := func(flag, value string) {
		if value != "" {
			origin.Connection = append(origin.Connection, flag, value)
		}
	}
	if c.address() == "" {
		add("--data", absolute(cmp.Or(c.data, os.Getenv("ORCHESTRATOR_DATA"))))
	} else {
		add("--controller", c.address())
		add("--token-file", absolute(c.tokenFile))
	}
	return origin
}

// command spells one for a message, with this command's connection.
func (s *session) command(args ...string) string {
	return text.ShellWords(slices.Concat([]string{"orchestrator"}, args, s.origin("").Connection)...)
}

// absolute leaves a path as it is where the working folder cannot be read.
func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil && path != "" {
		return whole
	}
	return path
}

// directCommands gives a study its origin.
func (s *session) directCommands(d *document.Study, outFolder string) {
	d.SetOrigin(s.origin(outFolder))
}

// suggestBisect spells an offer as a command. later is the experiment whose plan it takes.
func suggestBisect(ctx context.Context, offer study.Offer, later *pb.Snapshot) string {
	plan := later.Plan.FileName
	// The name is as it was typed, perhaps in another folder.
	if moved := filepath.Join(later.Experiment.LocalDir, filepath.Base(plan)); filepath.IsAbs(moved) && exists(moved) {
		plan = moved
	}
	words := []string{"orchestrator", "bisect", plan}
	for _, name := range slices.Sorted(maps.Keys(offer.Set)) {
		words = append(words, "--set", name+"="+offer.Set[name])
	}
	if offer.Arm != "" {
		words = append(words, "--arm", offer.Arm)
	}
	words = append(words, "--lane", offer.Lane, "--metric", offer.Metric, "--var", offer.Variable)
	return text.ShellWords(append(words, valueFlags(ctx, offer, filepath.Dir(plan))...)...)
}

// valueFlags offers a range of commits if a repository at hand has it: one that the build names, the plan's, or the
// working folder's. Otherwise it lists the values that the experiments had.
func valueFlags(ctx context.Context, offer study.Offer, planDir string) (flags []string) {
	good, bad := offer.Revisions[0].Value, offer.Revisions[len(offer.Revisions)-1].Value
	named := slices.DeleteFunc(strings.Fields(strings.Join(offer.Build, " ")), func(word string) bool {
		return !filepath.IsAbs(word) || !exists(word)
	})
	for _, dir := range append(named, planDir, ".") {
		if _, err := revisions.FromGit(ctx, dir, good, bad); err != nil {
			continue
		}
		if repo, err := filepath.Abs(dir); err == nil {
			return []string{"--repo", repo, "--good", good, "--bad", bad}
		}
	}
	for _, revision := range offer.Revisions {
		flags = append(flags, "--value", revision.Value)
	}
	return flags
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
