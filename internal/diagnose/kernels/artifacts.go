package kernels

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const maxProblems = 5

// Artifacts gathers the traces among an experiment's artifacts.
type Artifacts struct {
	snapshot *pb.Snapshot
	// launches holds those that count, by their folder among the artifacts.
	launches map[string]*Launch
}

// ArtifactsOf returns nil for an experiment that collects no files.
func ArtifactsOf(snapshot *pb.Snapshot) *Artifacts {
	if !experiment.HasArtifacts(snapshot.Schedule) {
		return nil
	}
	a := &Artifacts{snapshot: snapshot, launches: map[string]*Launch{}}
	for arm := range snapshot.Schedule.Arms {
		for _, folder := range a.foldersOf(arm) {
			a.launches[folder] = &Launch{}
		}
	}
	return a
}

// foldersOf lists those of an arm's launches. Each half of a block has one of every arm, so their order pairs them.
func (a *Artifacts) foldersOf(arm int) (folders []string) {
	for _, attempt := range experiment.Counted(a.snapshot) {
		if attempt.State != experiment.AttemptComplete {
			continue
		}
		for _, launch := range experiment.BlockOf(a.snapshot.Schedule, attempt).Incarnations {
			if int(launch.Arm) == arm {
				folders = append(folders, folderOf(experiment.ArtifactPath(&pb.Artifact{
					Block: attempt.Key.Block, Attempt: attempt.Key.Attempt, Incarnation: launch.Name, Name: "file",
				})))
			}
		}
	}
	return folders
}

// folderOf takes BLOCK-ATTEMPT/LAUNCH from an artifact's path.
func folderOf(path string) string {
	parts := strings.SplitN(path, "/", 3)
	return strings.Join(parts[:len(parts)-1], "/")
}

// Wants reports whether the artifact at a path may be a trace of a launch that counts.
func (a *Artifacts) Wants(path string) bool {
	return MayBeTrace(path) && a.launches[folderOf(path)] != nil
}

// Read takes an artifact, and passes over one that is not wanted.
func (a *Artifacts) Read(path string, content io.Reader) {
	if a.Wants(path) {
		a.launches[folderOf(path)].Read(path, content, false)
	}
}

func (a *Artifacts) launchesOf(arm int) (launches []*Launch) {
	for _, folder := range a.foldersOf(arm) {
		launches = append(launches, a.launches[folder])
	}
	return launches
}

// Compare compares each candidate with the baseline. The rows have the letters of the experiment that is explained,
// which for a profile may be the one that it is of.
func (a *Artifacts) Compare(explained string) (found []document.Kernel, notes []string) {
	arms := a.snapshot.Schedule.Arms
	profile := a.snapshot.Plan.GetSelection().GetProfile()
	var all []*Launch
	for _, folder := range slices.Sorted(maps.Keys(a.launches)) {
		all = append(all, a.launches[folder])
	}
	notes = Problems(all)
	hasTraces := slices.ContainsFunc(all, func(l *Launch) bool { return l.Trace() != nil })
	for arm := 1; arm < len(arms) && hasTraces; arm++ {
		rows, unseen := CompareLaunches(a.launchesOf(0), a.launchesOf(arm), Alpha/float64(len(arms)-1))
		letter := experiment.Letter(arm)
		if profile.GetOf() == explained {
			letter = experiment.Letter(profile.Candidate)
		}
		for _, row := range rows {
			row.Candidate = letter
			row.Experiment = a.snapshot.Experiment.Id
			row.Lane = profile.GetLane()
			found = append(found, row)
		}
		for _, note := range unseen {
			notes = append(notes, fmt.Sprintf("traces of %s: %s", arms[arm].Name, note))
		}
	}
	return found, notes
}

// Problems says which files of the launches were left out.
func Problems(launches []*Launch) []string {
	var all []string
	for _, launch := range launches {
		all = append(all, launch.problems...)
	}
	if more := len(all) - maxProblems; more > 0 {
		return append(all[:maxProblems], fmt.Sprintf("%d more files were left out", more))
	}
	return all
}
