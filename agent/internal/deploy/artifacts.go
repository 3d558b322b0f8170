package deploy

import (
	"archive/tar"
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	"github.com/orchestrator/orchestrator/internal/system/blob"
	"github.com/orchestrator/orchestrator/internal/system/workdir"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// maxMatches bounds the search, for a glob that takes in a whole disk.
	maxMatches    = 100_000
	maxNotices    = 5
	artifactPiece = 256 << 10
	// maxSearchedBytes leaves room for traces, which shrink to a twentieth.
	maxSearchedBytes = 32 * experiment.MaxArtifactBytes
)

// artifactShare divides the limits on a launch's artifacts among its hosts.
type artifactShare struct {
	hosts int
	// folder keeps this host's files apart from the others'. It is empty where there are none.
	folder string
}

// globbed is a file that one of the arm's artifacts globs takes in.
type globbed struct {
	path string
	// name is the path below the part of the glob that has no wildcard.
	name    string
	size    int64
	changed time.Time
}

func (c *commands) matches(glob string) []globbed {
	dir := literalGlob.Replace(c.site.Secrets.Reveal(c.spec.Dir))
	glob = workdir.Resolve(dir, filepath.Clean(c.site.Secrets.Reveal(glob)))
	// The plan has been checked, so the pattern is sound.
	roots, _ := filepath.Glob(glob)
	var found []globbed
	for _, root := range roots {
		base := filepath.Dir(root)
		for pattern := filepath.Dir(glob); hasWildcard(pattern); pattern = filepath.Dir(pattern) {
			base = filepath.Dir(base)
		}
		_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				name := strings.TrimPrefix(strings.TrimPrefix(path, base), "/")
				found = append(found, globbed{path: path, name: name, size: info.Size(), changed: info.ModTime()})
			}
			if len(found) >= maxMatches {
				return fs.SkipAll
			}
			return nil
		})
	}
	return found
}

var (
	literalGlob    = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)
	withoutEscapes = strings.NewReplacer(`\\`, "", `\*`, "", `\?`, "", `\[`, "")
)

func hasWildcard(pattern string) bool {
	return strings.ContainsAny(withoutEscapes.Replace(pattern), "*?[")
}

// noteEarlierFiles keeps what another launch left from being taken for this one's.
func (c *commands) noteEarlierFiles() {
	c.earlierFiles = map[string]globbed{}
	for _, glob := range c.artifacts {
		for _, file := range c.matches(glob) {
			c.earlierFiles[file.path] = file
		}
	}
}

func (c *commands) isEarlier(file globbed) bool {
	earlier, seen := c.earlierFiles[file.path]
	return seen && earlier.size == file.size && earlier.changed.Equal(file.changed)
}

// sendArtifacts emits a tar archive of the files that the launch made or changed, and says what is not in it.
func (c *commands) sendArtifacts(emit func(*pb.Log)) []*pb.Notice {
	var offset int64
	pieces := bufio.NewWriterSize(blob.Sender(func(piece []byte) error {
		emit(&pb.Log{Offset: offset, Data: piece})
		offset += int64(len(piece))
		return nil
	}), artifactPiece)
	p := &packer{
		archive: tar.NewWriter(pieces), packed: map[string]bool{}, share: c.artifactShare,
		search: credential.Search{Masker: c.site.Secrets.Masker, MaxBytes: maxSearchedBytes},
	}
	for i, glob := range c.artifacts {
		files := slices.DeleteFunc(c.matches(glob), c.isEarlier)
		if len(files) == 0 {
			p.problems = append(p.problems, fmt.Sprintf("no new file matches %s", c.arm.Artifacts[i]))
		}
		for _, file := range files {
			if err := p.add(file); err != nil {
				p.problems = append(p.problems, fmt.Sprintf("%s was left out: %v", file.name, err))
			}
		}
	}
	// The pieces are always taken, and an archive needs no end to be read.
	_ = p.archive.Flush()
	_ = pieces.Flush()
	if more := len(p.problems) - maxNotices; more > 0 {
		p.problems = append(p.problems[:maxNotices], fmt.Sprintf("%d more were left out", more))
	}
	var notices []*pb.Notice
	for _, problem := range p.problems {
		notices = append(notices, finding.ArtifactMissing.Notice("artifacts of arm "+c.arm.Name+": "+problem))
	}
	return notices
}

type packer struct {
	archive *tar.Writer
	search  credential.Search
	share   artifactShare
	// packed is by path, and names lists what they are called in the archive.
	packed   map[string]bool
	names    []string
	bytes    int64
	problems []string
}

func (p *packer) add(file globbed) error {
	maxFiles, maxBytes := experiment.MaxArtifacts/p.share.hosts, int64(experiment.MaxArtifactBytes/p.share.hosts)
	switch {
	case p.packed[file.path]:
		return nil
	case len(p.names) == maxFiles:
		return fmt.Errorf("a launch keeps at most %d files from a host", maxFiles)
	case p.bytes+file.size > maxBytes:
		return fmt.Errorf("a launch keeps at most %d MiB from a host", maxBytes>>20)
	}
	content, err := os.Open(file.path)
	if err != nil {
		return err
	}
	defer content.Close()
	// A file is refused whole, since masking would break most formats.
	if err := p.search.File(file.name, content, file.size); err != nil {
		return err
	}
	name := freeName(experiment.ArtifactName(p.share.folder+p.search.Masker.Mask(file.name)), p.names)
	if err := p.archive.WriteHeader(&tar.Header{Name: name, Size: file.size, Mode: 0o644}); err != nil {
		return err
	}
	p.packed[file.path] = true
	p.names = append(p.names, name)
	p.bytes += file.size
	_, err = io.CopyN(p.archive, content, file.size)
	return err
}

// freeName numbers a name that could not be unpacked beside the others.
func freeName(wanted string, taken []string) string {
	name := wanted
	clashes := func(other string) bool {
		return strings.HasPrefix(name+"/", other+"/") || strings.HasPrefix(other, name+"/")
	}
	for number := 2; slices.ContainsFunc(taken, clashes); number++ {
		name = fmt.Sprintf("%d-%s", number, wanted)
	}
	return name
}
