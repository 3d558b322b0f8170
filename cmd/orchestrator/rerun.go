package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/rerun"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/rpc/client"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

type rerunFlags struct {
	runFlags
	changes plans.Changes
}

func rerunCommand() *cobra.Command {
	f := &rerunFlags{changes: plans.Changes{Set: map[string]string{}}}
	cmd := &cobra.Command{
		Use:   "rerun ID|BUNDLE",
		Short: "Run an earlier plan again, with the same values, seed and files",
		Long: `Run the plan of an earlier experiment or study again, with the same values, seed and files. The plan's
own file is not read. The labels are kept too, unless --set is given.

A bundle holds no files and no credentials. Files are taken from the controller, or from this folder if they are
unchanged. A credential is taken from the environment variable that the error names.`,
		Example: examples("rerun latest", "rerun 3f9a --set model=Qwen/Qwen3-8B --seed 7",
			"rerun results/bundle.zip --out again"),
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: f.completeID,
	}
	cmd.Flags().Var(assignments(f.changes.Set), "set", "override one of the plan's vars")
	seed := cmd.Flags().Uint64("seed", 0, "draw other prompts, arrivals and order (default: the earlier run's seed)")
	f.add(cmd)
	f.addLabels(cmd)
	f.addPriority(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("seed") {
			f.changes.Seed = seed
		}
		if err := cmp.Or(badInput(experiment.CheckLabels(f.labels)), f.prepareOutput()); err != nil {
			return err
		}
		return f.use(cmd.Context(), func(ctx context.Context, s *session) error { return f.rerun(ctx, s, args[0]) })
	}
	return cmd
}

func (f *rerunFlags) rerun(ctx context.Context, s *session, idOrBundle string) error {
	earlier, err := findEarlier(ctx, s, idOrBundle)
	if err != nil {
		return err
	}
	if earlier.Study != nil && len(f.labels) > 0 {
		return badInput(fmt.Errorf("%s is a study, and only experiments take --label", earlier.ID))
	}
	again, err := unlessInterrupted(ctx, func() (*rerun.Run, error) {
		again, err := earlier.Again(ctx, f.changes)
		return again, badInput(err)
	})
	if err != nil {
		return err
	}
	if err := f.supply(ctx, s, again); err != nil {
		return err
	}
	agents, dir, err := f.agentsToRunAgain(ctx, again.Schedule, earlier.Dir)
	if err != nil {
		return err
	}
	if dir != "" && earlier.Dir != "" && dir != earlier.Dir {
		warn(fmt.Sprintf("the plan's folder %s is gone, so its commands run in %s", earlier.Dir, dir))
	}
	for _, warning := range credential.MaskedSchedule(again.Schedule).Warnings {
		warn(warning)
	}
	fmt.Fprintf(os.Stderr, "rerunning %s with seed %d\n", text.Line(earlier.ID), again.Schedule.Seed)
	s.waitOutBreaks()
	job, err := f.submitAgain(ctx, s, again, dir)
	if err != nil {
		return err
	}
	return f.run(ctx, s, job, agents)
}

func findEarlier(ctx context.Context, s *session, idOrBundle string) (*rerun.Earlier, error) {
	if !rerun.IsPath(idOrBundle) {
		return rerun.Stored(ctx, s.Client, idOrBundle)
	}
	earlier, err := rerun.Bundled(idOrBundle)
	return earlier, badInput(err)
}

// supply sends the files that the controller lacks. It asks at once for all that cannot be found.
func (f *rerunFlags) supply(ctx context.Context, s *session, again *rerun.Run) error {
	absent, err := s.MissingFiles(ctx, again.Schedule.Files)
	if err != nil {
		return err
	}
	folders, err := again.Find(absent, f.address() == "")
	if err != nil {
		return badInput(err)
	}
	if note := again.NoteOnFleetSecrets(); note != "" && f.address() != "" {
		warn(note)
	}
	for i, file := range absent {
		if err := s.SendFile(ctx, file, folders[i]); err != nil {
			return err
		}
	}
	return nil
}

func (f *rerunFlags) submitAgain(ctx context.Context, s *session, again *rerun.Run, dir string) (client.Job, error) {
	if spec := again.Of.Study; spec != nil {
		spec.Plan = again.Plan
		if err := announce(spec); err != nil {
			return nil, err
		}
		return s.SubmitStudy(ctx, &pb.SubmitStudyRequest{
			Spec: spec, IdempotencyKey: rand.Text(), LocalDir: dir, RerunOf: again.Of.ID, Priority: f.priority.value,
		}, dir)
	}
	labels := map[string]string{}
	// A label such as the commit describes the earlier values.
	if len(f.changes.Set) == 0 {
		maps.Copy(labels, again.Of.Labels)
	}
	maps.Copy(labels, f.labels)
	return s.Submit(ctx, &pb.SubmitRequest{
		Plan: again.Plan, IdempotencyKey: rand.Text(), Labels: labels, LocalDir: dir,
		RerunOf: again.Of.ID, Priority: f.priority.value,
	}, dir)
}
