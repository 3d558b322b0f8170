package plans

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/orchestrator/orchestrator/internal/system/blob"
	"github.com/orchestrator/orchestrator/internal/system/workdir"
	"github.com/orchestrator/orchestrator/plans/internal/decoder"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// finder looks up the files that a plan names, by paths as the plan spells them.
type finder interface {
	has(source string) bool
	// glob lists the matching files, and the files inside matching folders.
	glob(pattern string) []string
	describe(source string) (*pb.File, error)
}

func (l *loader) addGlobs(patterns []string) {
	for i, pattern := range patterns {
		at := l.Origin(&patterns[i])
		matches := l.finder.glob(path.Clean(pattern))
		if len(matches) == 0 {
			l.Fault(&patterns[i], "no file matches %q", pattern)
		}
		for _, source := range matches {
			l.addFile(at, source)
		}
	}
}

func (l *loader) addFile(at *decoder.Node, source string) {
	source = path.Clean(source)
	files := l.schedule.Files
	if l.Faulty(at) || slices.ContainsFunc(files, func(f *pb.File) bool { return f.Source == source }) {
		return
	}
	if len(files) == maxFiles {
		l.FaultAt(at, "more files than the limit of %d would travel with the plan", maxFiles)
		return
	}
	file, err := l.finder.describe(source)
	if err != nil {
		l.FaultAt(at, "cannot read %s: %v%s", source, withoutPath(err), l.hintOfBases(source))
		return
	}
	file.Source = source
	file.Name = nameOnAgent(source)
	l.schedule.Files = append(l.schedule.Files, file)
}

var errNotRegular = errors.New("it is not a regular file")

// withoutPath is for a message that names the file as the plan does.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// nameOnAgent keeps a file inside the agent's files folder, and next to the files that were next to it.
func nameOnAgent(source string) string {
	if filepath.IsLocal(source) {
		return source
	}
	folder := sha256.Sum256([]byte(path.Dir(source)))
	return fmt.Sprintf("outside/%x/%s", folder[:4], path.Base(source))
}

// folder finds files on this machine, relative to the plan.
type folder string

func (f folder) locate(source string) string { return workdir.Resolve(string(f), source) }

func (f folder) has(source string) bool {
	info, err := os.Stat(f.locate(source))
	return err == nil && info.Mode().IsRegular()
}

func (f folder) glob(pattern string) []string {
	// The pattern applies below its fixed part, so that brackets in the plan's own folder mean nothing.
	base, rest := path.Dir(pattern), path.Base(pattern)
	for path.Base(base) != ".." && base != "." && base != "/" {
		rest = path.Join(path.Base(base), rest)
		base = path.Dir(base)
	}
	root := os.DirFS(f.locate(base))
	matches, err := fs.Glob(root, rest)
	if err != nil {
		// A malformed pattern matches nothing, which is a fault.
		return nil
	}
	var sources []string
	for _, match := range matches {
		_ = fs.WalkDir(root, match, func(name string, _ fs.DirEntry, _ error) error {
			if source := path.Join(base, name); f.has(source) {
				sources = append(sources, source)
			}
			if len(sources) > maxFiles {
				return fs.SkipAll
			}
			return nil
		})
	}
	return sources
}

func (f folder) describe(source string) (*pb.File, error) {
	info, err := os.Stat(f.locate(source))
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errNotRegular
	case info.Size() > blob.MaxSize:
		return nil, fmt.Errorf("it is larger than the limit of %d GiB", blob.MaxSize>>30)
	}
	file, err := os.Open(f.locate(source))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	hash, size, err := blob.Hash(file)
	return &pb.File{Sha256: hash, Size: size, Executable: info.Mode()&0o100 != 0}, err
}

// manifest finds files among those that came with a plan.
type manifest []*pb.File

func (m manifest) has(source string) bool {
	_, err := m.describe(path.Clean(source))
	return err == nil
}

func (m manifest) glob(pattern string) []string {
	var sources []string
	for _, file := range m {
		if matchesOrIsInside(pattern, file.GetSource()) {
			sources = append(sources, file.GetSource())
		}
	}
	return sources
}

// matchesOrIsInside reports whether a pattern matches a path, or one of the folders around it.
func matchesOrIsInside(pattern, name string) bool {
	if matched, err := path.Match(pattern, name); matched || err != nil {
		return matched
	}
	parent := path.Dir(name)
	return parent != name && matchesOrIsInside(pattern, parent)
}

func (m manifest) describe(source string) (*pb.File, error) {
	for _, file := range m {
		if file.GetSource() == source && filepath.IsLocal(nameOnAgent(source)) && path.Base(source) != ".." {
			return &pb.File{Sha256: file.GetSha256(), Size: file.GetSize(), Executable: file.GetExecutable()}, nil
		}
	}
	return nil, errors.New("it did not come with the plan")
}
