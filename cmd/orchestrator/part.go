package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// partFlags choose a part of a plan.
type partFlags struct {
	smoke       bool
	lanes, arms []string
}

func (f *partFlags) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.smoke, "smoke", false, "one launch an arm and one request a lane, with no verdict")
	// Names may hold commas, so these take one each.
	cmd.Flags().StringArrayVar(&f.lanes, "lane", nil, "only this lane, or the lanes that start with it; repeatable")
	cmd.Flags().StringArrayVar(&f.arms, "arm", nil, "only this arm; repeatable, and the first is the baseline")
}

// selection is nil for the whole plan.
func (f *partFlags) selection() (*pb.Selection, error) {
	names := slices.Concat(f.lanes, f.arms)
	if slices.Contains(names, "") {
		return nil, errors.New("--lane and --arm need a name, and one is empty")
	}
	if !f.smoke && len(names) == 0 {
		return nil, nil
	}
	selection := &pb.Selection{Smoke: f.smoke, Lanes: f.lanes}
	for _, name := range f.arms {
		selection.Arms = append(selection.Arms, &pb.ArmChoice{Arm: name})
	}
	return selection, nil
}
