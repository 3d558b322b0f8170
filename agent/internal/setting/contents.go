package setting

import (
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"regexp"
	"sync"
)

// A file of more than 4 MiB is known by its size and by pieces from all over it, so that a model or a CUDA library
// costs no more than that. The first piece has a library's build id, which any rebuild changes.
const (
	pieces     = 64
	pieceBytes = 64 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksumOf(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// largeFiles spares each launch the reading of what the one before has read. It maps a path to a readFile.
var largeFiles sync.Map

type readFile struct {
	info     os.FileInfo
	contents string
}

// contentsOf is equal for files of equal contents, and empty for what is no regular file or cannot be read.
func contentsOf(path string) string {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return ""
	}
	cached, _ := largeFiles.Load(path)
	if known, ok := cached.(readFile); ok && isUnchanged(known.info, info) {
		return known.contents
	}
	sum, err := sample(path, info.Size())
	if err != nil {
		return ""
	}
	contents := fmt.Sprintf("%d:%08x;", info.Size(), sum)
	if info.Size() > pieceBytes {
		largeFiles.Store(path, readFile{info, contents})
	}
	return contents
}

func isUnchanged(a, b os.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

func sample(path string, size int64) (uint32, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	digest := crc32.New(castagnoli)
	buffer := make([]byte, min(size, pieceBytes))
	for piece := range min(pieces, size/pieceBytes+1) {
		start := max(piece*pieceBytes, piece*(size-pieceBytes)/(pieces-1))
		if _, err := io.CopyBuffer(digest, io.NewSectionReader(file, start, pieceBytes), buffer); err != nil {
			return 0, err
		}
	}
	return digest.Sum32(), nil
}

// isScript reports whether a file starts with #!, or is named as a script is.
func isScript(path string) bool {
	// Opening a pipe would wait for its writer.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	if scriptName.MatchString(path) {
		return true
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 2))
	return string(start) == "#!"
}

var scriptName = regexp.MustCompile(`\.(sh|bash|py)$`)
