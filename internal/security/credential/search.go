package credential

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"
)

const (
	maxNesting = 8
	// maxInnerZipBytes bounds the zip archives inside another archive, which can be read only from memory.
	maxInnerZipBytes = 256 << 20
	headBytes        = 512
)

// ErrHeld means that a file holds a credential.
var ErrHeld = errors.New("it holds a secret")

// packing is a format that hides its content from a plain search.
type packing struct {
	name string
	// A file is known by one of these starts, or else by its extension.
	starts    []string
	extension string
	// open is nil for a format that cannot be searched.
	open func(io.Reader) (io.Reader, error)
}

var packings = []packing{
	{name: "gzip", starts: []string{"\x1f\x8b\x08"}, open: opener(gzip.NewReader)},
	{name: "zlib", starts: []string{"\x78\x01", "\x78\x5e", "\x78\x9c", "\x78\xda"}, open: opener(zlib.NewReader)},
	{name: "xz", starts: []string{"\xfd7zXZ\x00"}, open: opener(xz.NewReader)},
	{name: "zstd", starts: []string{"\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"}, open: openZstd},
	{name: "bzip2", starts: []string{"BZh"}, open: func(r io.Reader) (io.Reader, error) {
		return bzip2.NewReader(r), nil
	}},
	{name: "LZ4", starts: []string{"\x04\x22\x4d\x18", "\x02\x21\x4c\x18"}, open: func(r io.Reader) (io.Reader, error) {
		return lz4.NewReader(r), nil
	}},
	{name: "Snappy", starts: []string{"\xff\x06\x00\x00"}, open: func(r io.Reader) (io.Reader, error) {
		return s2.NewReader(r), nil
	}},
	{name: "Brotli", extension: ".br", open: func(r io.Reader) (io.Reader, error) { return brotli.NewReader(r), nil }},
	{name: "7z", starts: []string{"7z\xbc\xaf\x27\x1c"}},
	{name: "RAR", starts: []string{"Rar!\x1a\x07"}},
	{name: "Parquet", starts: []string{"PAR1"}},
	{name: "LZMA", starts: []string{"\x5d\x00\x00", "LZIP"}},
	{name: "compress", starts: []string{"\x1f\x9d"}},
	{name: "LZO", starts: []string{"\x89LZO"}},
}

func openZstd(packed io.Reader) (io.Reader, error) {
	// Alone, the decoder starts no goroutine and so needs no closing.
	return zstd.NewReader(packed, zstd.WithDecoderConcurrency(1))
}

func opener[R io.Reader](open func(io.Reader) (R, error)) func(io.Reader) (io.Reader, error) {
	return func(packed io.Reader) (io.Reader, error) { return open(packed) }
}

func (p packing) isOf(name string, head []byte) bool {
	startsWith := func(start string) bool { return bytes.HasPrefix(head, []byte(start)) }
	return slices.ContainsFunc(p.starts, startsWith) || p.extension != "" && path.Ext(name) == p.extension
}

// Search looks through files for credentials, also inside compressed files and archives.
type Search struct {
	Masker *Masker
	// MaxBytes bounds what all the files together may unpack to.
	MaxBytes int64

	searched int64
}

// File returns nil only for a file that holds no credential. Any error but ErrHeld says why that cannot be known.
func (s *Search) File(name string, content io.ReaderAt, size int64) error {
	if s.Masker == nil {
		return nil
	}
	// The index of a zip archive is at its end, and anything may come before its entries.
	if archive, err := zip.NewReader(content, size); err == nil {
		return s.zip(archive, io.NewSectionReader(content, 0, size), 0)
	}
	return s.stream(name, io.NewSectionReader(content, 0, size), 0)
}

// stream searches the bytes as they are, since headers hold names and comments, and then what they unpack to.
func (s *Search) stream(name string, content io.Reader, depth int) error {
	if depth > maxNesting {
		return fmt.Errorf("it is packed more than %d times, too deep to search for secrets", maxNesting)
	}
	plain := &scanner{Search: s, from: content}
	buffered := bufio.NewReader(plain)
	// A short file has a short head, and any error comes again below.
	head, _ := buffered.Peek(headBytes)
	err := s.unpack(name, head, buffered, depth)
	if err == nil {
		_, err = io.Copy(io.Discard, buffered)
	}
	if plain.finding != nil {
		return plain.finding
	}
	return err
}

