package records

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
)

func (f File) eachGzipped(file *os.File, visit func(Record) error) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	u := &unpacker{file: f, size: info.Size(), packed: countingReader{source: file}}
	u.text, err = gzip.NewReader(&u.packed)
	if err != nil {
		return f.errDamaged(gzipPacking, err)
	}
	var records int64
	err = f.eachInText(u, func(record Record) error {
		records++
		if err := recordDensity.check(f, records, u.packed.bytes); err != nil {
			return err
		}
		return visit(record)
	})
	if u.failure != nil {
		// It is the file's, and not that of the record at which it was met.
		return u.failure
	}
	return err
}

// unpacker reads a gzip file until it is found to be damaged or past a limit.
type unpacker struct {
	file   File
	size   int64
	packed countingReader
	text   *gzip.Reader

	bytes, values int64
	failure       error
}

func (u *unpacker) Read(buffer []byte) (int, error) {
	n, err := u.text.Read(buffer)
	u.bytes += int64(n)
	u.values += int64(bytes.Count(buffer[:n], []byte(",")))
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		u.failure = u.file.errDamaged(gzipPacking, err)
	case u.expectedBytes() > float64(maxUnpackedBytes):
		u.failure = u.file.errUnpacksTooFar()
	default:
		u.failure = valueDensity.check(u.file, u.values, u.packed.bytes)
	}
	if u.failure != nil {
		return 0, u.failure
	}
	return n, err
}

// expectedBytes judges the whole file by its start, once that is long, since gzip records no size past 4 GiB.
func (u *unpacker) expectedBytes() float64 {
	const telling = 256 << 20
	if u.bytes < telling {
		return float64(u.bytes)
	}
	return float64(u.bytes) * float64(u.size) / float64(u.packed.bytes)
}

type countingReader struct {
	source io.Reader
	bytes  int64
}

func (c *countingReader) Read(buffer []byte) (int, error) {
	n, err := c.source.Read(buffer)
	c.bytes += int64(n)
	return n, err
}
