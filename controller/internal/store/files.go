package store

import (
	"path/filepath"

	"github.com/orchestrator/orchestrator/internal/system/blob"
)

// FilesIn returns the plans' files of the store in a folder.
func FilesIn(dir string) blob.Dir { return blob.Dir(filepath.Join(dir, filesFolder)) }
