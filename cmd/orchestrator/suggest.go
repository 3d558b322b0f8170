package main

import (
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

// directCommands makes the commands that a study's report suggests reach this command's controller or data folder.
func (s *session) directCommands(d *document.Study) {
	c := s.connection
	for _, flag := range [][]string{{"--controller", c.controller}, {"--token-file", c.tokenFile}, {"--data", c.data}} {
		if flag[1] != "" {
			d.Connection = append(d.Connection, flag...)
		}
	}
	if d.History == nil || len(d.Connection) == 0 {
		return
	}
	for i, change := range d.Changes {
		if change.Bisect != "" {
			d.Changes[i].Bisect += " " + text.ShellWords(d.Connection...)
		}
	}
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
