package deploy

import (
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/setting"
	"github.com/orchestrator/orchestrator/internal/system/process"
	"github.com/orchestrator/orchestrator/internal/system/workdir"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// maxProgramFiles bounds a record. What the commands name comes first, and libraries last.
	maxProgramFiles = 256
	// maxReadBytes covers scripts and settings, which editors and checkouts rewrite unchanged.
	maxReadBytes = 256 << 10
	// clockTick is how far a file's modification time may lag behind the clock.
	clockTick = 10 * time.Millisecond
)

// noteProgram lists the files of a running server: those that its commands name, and those of the processes that they
// have led to, so that a wrapper hides nothing.
func (c *commands) noteProgram() (tree setting.Tree) {
	if c.process == nil {
		return tree
	}
	tree.Images, tree.Readable = process.Images(c.process.Tree())
	var paths, libraries []string
	dir := c.site.Secrets.Reveal(c.spec.Dir)
	for _, words := range [][]string{c.spec.Command, c.spec.Setup} {
		if len(words) == 0 {
			continue
		}
		if path, err := c.findProgram(words[0]); err == nil {
			paths = append(paths, path)
		}
		paths = append(paths, namedFiles(dir, each(words[1:], c.site.Secrets.Reveal))...)
	}
	tree.CommandFiles = slices.Clone(paths)
	for _, running := range tree.Images {
		paths = append(paths, running.Executable)
		paths = append(paths, namedFiles(running.Dir, running.Arguments)...)
		libraries = append(libraries, running.Libraries...)
	}
	for _, path := range append(paths, libraries...) {
		if len(c.programPaths) < maxProgramFiles && !slices.Contains(c.programPaths, path) {
			c.programPaths = append(c.programPaths, path)
		}
	}
	return tree
}

// namedFiles finds the files among some arguments, also in --flag=path and in the text of sh -c.
func namedFiles(dir string, arguments []string) (paths []string) {
	isSeparator := func(character rune) bool { return strings.ContainsRune(" \t\n=;&|'\"", character) }
	for _, argument := range arguments {
		for _, word := range append(strings.FieldsFunc(argument, isSeparator), argument) {
			path := workdir.Resolve(dir, word)
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// program fingerprints the noted files, once the server has stopped. A file that changed during the launch is the
// launch's output, such as a log, and no part of its program. The plan's own files are fixed by their hashes.
func (c *commands) program() (files []*pb.ProgramFile) {
	began := time.UnixMicro(c.record.UnixUs).Add(-clockTick)
	for _, path := range c.programPaths {
		info, err := os.Stat(path)
		if err != nil || info.ModTime().After(began) || info.Size() == 0 || c.isTransient(path) {
			continue
		}
		if sum, err := checksum(path, info); err == nil {
			name := strings.ToValidUTF8(c.site.Secrets.Mask(path), "?")
			files = append(files, &pb.ProgramFile{Path: name, Checksum: sum})
		}
	}
	return files
}

func (c *commands) isTransient(path string) bool {
	return slices.ContainsFunc([]string{c.site.Files, "/proc", "/sys", "/dev"}, func(folder string) bool {
		return strings.HasPrefix(path, folder+"/")
	})
}

func checksum(path string, info os.FileInfo) (uint64, error) {
	digest := fnv.New64a()
	if info.Size() > maxReadBytes {
		fmt.Fprint(digest, info.Size(), info.ModTime().UnixNano())
		return digest.Sum64(), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	_, err = io.Copy(digest, file)
	return digest.Sum64(), err
}
