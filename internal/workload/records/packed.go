package records

import (
	"bytes"
	"context"
	"fmt"
	"os"
)

// packing names a binary format. It is empty for text.
type packing string

const (
	gzipPacking    packing = "gzip"
	parquetPacking packing = "Parquet"
	magicBytes             = 8
)

// magics includes formats that are not read, so that they are refused by name.
var magics = map[packing]string{
	gzipPacking:    "\x1f\x8b",
	parquetPacking: "PAR1",
	"zip or Excel": "PK\x03\x04",
	"zstd":         "\x28\xb5\x2f\xfd",
	"xz":           "\xfd7zXZ",
	"bzip2":        "BZh91AY&",
	"7z":           "7z\xbc\xaf",
}

// refuseByStart names what a file holds in place of text, if it is something that downloads often are.
func (f File) refuseByStart(start []byte) error {
	const tarMagicOffset = 257
	startsWith := func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) }
	switch {
	case packingOf(start) != "":
		return fmt.Errorf("%s holds %s data; unpack it first", f.Name, packingOf(start))
	case bytes.HasPrefix(start[min(len(start), tarMagicOffset):], []byte("ustar\x00")),
		bytes.HasPrefix(start[min(len(start), tarMagicOffset):], []byte("ustar  \x00")):
		return fmt.Errorf("%s holds a tar archive; unpack it first", f.Name)
	case startsWith("ARROW1"), startsWith("\xff\xff\xff\xff"):
		return fmt.Errorf("%s holds Arrow data; save it as Parquet", f.Name)
	case startsWith("version https://git-lfs"):
		return fmt.Errorf("%s is a Git LFS pointer, and not the data; run git lfs pull", f.Name)
	}
	return nil
}

func packingOf(start []byte) packing {
	for packing, magic := range magics {
		if bytes.HasPrefix(start, []byte(magic)) {
			return packing
		}
	}
	return ""
}

// checkPacking finds a file that is damaged or unpacks past the limits. It parses nothing, so it is quick.
func (f File) checkPacking(ctx context.Context) error {
	return f.open(ctx, func(file *os.File, packing packing) error {
		switch packing {
		case parquetPacking:
			return f.checkParquet(ctx, file)
		case gzipPacking:
			return f.eachGzipped(file, func(Record) error { return nil })
		}
		return nil
	})
}

func (f File) errDamaged(packing packing, cause error) error {
	return fmt.Errorf("%s is a %s file that is damaged or cut short: %w", f.Name, packing, cause)
}