func (s *Search) unpack(name string, head []byte, content io.Reader, depth int) error {
	const tarMagicAt = 257
	switch {
	case len(head) > tarMagicAt && bytes.HasPrefix(head[tarMagicAt:], []byte("ustar")):
		return unlessCutShort("tar", s.tar(tar.NewReader(content), depth))
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return unlessCutShort("zip", s.innerZip(content, depth))
	}
	at := slices.IndexFunc(packings, func(p packing) bool { return p.isOf(name, head) })
	if at < 0 {
		return nil
	}
	format := packings[at]
	if format.open == nil {
		return fmt.Errorf("a file in the %s format cannot be searched for secrets", format.name)
	}
	unpacked, err := format.open(content)
	if err == nil {
		err = s.stream(strings.TrimSuffix(name, path.Ext(name)), unpacked, depth+1)
	}
	return unlessCutShort(format.name, err)
}

// unlessCutShort forgives a file that a killed program left unfinished: all that is in it has been searched.
func unlessCutShort(format string, err error) error {
	switch {
	case err == nil, errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return nil
	case errors.Is(err, ErrHeld):
		return ErrHeld
	}
	return fmt.Errorf("searching its %s content for secrets: %w", format, err)
}

func (s *Search) tar(archive *tar.Reader, depth int) error {
	for {
		entry, err := archive.Next()
		if err != nil {
			return err
		}
		if err := s.stream(entry.Name, archive, depth+1); err != nil {
			return err
		}
	}
}

func (s *Search) innerZip(content io.Reader, depth int) error {
	whole, err := io.ReadAll(io.LimitReader(content, maxInnerZipBytes>>depth+1))
	if len(whole) > maxInnerZipBytes>>depth {
		return fmt.Errorf("it is larger than the limit of %d MiB", maxInnerZipBytes>>depth>>20)
	}
	archive, openErr := zip.NewReader(bytes.NewReader(whole), int64(len(whole)))
	if openErr != nil {
		// Without its index an archive cannot be searched, though other tools can still unpack it.
		return errors.New("its index is missing or damaged")
	}
	if found := s.zip(archive, bytes.NewReader(nil), depth); found != nil {
		return found
	}
	return err
}

// zip takes the archive's own bytes too, unless they have been searched.
func (s *Search) zip(archive *zip.Reader, own io.Reader, depth int) error {
	if _, err := io.Copy(io.Discard, &scanner{Search: s, from: own}); err != nil {
		return err
	}
	for _, entry := range archive.File {
		content, err := entry.Open()
		if err == nil {
			err = errors.Join(s.stream(entry.Name, content, depth+1), content.Close())
		}
		if err := unlessCutShort("zip", err); err != nil {
			return err
		}
	}
	return nil
}

// scanner searches what is read through it.
type scanner struct {
	*Search
	from io.Reader
	// unsettled is the end of what has been read, which may be the start of a credential.
	unsettled []byte
	// finding outlasts a decoder that takes it for damage.
	finding error
}

func (s *scanner) Read(into []byte) (int, error) {
	if s.finding != nil {
		return 0, s.finding
	}
	count, err := s.from.Read(into)
	s.searched += int64(count)
	s.unsettled = append(s.unsettled, into[:count]...)
	text := string(s.unsettled)
	at, _ := s.Masker.next(text, 0)
	s.unsettled = slices.Delete(s.unsettled, 0, at)
	switch {
	case s.Masker.Mask(text[at:]) != text[at:]:
		s.finding = ErrHeld
	case s.searched > s.MaxBytes:
		s.finding = fmt.Errorf("at most %d MiB, once unpacked, are searched for secrets", s.MaxBytes>>20)
	default:
		return count, err
	}
	return 0, s.finding
}
