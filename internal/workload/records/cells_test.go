package records

import (
	"bytes"
	"math"
	"testing"

	"github.com/parquet-go/parquet-go"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestParquetCellsMeanWhatTheirTypesSay(t *testing.T) {
	value := "1"
	for want, c := range map[string]struct {
		node parquet.Node
		cell any
	}{
		`"1970-01-03T00:00:00Z"`:   {parquet.Date(), int32(2)},
		`"1970-01-01T00:00:01.5Z"`: {parquet.Time(parquet.Millisecond), int32(1500)},
		`"1970-01-01T00:00:02.5Z"`: {parquet.Time(parquet.Microsecond), int64(2_500_000)},
		`"86399.123"`:              {parquet.Decimal(3, 9, parquet.Int32Type), int32(86_399_123)},
		`"4294967295"`:             {parquet.Uint(32), uint32(1<<32 - 1)},
		`"9223372036854775808"`:    {parquet.Uint(64), uint64(1 << 63)},
		`"-Inf"`:                   {parquet.Leaf(parquet.DoubleType), math.Inf(-1)},
		`"text"`:                   {parquet.Leaf(parquet.ByteArrayType), []byte("text")},
		`{"binary":"/w=="}`:        {parquet.Leaf(parquet.ByteArrayType), []byte{0xff}},

		`"ab000000-0000-0000-0000-000000000000"`: {parquet.UUID(), [16]byte{0xab}},
		`{"X-A":"1"}`: {
			parquet.Map(parquet.String(), parquet.Optional(parquet.String())), map[string]*string{"X-A": &value},
		},
	} {
		var file bytes.Buffer
		writer := parquet.NewWriter(&file, parquet.NewSchema("table", parquet.Group{"a": c.node}))
		Must(t, writer.Write(map[string]any{"a": c.cell}))
		Must(t, writer.Close())
		Equal(t, c.node.Type().String(), listed(t, saved(t, "f.parquet", file.String())), `1:{"a":`+want+"}")
	}
}
