package rerun

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	"github.com/orchestrator/orchestrator/internal/system/blob"
	"github.com/orchestrator/orchestrator/internal/system/workdir"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/workload"
	"github.com/orchestrator/orchestrator/plans"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// mostNamed is how many files an error names.
const mostNamed = 20

// Run is an earlier plan that is ready to be submitted again.
type Run struct {
	Of       *Earlier
	Plan     *pb.Plan
	Schedule *pb.Schedule
}

// Again checks the plan with its changes. A file that only a new value names is taken from the working folder.
func (e *Earlier) Again(ctx context.Context, changes plans.Changes) (*Run, error) {
	changes.AsStudy = e.Study != nil
	plan, err := plans.Again(e.plan, e.seed, changes)
	if err == nil {
		err = e.checkRepeatable()
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be rerun: %w", e.ID, err)
	}
	run := &Run{Of: e, Plan: plan}
	options := plans.Options{ListOnly: e.Study != nil}
	if len(changes.Set) == 0 {
		run.Schedule, err = plans.Expand(plan, options)
	} else {
		options.CheckWorkload = func(w *pb.Workload) *plugins.Shape { return e.inspect(ctx, w) }
		options.CheckLane = workload.CheckLane
		run.Schedule, err = plans.Reload(plan, e.plan, ".", options)
	}
	return run, e.explainMasks(err)
}

// inspect leaves a workload that reads stored files to the agent, since they need not be here.
func (e *Earlier) inspect(ctx context.Context, w *pb.Workload) *plugins.Shape {
	var settings struct{ Path string }
	// The workload itself reports a path that is no text.
	_ = json.Unmarshal([]byte(w.SettingsJson), &settings)
	if settings.Path != "" && plans.HasFilesAt(e.plan, settings.Path) {
		return nil
	}
	return workload.Inspect(ctx, w, ".")
}

// explainMasks adds to the faults of a plan whose credentials were masked where no agent fills in a secret.
func (e *Earlier) explainMasks(err error) error {
	if err == nil {
		return nil
	}
	names := slices.DeleteFunc(slices.Clone(e.plan.Masked), func(name string) bool {
		return !strings.Contains(err.Error(), vars.Reference(vars.SecretPrefix+name))
	})
	if len(names) == 0 {
		return err
	}
	return fmt.Errorf("this copy of the plan lacks the credential %s, which it needs in plain text:\n%s\n"+
		"If that is one of the plan's vars, give it with --set. Otherwise write it into the plan.yaml of the bundle, "+
		"and submit that", strings.Join(names, ", "), err.Error())
}

// Find returns, for each file, a folder on this machine that has it unchanged. Its error names all that is lacking,
// which for a run on this machine includes the secrets.
func (r *Run) Find(files []*pb.File, runsHere bool) (folders []string, err error) {
	var lacking []string
	for _, file := range files {
		folder, why := r.folderWith(file)
		folders = append(folders, folder)
		if why != "" {
			lacking = append(lacking, fmt.Sprintf("the file %s (%s, SHA-256 %.12s…): %s",
				file.Source, text.Count(file.Size, "byte"), file.Sha256, why))
		}
	}
	if runsHere {
		lacking = append(lacking, ChangedInPlace(r.Schedule)...)
	}
	if len(lacking) > mostNamed {
		lacking = append(lacking[:mostNamed], "and "+text.Count(len(lacking)-mostNamed, "more file"))
	}
	for _, name := range vars.Secrets(r.Schedule) {
		if runsHere && os.Getenv(name) == "" {
			lacking = append(lacking, "the credential "+name+": set the environment variable of that name")
		}
	}
	if len(lacking) > 0 {
		return nil, fmt.Errorf("to run again, %s needs:\n  %s", r.Of.ID, strings.Join(lacking, "\n  "))
	}
	return folders, nil
}

// ChangedInPlace lists the changed files that commands name by an absolute path, where no stored copy can stand in.
func ChangedInPlace(schedule *pb.Schedule) (lacking []string) {
	for _, file := range schedule.Files {
		isNamed := filepath.IsAbs(file.Source) && vars.Mentions(schedule, file.Source)
		if isNamed && !blob.IsAt(file.Source, file.Sha256, file.Size) {
			lacking = append(lacking, "the file "+file.Source+", which a command names by that path: "+
				"it has changed or gone since; put the earlier one back")
		}
	}
	return lacking
}

// folderWith looks in the working folder and in the plan's own. If neither has the file, it says what to do.
func (r *Run) folderWith(file *pb.File) (folder, why string) {
	why = "put it at that path, or run this command in the folder that has it"
	for _, folder := range []string{".", r.Of.Dir} {
		path := workdir.Resolve(folder, file.Source)
		if blob.IsAt(path, file.Sha256, file.Size) {
			return folder, ""
		}
		if _, err := os.Stat(path); err == nil {
			why = path + " has changed since; put the earlier one back"
		}
	}
	return "", why
}

// NoteOnFleetSecrets is empty unless the run takes secrets in the place of credentials that were masked.
func (r *Run) NoteOnFleetSecrets() string {
	names := slices.DeleteFunc(vars.Secrets(r.Schedule), func(name string) bool {
		return !slices.Contains(r.Of.plan.Masked, name)
	})
	if len(names) == 0 {
		return ""
	}
	return "this copy of the plan lacks its credentials, so the agents must hand them out: start them with --secret " +
		strings.Join(names, " --secret ") + ". One that is among the plan's vars can also be given with --set"
}
