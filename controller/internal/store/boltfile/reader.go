package boltfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
)

// firstDataPage follows the two meta pages.
const firstDataPage = 2

// Bucket is the root of a tree. A small one has no page, and lies within its parent's.
type Bucket struct {
	Page   uint64
	inline page
}

// Entry is a key with its value, or with a nested bucket.
type Entry struct {
	Key, Value []byte
	Bucket     *Bucket
}

// Range holds the keys from From up to, and without, To. A nil end is open.
type Range struct{ From, To []byte }

// Overlaps reports whether the range may hold a key from first to last.
func (r Range) Overlaps(first, last []byte) bool {
	return bytes.Compare(last, r.From) >= 0 && (r.To == nil || bytes.Compare(first, r.To) < 0)
}

// Fault is something wrong in a tree.
type Fault struct {
	Cause error
	// Lost holds the keys that cannot be read for it, if there are any.
	Lost *Range
}

// Reader reads one commit. A page belongs in one place, so a Reader reads it only once.
type Reader struct {
	file   io.ReaderAt
	commit Commit
	taken  map[uint64]bool
	// spare holds pages to read into again, while nothing keeps their keys or values.
	spare       []page
	reusesPages bool
}

// NewReader reads a commit of a file, whose pages must not be reused meanwhile.
func NewReader(file io.ReaderAt, commit Commit) *Reader {
	return &Reader{file: file, commit: commit, taken: map[uint64]bool{}}
}

// TakeFreePages checks the list of free pages. What is on it is stale, so no tree may then lead there.
func (r *Reader) TakeFreePages() error {
	list, err := r.readPage(r.commit.freelist)
	var free []uint64
	if err == nil {
		free, err = list.freePages()
	}
	for _, id := range free {
		if r.take(id, 0) != nil {
			err = errMalformed
		}
	}
	if err != nil {
		return fmt.Errorf("page %d, which lists the free ones, %w", r.commit.freelist, err)
	}
	return nil
}

// Walk visits the entries of a bucket that can be read, in order, and returns what is wrong with it.
func (r *Reader) Walk(bucket Bucket, visit func(Entry)) []Fault {
	if bucket.Page != 0 {
		return r.walkPage(bucket.Page, Range{}, visit)
	}
	elements, used, err := bucket.inline.elements()
	if err != nil || used != len(bucket.inline) || bucket.inline.kind() != leafKind {
		return []Fault{{Cause: errors.New("a list of entries is malformed"), Lost: &Range{}}}
	}
	for _, e := range elements {
		visit(e.Entry)
	}
	return checkOrder(elements, Range{})
}

// Check returns the first thing that is wrong with a bucket.
func Check(file io.ReaderAt, commit Commit, bucket Bucket) error {
	r := NewReader(file, commit)
	r.reusesPages = true
	if faults := r.Walk(bucket, func(Entry) {}); len(faults) > 0 {
		return faults[0].Cause
	}
	return nil
}

func (r *Reader) walkPage(id uint64, keys Range, visit func(Entry)) []Fault {
	content, elements, err := r.readElements(id)
	if err != nil {
		return []Fault{{Cause: fmt.Errorf("page %d %w", id, err), Lost: &keys}}
	}
	if r.reusesPages {
		defer func() { r.spare = append(r.spare, content) }()
	}
	faults := checkOrder(elements, keys)
	inOrder := len(faults) == 0
	for i, e := range elements {
		if content.kind() == leafKind {
			visit(e.Entry)
			continue
		}
		childKeys := Range{From: e.Key, To: keys.To}
		if i+1 < len(elements) {
			childKeys.To = elements[i+1].Key
		}
		if !inOrder {
			// A spoiled key cannot say what a lost child held.
			childKeys = keys
		}
		faults = append(faults, r.walkPage(e.child, childKeys, visit)...)
	}
	return faults
}

// checkOrder finds what would lead a search astray, though a walk still sees every key.
func checkOrder(elements []element, keys Range) []Fault {
	for i, e := range elements {
		if !keys.Overlaps(e.Key, e.Key) || i > 0 && bytes.Compare(elements[i-1].Key, e.Key) >= 0 {
			return []Fault{{Cause: errors.New("keys are out of order")}}
		}
	}
	return nil
}

func (r *Reader) readElements(id uint64) (page, []element, error) {
	content, err := r.readPage(id)
	if err != nil {
		return nil, nil, err
	}
	elements, used, err := content.elements()
	if err != nil {
		return nil, nil, err
	}
	// Only the root of a new file is an empty page; an empty bucket has none.
	isEmpty := len(elements) == 0 && id != r.commit.Root.Page
	if isEmpty || int64(len(content)-used) > r.commit.PageSize {
		return nil, nil, errMalformed
	}
	return content, elements, nil
}

// readPage returns a page with its overflow.
func (r *Reader) readPage(id uint64) (page, error) {
	if id >= r.commit.Pages {
		return nil, errors.New("does not exist")
	}
	content, err := r.read(id, 1)
	if err != nil {
		return nil, err
	}
	if content.id() != id {
		return nil, errors.New("has been overwritten")
	}
	if err := r.take(id, content.overflow()); err != nil {
		return nil, err
	}
	if content.overflow() == 0 {
		return content, nil
	}
	return r.read(id, 1+content.overflow())
}

func (r *Reader) read(id, pages uint64) (page, error) {
	var content page
	if last := len(r.spare) - 1; last >= 0 {
		content, r.spare = r.spare[last][:0], r.spare[:last]
	}
	size := int(int64(pages) * r.commit.PageSize)
	content = slices.Grow(content, size)[:size]
	_, err := r.file.ReadAt(content, int64(id)*r.commit.PageSize)
	if errors.Is(err, io.EOF) {
		return nil, errors.New("is past the end of the file")
	} else if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	return content, nil
}

func (r *Reader) take(id, overflow uint64) error {
	if id < firstDataPage || id >= r.commit.Pages || overflow >= r.commit.Pages-id {
		return errMalformed
	}
	for next := id; next <= id+overflow; next++ {
		if r.taken[next] {
			return errors.New("is in two places")
		}
	}
	for next := id; next <= id+overflow; next++ {
		r.taken[next] = true
	}
	return nil
}
