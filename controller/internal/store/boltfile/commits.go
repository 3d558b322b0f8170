// Package boltfile reads a bbolt file without trusting it.
//
// bbolt maps its file and follows whatever it finds there: a damaged page can make it fault, loop for ever or leave
// out keys. This reader checks each page before it uses it, and goes on past those that are lost.
package boltfile

import (
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"io"
	"slices"
)

// The layout of a meta page, after the page header.
const (
	magic         = 0xED0CDAED
	version       = 2
	checksumAt    = 56
	metaSize      = checksumAt + 8
	leastPageSize = 1 << 10
	mostPageSize  = 1 << 16
)

var native = binary.NativeEndian

// Commit is one state of the file.
type Commit struct {
	Root     Bucket
	PageSize int64
	// Pages is how many the file must have.
	Pages uint64

	freelist uint64
	number   uint64
}

// Size is the least size of a file that holds the commit.
func (c Commit) Size() int64 { return int64(c.Pages) * c.PageSize }

// Commits returns the file's last two commits, newest first. One whose meta page is damaged is left out.
func Commits(file io.ReaderAt) []Commit {
	var commits []Commit
	if first, valid := readCommit(file, 0); valid {
		commits = append(commits, first)
	}
	for pageSize := int64(leastPageSize); pageSize <= mostPageSize; pageSize *= 2 {
		if second, valid := readCommit(file, pageSize); valid && second.PageSize == pageSize {
			commits = append(commits, second)
			break
		}
	}
	slices.SortFunc(commits, func(a, b Commit) int { return cmp.Compare(b.number, a.number) })
	return commits
}

func readCommit(file io.ReaderAt, offset int64) (commit Commit, valid bool) {
	meta := make([]byte, metaSize)
	if _, err := file.ReadAt(meta, offset+headerSize); err != nil {
		return Commit{}, false
	}
	sum := fnv.New64a()
	sum.Write(meta[:checksumAt])
	commit = Commit{
		PageSize: int64(native.Uint32(meta[8:])),
		Root:     Bucket{Page: native.Uint64(meta[16:])},
		freelist: native.Uint64(meta[32:]),
		Pages:    native.Uint64(meta[40:]),
		number:   native.Uint64(meta[48:]),
	}
	valid = native.Uint32(meta) == magic && native.Uint32(meta[4:]) == version &&
		native.Uint64(meta[checksumAt:]) == sum.Sum64()
	return commit, valid
}
