package boltfile

import "errors"

// A page is a header, then its elements, then the key and value of each with no gaps. It may overflow into the pages
// that follow it.
//
//	header          id 8, kind 2, count 2, overflow 4
//	branch element  offset of the key 4, key size 4, child 8
//	leaf element    flags 4, offset of the key 4, key size 4, value size 4
//	bucket value    root page 8, sequence 8, and if the root is 0 the leaf itself
const (
	headerSize       = 16
	elementSize      = 16
	bucketHeaderSize = 16

	branchKind   = 0x01
	leafKind     = 0x02
	freelistKind = 0x10
	bucketFlag   = 0x01
	// longCount says that a freelist's count is its first element.
	longCount = 0xFFFF
)

var errMalformed = errors.New("is malformed")

type page []byte

func (p page) id() uint64       { return native.Uint64(p) }
func (p page) kind() uint16     { return native.Uint16(p[8:]) }
func (p page) count() int       { return int(native.Uint16(p[10:])) }
func (p page) overflow() uint64 { return uint64(native.Uint32(p[12:])) }

// element is an entry of a leaf, or a branch's first key of a child.
type element struct {
	Entry
	child uint64
}

// elements also returns how many of the page's bytes they take.
func (p page) elements() (elements []element, used int, err error) {
	if len(p) < headerSize || p.kind() != branchKind && p.kind() != leafKind {
		return nil, 0, errMalformed
	}
	used = headerSize + p.count()*elementSize
	if used > len(p) {
		return nil, 0, errMalformed
	}
	elements = make([]element, 0, p.count())
	for i := range p.count() {
		next, err := p.element(headerSize+i*elementSize, used)
		if err != nil {
			return nil, 0, err
		}
		elements = append(elements, next)
		used += len(next.Key) + len(next.Value)
	}
	return elements, used, nil
}

// element reads the one at a place in the page, whose key must be at keyAt.
func (p page) element(at, keyAt int) (element, error) {
	var e element
	var flags, valueSize uint32
	fields := p[at:]
	if p.kind() == branchKind {
		e.child = native.Uint64(fields[8:])
	} else {
		flags = native.Uint32(fields)
		valueSize = native.Uint32(fields[12:])
		fields = fields[4:]
	}
	valueAt := keyAt + int(native.Uint32(fields[4:]))
	end := valueAt + int(valueSize)
	if at+int(native.Uint32(fields)) != keyAt || valueAt == keyAt || end > len(p) || flags > bucketFlag {
		return e, errMalformed
	}
	e.Key = p[keyAt:valueAt]
	e.Value = p[valueAt:end]
	if flags == bucketFlag {
		if len(e.Value) < bucketHeaderSize {
			return e, errMalformed
		}
		e.Bucket = &Bucket{Page: native.Uint64(e.Value), inline: page(e.Value[bucketHeaderSize:])}
	}
	return e, nil
}

func (p page) freePages() ([]uint64, error) {
	count := uint64(p.count())
	ids := p[headerSize:]
	if count == longCount {
		count = native.Uint64(ids)
		ids = ids[8:]
	}
	if p.kind() != freelistKind || count > uint64(len(ids)/8) {
		return nil, errMalformed
	}
	free := make([]uint64, count)
	for i := range free {
		free[i] = native.Uint64(ids[8*i:])
	}
	return free, nil
}
