package results

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/bundle"
)

// SaveArtifacts unpacks a bundle's artifacts below dir, in a folder named for the experiment: among those of an earlier
// run, they could not be told apart. It returns how many there were.
func SaveArtifacts(b *bundle.Bundle, dir string) (count int, err error) {
	err = b.VisitArtifacts(func(name string, content io.Reader) error {
		count++
		path := filepath.Join(dir, experiment.ArtifactName(b.Snapshot.Experiment.Id+"/"+name))
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return &DestinationError{Err: err}
		}
		return WriteFile(path, Public, func(to io.Writer) error {
			_, err := io.Copy(to, content)
			return err
		})
	})
	return count, err
}

func writeArtifacts(b *bundle.Bundle, options Options) error {
	if IsStdout(options.Path) {
		return &DestinationError{Err: errors.New("artifacts are files; give --out FOLDER")}
	}
	count, err := SaveArtifacts(b, options.Path)
	if err == nil && count == 0 {
		options.Warn("the experiment has no artifacts")
	}
	return err
}
