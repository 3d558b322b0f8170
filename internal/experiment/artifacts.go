package experiment

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The limits on one launch's artifacts.
const (
	MaxArtifacts     = 200
	MaxArtifactBytes = 512 << 20
	// MaxArchiveBytes leaves room for the headers of their archive.
	MaxArchiveBytes = MaxArtifactBytes + MaxArtifacts*(16<<10)
)

// ArtifactName makes a path safe to unpack anywhere, and to show. It leaves its own results as they are.
func ArtifactName(path string) string {
	parts := strings.Split(strings.Map(keepPlain, path), "/")
	for i, part := range parts {
		if strings.Trim(part, ".") == "" {
			parts[i] = "_"
		}
	}
	return strings.Join(parts, "/")
}

func keepPlain(r rune) rune {
	if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("/._-+=,@", r) {
		return r
	}
	return '_'
}

// ArtifactPath is where an artifact goes among those of its experiment.
func ArtifactPath(a *pb.Artifact) string {
	return ArtifactName(fmt.Sprintf("%d-%d/%s/%s", a.Block, a.Attempt, a.Incarnation, a.Name))
}

// HasArtifacts reports whether any arm collects files.
func HasArtifacts(schedule *pb.Schedule) bool {
	return slices.ContainsFunc(schedule.GetArms(), func(arm *pb.Arm) bool { return len(arm.Artifacts) > 0 })
}
