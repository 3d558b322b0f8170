package node

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/orchestrator/orchestrator/internal/system/blob"
)

// preferStoredFiles is for a rerun or a profile in the plan's own folder, where a script that came with the plan may
// since have changed or gone. Commands then run in a mirror of that folder, made of links, in which the plan's files
// are the stored ones. The folder itself is never changed.
func (n *Node) preferStoredFiles() error {
	folder := n.Assignment.LocalDir
	if !n.Assignment.StoredFilesFirst || folder == "" {
		return nil
	}
	stored := map[string]string{}
	anyChanged := false
	for _, file := range n.Assignment.Schedule.Files {
		if path := filepath.Join(folder, file.Source); !filepath.IsAbs(file.Source) {
			stored[path] = filepath.Join(n.FilesDir, file.Name)
			anyChanged = anyChanged || !blob.IsAt(path, file.Sha256, file.Size)
		}
	}
	if !anyChanged {
		return nil
	}
	root := filepath.Join(n.ScratchDir, "mirror")
	n.site.Dir = filepath.Join(root, folder)
	return mirror(root, folder, stored)
}

// mirror makes a folder appear under root at its own absolute path, so that .. leads where it did. replaced maps the
// absolute paths that are to differ to the files that stand there.
func mirror(root, folder string, replaced map[string]string) error {
	if err := os.MkdirAll(filepath.Join(root, folder), 0o755); err != nil {
		return err
	}
	for path, replacement := range replaced {
		link := filepath.Join(root, path)
		// Python would follow a symbolic link, and import from the folder at its other end.
		if err := errors.Join(os.MkdirAll(filepath.Dir(link), 0o755), os.Link(replacement, link)); err != nil {
			return err
		}
	}
	return linkTheRest(root, "/")
}

func linkTheRest(root, dir string) error {
	own, err := os.ReadDir(filepath.Join(root, dir))
	if err != nil {
		return err
	}
	// A folder that is gone, or cannot be listed, adds nothing.
	others, _ := os.ReadDir(dir)
	for _, entry := range others {
		path := filepath.Join(dir, entry.Name())
		if err := os.Symlink(path, filepath.Join(root, path)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	for _, entry := range own {
		if !entry.IsDir() {
			continue
		}
		if err := linkTheRest(root, filepath.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}
