package bundle

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const artifactsFolder = "artifacts"

// AddArtifact adds a file that a launch collected.
func (d *Draft) AddArtifact(artifact *pb.Artifact, content io.Reader) error {
	path := filepath.Join(d.dir, artifactsFolder, experiment.ArtifactPath(artifact))
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// VisitArtifacts calls visit for each artifact, with its path among them.
func (b *Bundle) VisitArtifacts(visit func(path string, content io.Reader) error) error {
	return fs.WalkDir(b.files, artifactsFolder, func(name string, entry fs.DirEntry, err error) error {
		if name == artifactsFolder && errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := b.files.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		return visit(strings.TrimPrefix(name, artifactsFolder+"/"), file)
	})
}
