package records

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/orchestrator/orchestrator/internal/text"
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
		if err := f.checkPages(table); err != nil {
			return err
		}
		if err := f.checkLists(table); err != nil {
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
