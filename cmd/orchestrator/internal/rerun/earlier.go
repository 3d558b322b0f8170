// Package rerun prepares an earlier plan to run again.
//
// earlier.go reads it from a controller or a bundle. run.go gives it new values, and finds or asks for the files and
// credentials that did not come with it.
package rerun

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/orchestrator/orchestrator/internal/results"
	"github.com/orchestrator/orchestrator/internal/results/bundle"
	"github.com/orchestrator/orchestrator/internal/rpc/client"
	"github.com/orchestrator/orchestrator/internal/study/history"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Earlier is an experiment or a study, as it was submitted.
type Earlier struct {
	ID string
	// Dir is the plan's folder, if it ran on a command's own agents.
	Dir    string
	Labels map[string]string
	// Study is nil for an experiment.
	Study *pb.StudySpec

	plan *pb.Plan
	seed uint64
}

// IsPath tells a bundle's path from an id, which has no dot or slash.
func IsPath(idOrBundle string) bool {
	return strings.ContainsAny(idOrBundle, "./") || bundle.IsIn(os.DirFS(idOrBundle)) || isOutFolder(idOrBundle)
}

func isOutFolder(path string) bool {
	_, err := fs.Stat(os.DirFS(path), results.BundleFile)
	return err == nil
}

// Stored takes an id, a unique prefix of one, or "latest". Only its submitter or an admin gets a plan's credentials.
func Stored(ctx context.Context, c *client.Client, id string) (*Earlier, error) {
	found, err := c.FindStudy(ctx, id)
	if err != nil {
		return nil, err
	}
	if found == nil {
		snapshot, err := c.Snapshot(ctx, id)
		if err != nil {
			return nil, err
		}
		return ofExperiment(snapshot), nil
	}
	study := found.Status.Study
	found, err = client.Call(ctx, c, c.Studies.GetStudy, &pb.GetStudyRequest{Id: study.Id, ToRun: true})
	if err != nil {
		return nil, err
	}
	return &Earlier{ID: study.Id, Dir: study.LocalDir, Study: found.Spec, plan: found.Spec.Plan, seed: study.Seed}, nil
}

// Bundled reads a bundle, packed or unpacked.
func Bundled(path string) (*Earlier, error) {
	if isOutFolder(path) {
		return nil, fmt.Errorf("%s is a folder of results; name its bundle, %s", path,
			filepath.Join(path, results.BundleFile))
	}
	b, err := bundle.Open(path)
	if errors.Is(err, bundle.ErrNotBundle) {
		return nil, fmt.Errorf("%s is not a bundle; to run a plan's file, use submit", path)
	} else if err != nil {
		return nil, err
	}
	defer b.Close()
	b.Snapshot.Plan, err = b.Plan()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return ofExperiment(b.Snapshot), nil
}

func ofExperiment(snapshot *pb.Snapshot) *Earlier {
	e := snapshot.Experiment
	return &Earlier{ID: e.Id, Dir: e.LocalDir, Labels: e.Labels, plan: snapshot.Plan, seed: snapshot.Schedule.Seed}
}

func (e *Earlier) checkRepeatable() error {
	if e.Study.GetKind() == history.Kind {
		return history.ErrRerun
	}
	return nil
}
