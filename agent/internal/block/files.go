package block

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/agent/internal/host"
	"github.com/orchestrator/orchestrator/agent/internal/telemetry/gpu"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// placeFiles gives the attempt copies of its own, so that nothing which it writes can reach a later one.
func (a *attempt) placeFiles(ctx context.Context) error {
	a.site = deploy.Site{
		Files: a.FilesDir, Dir: cmp.Or(a.LocalDir, a.FilesDir), GPUs: a.Host.Gpus,
		Scratch: a.ScratchDir, Secrets: a.Secrets, Ledger: a.Ledger,
	}
	if wantsNoGPU(a.Schedule.Placement) {
		a.site.GPUs = nil
		a.site.HideGPUs = true
		a.Monitor = &gpu.Monitor{}
	}
	if err := a.CheckDataDir(); err != nil {
		return err
	}
	a.clearFiles()
	if err := os.MkdirAll(a.FilesDir, 0o755); err != nil {
		return err
	}
	for _, file := range a.Schedule.Files {
		if !filepath.IsLocal(file.Name) {
			return fmt.Errorf("the name %q would leave the files folder", file.Name)
		}
		destination := filepath.Join(a.FilesDir, file.Name)
		if err := os.MkdirAll(filepath.Dir(destination), 0o755); err != nil {
			return err
		}
		if err := a.Fetch(ctx, file, destination); err != nil {
			return fmt.Errorf("fetching %s: %w", file.Source, err)
		}
	}
	return nil
}

func wantsNoGPU(placement *pb.Placement) bool {
	return placement != nil && placement.Gpus != nil && *placement.Gpus == 0
}

// checkFolders returns an error if a folder that every launch needs is gone.
func (a *attempt) checkFolders() error {
	return cmp.Or(
		a.CheckDataDir(),
		host.CheckPresent("the folder of the plan's files", a.FilesDir, "keep other programs away from it"),
		host.CheckPresent("the folder that the plan runs in", a.site.Dir, "put it back"),
		a.checkBuilds(),
	)
}

// clearFiles also takes the scratch folders that a killed agent left.
func (a *attempt) clearFiles() {
	_ = os.RemoveAll(a.FilesDir)
	_ = os.RemoveAll(a.ScratchDir)
}
