package records

import (
	"errors"
	"fmt"
	"io"
)

// MaxBytes is the limit on one record.
const MaxBytes = 16 << 20

const (
	// bytesPerValue is about the least that a value takes as text, with its separator.
	bytesPerValue = 8
	// maxValues bounds a record's memory, since parsing takes some hundred bytes for each value.
	maxValues = MaxBytes / bytesPerValue
)

// maxUnpackedBytes is the limit on any file of a plan, which packing does not lift. Tests lower it.
var maxUnpackedBytes int64 = 8 << 30

var (
	errTooLarge      = tooLarge(MaxBytes)
	errTooManyValues = fmt.Errorf("the record has more values than the limit of %d", maxValues)
)

// tooLarge is the error for a record past a limit in bytes.
type tooLarge int

func (limit tooLarge) Error() string {
	return fmt.Sprintf("the record is larger than the limit of %d MiB", int(limit)>>20)
}

func isTooLarge(err error) bool { return errors.As(err, new(tooLarge)) }

func (f File) errUnpacksTooFar() error {
	return fmt.Errorf("%s unpacks to more than the limit of %d GiB for a file", f.Name, maxUnpackedBytes>>30)
}

// density bounds what packed bytes may unpack to, so that the time and memory that a file costs stay in proportion to
// its size. Real prompts and traces are far below each bound; a file that is past one is nearly all repetition.
type density struct {
	of string
	// always is allowed of any file, however small.
	always, perPackedByte int64
}

var (
	recordDensity = density{"records", 1_000_000, 1}
	valueDensity  = density{"values", 20_000_000, 100}
	// pageDensity is for the Parquet pages that are in memory at once, one of each column.
	pageDensity = density{"bytes of pages at once", 64 << 20, 5000}
)

func (d density) check(f File, unpacked, packedBytes int64) error {
	if unpacked <= max(d.always, d.perPackedByte*packedBytes) {
		return nil
	}
	const message = "%s is nearly all repetition: it unpacks to more than the limit of %d %s, or %d for each of its " +
		"bytes if that is more. If it is meant to, save it as text with no compression"
	return fmt.Errorf(message, f.Name, d.always, d.of, d.perPackedByte)
}

// maxCells is more than a header can name, since it must fit the reader's buffer.
const maxCells = bufferBytes

var errTooManyCells = fmt.Errorf("the row has more cells than the limit of %d", maxCells)

// rowLimit keeps a CSV reader from splitting a row of too many cells.
type rowLimit struct {
	source    io.Reader
	separator byte
	inQuotes  bool
	// cells is reset for each row.
	cells int
}

func (r *rowLimit) Read(buffer []byte) (int, error) {
	if r.cells > maxCells {
		return 0, errTooManyCells
	}
	n, err := r.source.Read(buffer)
	for _, b := range buffer[:n] {
		if b == '"' {
			r.inQuotes = !r.inQuotes
		} else if b == r.separator && !r.inQuotes {
			r.cells++
		}
	}
	return n, err
}
