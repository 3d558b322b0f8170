package export

import (
	"io"

	"github.com/parquet-go/parquet-go"
)

const (
	// A row group is held in memory, compressed, until it reaches either limit. Readers split their work by it.
	rowsInGroup  = 128 << 10
	bytesInGroup = 32 << 20
	rowsInBatch  = 64
)

func (t table[R]) Parquet(to io.Writer) error {
	out := parquet.NewWriter(to, t.schema(),
		parquet.Compression(&parquet.Zstd), parquet.MaxRowsPerRowGroup(rowsInGroup))
	groups := rowGroups{Writer: out}
	batch := make([]parquet.Row, rowsInBatch)
	filled := 0
	var row parquetRow
	for r, err := range t.rows {
		if err != nil {
			// Without its footer, no reader takes a part of the file for all of it.
			return err
		}
		row = parquetRow{values: batch[filled][:0]}
		for i := range t.columns {
			t.columns[i].put(&row, r)
		}
		batch[filled] = row.values
		if filled++; filled == len(batch) {
			if err := groups.add(batch); err != nil {
				return err
			}
			filled = 0
		}
	}
	if err := groups.add(batch[:filled]); err != nil {
		return err
	}
	return out.Close()
}

func (t table[R]) schema() *parquet.Schema {
	root := orderedGroup{Group: parquet.Group{}}
	for _, c := range t.columns {
		root.Group[c.name] = c.node
		root.fields = append(root.fields, parquet.Group{c.name: c.node}.Fields()...)
	}
	return parquet.NewSchema("orchestrator", root)
}

// orderedGroup keeps its fields in the table's order, where a parquet.Group sorts them by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

// rowGroups ends a row group by its size, since a row with a long answer has thousands of gaps.
type rowGroups struct {
	*parquet.Writer
	flushedBytes int64
}

func (g *rowGroups) add(rows []parquet.Row) error {
	if _, err := g.WriteRows(rows); err != nil || g.Size()-g.flushedBytes < bytesInGroup {
		return err
	}
	err := g.Flush()
	g.flushedBytes = g.Size()
	return err
}

// parquetRow collects the values of one row, leaf column by leaf column. A value's definition level counts the optional
// and repeated nodes above it that are there, and its repetition level is 1 if it continues a list.
type parquetRow struct {
	values parquet.Row
	leaf   int
}

func (r *parquetRow) addNull() {
	r.values = append(r.values, parquet.NullValue().Level(0, 0, r.leaf))
	r.leaf++
}

func (r *parquetRow) addValue(value parquet.Value) {
	r.values = append(r.values, value.Level(0, 1, r.leaf))
	r.leaf++
}

// addRepeated adds the elements of an optional list, or the keys or the values of an optional map.
func addRepeated[E any](r *parquetRow, elements []E, asValue func(E) parquet.Value) {
	if len(elements) == 0 {
		r.addNull()
		return
	}
	for i, element := range elements {
		r.values = append(r.values, asValue(element).Level(min(i, 1), 2, r.leaf))
	}
	r.leaf++
}
