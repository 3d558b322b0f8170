package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/embedded"
	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/profiling"
	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/rerun"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

type profileFlags struct {
	profile, dryRun                  bool
	lane, arm, traceDir, adminSecret string
	launches, steps                  uint32
}

var onlyWithProfile = []string{"lane", "arm", "launches", "steps", "trace-dir", "admin-secret", "dry-run"}

func (f *profileFlags) addProfileFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.profile, "profile", false, "launch the arms again under the engine's profiler")
	flags.StringVar(&f.lane, "lane", "", "the lane to profile (default the one that changed most)")
	flags.StringVar(&f.arm, "arm", "", "the candidate to profile (default the one that changed most)")
	flags.Uint32Var(&f.launches, "launches", 4, "of each arm: an even number, or 1, which gives no intervals")
	flags.Uint32Var(&f.steps, "steps", 100, "the most engine steps to trace in a launch")
	flags.StringVar(&f.traceDir, "trace-dir", "",
		"where servers whose profiler is already on write their traces, as the agent sees it")
	flags.StringVar(&f.adminSecret, "admin-secret", "",
		"the `variable` of the agent's that holds SGLang's admin key (default a new key for launched servers)")
	flags.BoolVar(&f.dryRun, "dry-run", false, "say what profiling would cost, and launch nothing")
}

// profilePlan derives the plan of a profile from that of the experiment.
func (f *profileFlags) profilePlan(of *pb.Snapshot, d *document.Document) (*pb.Plan, error) {
	if of.Experiment.ProfileOf != "" {
		return nil, fmt.Errorf("%s is itself a profile, of %s", d.ID, of.Experiment.ProfileOf)
	}
	profile, err := profiling.Choose(d, f.lane, f.arm)
	if err != nil {
		return nil, err
	}
	profile.Launches = f.launches
	profile.Steps = f.steps
	profile.TraceDir = f.traceDir
	profile.AdminKey = rand.Text()
	if f.adminSecret != "" {
		if !vars.FromAgent(vars.SecretPrefix + f.adminSecret) {
			return nil, errors.New("--admin-secret takes the name of a variable, not the key")
		}
		profile.AdminKey = vars.Reference(vars.SecretPrefix + f.adminSecret)
	}
	plan := proto.CloneOf(of.Plan)
	plan.Selection = cmp.Or(plan.Selection, &pb.Selection{})
	plan.Selection.Profile = profile
	plan.Selection.Seed = &of.Schedule.Seed
	plan.Selection.Study = ""
	plan.Selection.Smoke = false
	// The profile has blocks of its own, so the plan's need no agents.
	plan.Selection.MinRepeats = 1
	plan.Selection.MaxRepeats = 1
	return plan, nil
}

// expandProfile gives a fault without its place, since it has none in the plan's text.
func expandProfile(plan *pb.Plan) (*pb.Schedule, error) {
	schedule, err := plans.Expand(plan, plans.Options{})
	if faults, ok := errors.AsType[plans.Faults](err); ok {
		return nil, errors.New(faults[0].Message)
	}
	return schedule, err
}

// runProfile sees a profile to its end, and returns it. A dry run returns none.
func (f *explainFlags) runProfile(
	ctx context.Context, s *session, of *pb.Snapshot, d *document.Document,
) (_ *pb.Snapshot, err error) {
	if f.traceDir != "" && f.address() == "" {
		if f.traceDir, err = filepath.Abs(f.traceDir); err != nil {
			return nil, err
		}
	}
	plan, err := f.profilePlan(of, d)
	if err != nil {
		return nil, badInput(err)
	}
	schedule, err := expandProfile(plan)
	if err != nil {
		return nil, badInput(fmt.Errorf("%w\nNothing was launched; explain without --profile says what is known", err))
	}
	if changed := rerun.ChangedInPlace(schedule); len(changed) > 0 && f.address() == "" {
		return nil, badInput(fmt.Errorf("a profile of what %s ran needs:\n  %s", d.ID, strings.Join(changed, "\n  ")))
	}
	fmt.Fprintln(os.Stderr, text.Line(profiling.Cost(d, plan.Selection.Profile, schedule)))
	if f.dryRun {
		return nil, nil
	}
	request := &pb.SubmitRequest{Plan: plan, IdempotencyKey: rand.Text()}
	var agents *embedded.Agents
	if agents, request.LocalDir, err = f.agentsToRunAgain(ctx, schedule, of.Experiment.LocalDir); err != nil {
		return nil, err
	}
	s.waitOutBreaks()
	submitted, err := s.Submit(ctx, request, request.LocalDir)
	if err != nil {
		return nil, err
	}
	if _, err := s.attend(ctx, submitted.Id, agents); err != nil || ctx.Err() != nil {
		resume := s.command("resume", submitted.Id)
		return nil, cmp.Or(err, fmt.Errorf("the profile was cancelled; to go on: %s", resume))
	}
	return s.Snapshot(ctx, submitted.Id)
}

// addNewProfile fails where the profile gave nothing to compare, and says why.
func (s *session) addNewProfile(ctx context.Context, d *document.Document, profile *pb.Snapshot) error {
	id := profile.Experiment.Id
	run, err := s.Analysis(ctx, id)
	if err != nil {
		return err
	}
	known := len(d.Diagnosis.Notes)
	d.Diagnosis.Notes = append(d.Diagnosis.Notes, profileFaults(profile.Experiment, run)...)
	if err := s.addProfile(ctx, d, profile, run); err != nil || len(d.Diagnosis.Kernels) > 0 {
		return err
	}
	return fmt.Errorf("profile %s gave nothing to compare:\n%s\nFor the servers' output: %s",
		id, strings.Join(d.Diagnosis.Notes[known:], "\n"), s.command("logs", id))
}

func profiledCandidate(profile *pb.Snapshot) string {
	return experiment.Letter(profile.Plan.GetSelection().GetProfile().GetCandidate())
}

// addProfile leaves out the traces of servers other than those that were measured.
func (s *session) addProfile(ctx context.Context, d *document.Document, of *pb.Snapshot, run *document.Document) error {
	drift := profiling.Drift(d, run, profiledCandidate(of))
	if len(drift) == 0 {
		return s.addTraces(ctx, d, of)
	}
	d.Diagnosis.Notes = append(d.Diagnosis.Notes, fmt.Sprintf(
		"Profile %s is left out, since it did not run what was measured: %s. To see it all the same: %s",
		run.ID, text.Clip(strings.Join(drift, "; "), 300), s.command("explain", run.ID)))
	return nil
}

func profileFaults(e *pb.Experiment, run *document.Document) (faults []string) {
	if e.State != experiment.Finished {
		faults = append(faults, "it did not finish: "+e.Reason)
	}
	for _, failure := range run.Failures {
		faults = append(faults, failure.Message)
	}
	for _, f := range run.Findings {
		if f.Code == finding.ArtifactMissing {
			faults = append(faults, f.Message+"; a server in a container must have $ORCHESTRATOR_TRACE_DIR mounted "+
				"at the same path, and one that chooses its own folder needs --trace-dir")
			break
		}
	}
	return faults
}
