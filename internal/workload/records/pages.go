package records

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	// maxPageBytes bounds memory, since a page is unpacked whole.
	maxPageBytes = 256 << 20
	// bytesPerDecodedValue is the least that a value of a page takes in memory, however well it was packed.
	bytesPerDecodedValue = 4
)

// pageSizes is what the headers of some pages declare.
type pageSizes struct {
	bytes, values int64
	largest       int64
	// meanValueBytes is that of the page where it is greatest.
	meanValueBytes int64
}

// checkPages reads the sizes that the pages declare, and unpacks none.
func (f File) checkPages(table *parquet.File) error {
	var bytes, values, mostHeld int64
	for _, group := range table.Metadata().RowGroups {
		var held int64
		for _, column := range group.Columns {
			pages, err := measurePages(table, &column.MetaData)
			if err != nil {
				return f.errDamaged(parquetPacking, err)
			}
			if err := f.checkColumnPages(pages); err != nil {
				return err
			}
			bytes += max(pages.bytes, pages.values*bytesPerValue)
			values += pages.values
			held += pages.largest
		}
		mostHeld = max(mostHeld, held)
	}
	if bytes > maxUnpackedBytes {
		return f.errUnpacksTooFar()
	}
	size := table.Size()
	return cmp.Or(recordDensity.check(f, table.NumRows(), size), valueDensity.check(f, values, size),
		pageDensity.check(f, mostHeld, size))
}

func (f File) checkColumnPages(pages pageSizes) error {
	switch {
	case pages.meanValueBytes > MaxBytes:
		return fmt.Errorf("%s has a record that is larger than the limit of %d MiB", f.Name, MaxBytes>>20)
	case pages.largest > maxPageBytes:
		const message = "%s has a page that unpacks to %d MiB, past the limit of %d MiB; " +
			"write it with smaller row groups"
		return fmt.Errorf(message, f.Name, pages.largest>>20, maxPageBytes>>20)
	}
	return nil
}

func measurePages(file io.ReaderAt, column *format.ColumnMetaData) (sizes pageSizes, err error) {
	start := column.DataPageOffset
	if column.DictionaryPageOffset > 0 {
		start = column.DictionaryPageOffset
	}
	pages := bufio.NewReader(io.NewSectionReader(file, start, column.TotalCompressedSize))
	decoder := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(pages))
	for {
		if _, err := pages.Peek(1); errors.Is(err, io.EOF) {
			return sizes, nil
		}
		var page format.PageHeader
		if err := decoder.Decode(&page); err != nil {
			return sizes, err
		}
		sizes.add(&page)
		if _, err := pages.Discard(int(page.CompressedPageSize)); err != nil {
			return sizes, err
		}
	}
}

func (s *pageSizes) add(page *format.PageHeader) {
	bytes := int64(page.UncompressedPageSize)
	values := int64(max(0, page.DataPageHeader.V.NumValues, page.DataPageHeaderV2.V.NumValues))
	s.bytes += bytes
	s.values += values
	s.largest = max(s.largest, bytes, values*bytesPerDecodedValue)
	s.meanValueBytes = max(s.meanValueBytes, bytes/max(1, values, int64(page.DictionaryPageHeader.V.NumValues)))
}

// checkLists refuses a row of too many values before the library assembles it, which takes 24 bytes for each.
func (f File) checkLists(table *parquet.File) error {
	for _, group := range table.RowGroups() {
		values := 0
		for _, column := range group.ColumnChunks() {
			if column.NumValues() == group.NumRows() {
				continue
			}
			longest, err := longestList(column)
			if err != nil {
				return f.errDamaged(parquetPacking, err)
			}
			values += longest
			if values > maxValues {
				return fmt.Errorf("%s has a record with more values than the limit of %d", f.Name, maxValues)
			}
		}
	}
	return nil
}

// longestList counts no further than the page in which a list passes the limit.
func longestList(column parquet.ColumnChunk) (longest int, err error) {
	pages := column.Pages()
	defer pages.Close()
	length := 0
	for longest <= maxValues {
		page, err := pages.ReadPage()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return 0, err
		}
		for _, level := range page.RepetitionLevels() {
			if startsRow := level == 0; startsRow {
				length = 0
			}
			length++
			longest = max(longest, length)
		}
		parquet.Release(page)
	}
	return longest, nil
}
