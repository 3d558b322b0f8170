package records

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	// maxPageBytes bounds memory, since a page is unpacked whole.
	maxPageBytes = 256 << 20
	// bytesPerValue is about the least that a value takes as text, with its separator.
	bytesPerValue = 8
)

// withParquet opens the file. The library panics on some kinds of damage.
func (f File) withParquet(file *os.File, read func(*parquet.File) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = f.errDamaged(parquetPacking, fmt.Errorf("%v", cause))
		}
	}()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	table, err := parquet.OpenFile(file, info.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return f.errDamaged(parquetPacking, err)
	}
	return read(table)
}

func (f File) checkParquet(ctx context.Context, file *os.File) error {
	return f.withParquet(file, func(table *parquet.File) error {
		if err := f.checkColumns(table.Schema()); err != nil {
			return err
		}
		if err := f.checkPages(file, table.Metadata()); err != nil {
			return err
		}
		// A dictionary lets a small page repeat a large value, so the rows are measured too.
		var total int64
		return f.eachRawRow(ctx, table, func(number int, row parquet.Row) error {
			size := unpackedSize(row)
			total += size
			if size > MaxBytes {
				return f.Errorf(number, "%w", errTooLarge)
			}
			if total > maxUnpackedBytes {
				return f.errUnpacksTooFar()
			}
			return nil
		})
	})
}

func (f File) checkColumns(schema *parquet.Schema) error {
	var columns header
	for _, field := range schema.Fields() {
		columns.names = append(columns.names, NormalName(field.Name()))
	}
	if !slices.ContainsFunc(f.Header, columns.hasName) {
		return fmt.Errorf("%s has no column named %s, only %s; name yours in columns",
			f.Name, f.Header[0], text.Clip(strings.Join(columns.names, ", "), 200))
	}
	return nil
}

// checkPages reads the sizes that the pages declare, and unpacks none.
func (f File) checkPages(file io.ReaderAt, metadata *format.FileMetaData) error {
	var total int64
	for _, group := range metadata.RowGroups {
		for _, column := range group.Columns {
			largest, err := largestPage(file, &column.MetaData)
			if err != nil {
				return f.errDamaged(parquetPacking, err)
			}
			if largest > maxPageBytes {
				const message = "%s has a page that unpacks to %d MiB, past the limit of %d MiB; " +
					"write it with smaller row groups"
				return fmt.Errorf(message, f.Name, largest>>20, maxPageBytes>>20)
			}
			total += max(column.MetaData.TotalUncompressedSize, column.MetaData.NumValues*bytesPerValue)
			if total > maxUnpackedBytes {
				return f.errUnpacksTooFar()
			}
		}
	}
	return nil
}

func largestPage(file io.ReaderAt, column *format.ColumnMetaData) (int32, error) {
	start := column.DataPageOffset
	if column.DictionaryPageOffset > 0 {
		start = column.DictionaryPageOffset
	}
	pages := bufio.NewReader(io.NewSectionReader(file, start, column.TotalCompressedSize))
	decoder := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(pages))
	var largest int32
	for {
		if _, err := pages.Peek(1); errors.Is(err, io.EOF) {
			return largest, nil
		}
		var page format.PageHeader
		if err := decoder.Decode(&page); err != nil {
			return 0, err
		}
		largest = max(largest, page.UncompressedPageSize)
		if _, err := pages.Discard(int(page.CompressedPageSize)); err != nil {
			return 0, err
		}
	}
}

func unpackedSize(row parquet.Row) int64 {
	var size int64
	for _, value := range row {
		size += bytesPerValue
		if value.Kind() == parquet.ByteArray {
			size += int64(len(value.ByteArray()))
		}
	}
	return size
}

// eachRawRow numbers the rows from 1. Each is valid until the next.
func (f File) eachRawRow(ctx context.Context, table *parquet.File, visit func(int, parquet.Row) error) error {
	rows := parquet.NewReader(table)
	defer rows.Close()
	buffer := make([]parquet.Row, 1)
	for number := 1; int64(number) <= table.NumRows(); number++ {
		n, err := rows.ReadRows(buffer)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if n == 0 || err != nil && !errors.Is(err, io.EOF) {
			return f.errDamaged(parquetPacking, fmt.Errorf("row %d: %w", number, err))
		}
		if err := visit(number, buffer[0]); err != nil {
			return err
		}
	}
	return nil
}

func (f File) eachParquetRow(ctx context.Context, file *os.File, visit func(Record) error) error {
	return f.withParquet(file, func(table *parquet.File) error {
		return f.eachRawRow(ctx, table, func(number int, row parquet.Row) error {
			encoded, err := rowAsJSON(table.Schema(), row)
			if err != nil {
				return f.Errorf(number, "%w", err)
			}
			return visit(Record{Line: number, JSON: encoded, FromTable: true})
		})
	})
}
