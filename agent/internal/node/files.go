package node

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/orchestrator/orchestrator/agent/internal/host"
)

// placeFiles gives the attempt files of its own, so that nothing which it writes can reach a later one.
func (n *Node) placeFiles(ctx context.Context) error {
	if err := n.CheckDataDir(); err != nil {
		return err
	}
	n.clearFiles()
	if err := os.MkdirAll(n.FilesDir, 0o755); err != nil {
		return err
	}
	for _, file := range n.Assignment.Schedule.Files {
		if !filepath.IsLocal(file.Name) {
			return fmt.Errorf("the name %q would leave the files folder", file.Name)
		}
		destination := filepath.Join(n.FilesDir, file.Name)
		if err := os.MkdirAll(filepath.Dir(destination), 0o755); err != nil {
			return err
		}
		if err := n.Fetch(ctx, file, destination); err != nil {
			return fmt.Errorf("fetching %s: %w", file.Source, err)
		}
	}
	return n.preferStoredFiles()
}

// CheckFolders returns an error if a folder that every launch needs is gone.
func (n *Node) CheckFolders() error {
	return cmp.Or(
		n.CheckDataDir(),
		host.CheckPresent("the folder of the plan's files", n.FilesDir, "keep other programs away from it"),
		host.CheckPresent("the folder that the plan runs in", n.site.Dir, "put it back"),
		n.checkBuilds(),
	)
}

// clearFiles also takes the scratch folders that a killed agent left.
func (n *Node) clearFiles() {
	_ = os.RemoveAll(n.FilesDir)
	_ = os.RemoveAll(n.ScratchDir)
}
