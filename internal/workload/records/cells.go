package records

import (
	"encoding/json"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// Binary is how a record holds the bytes of a Parquet cell that are not text, so that they never pass for a prompt.
type Binary struct {
	Bytes []byte `json:"binary"`
}

func rowAsJSON(schema *parquet.Schema, row parquet.Row) ([]byte, error) {
	cells := map[string]any{}
	if err := schema.Reconstruct(&cells, row); err != nil {
		return nil, err
	}
	for _, field := range schema.Fields() {
		if !field.Leaf() || field.Repeated() {
			continue
		}
		column, _ := schema.Lookup(field.Name())
		if spelled := spell(field.Type(), firstOfColumn(row, column.ColumnIndex)); spelled != "" {
			cells[field.Name()] = spelled
		}
	}
	return json.Marshal(plain(cells))
}

func firstOfColumn(row parquet.Row, column int) parquet.Value {
	for _, value := range row {
		if value.Column() == column {
			return value
		}
	}
	return parquet.NullValue()
}

// spell writes out a value that the library would give as a bare number or bytes, or would round. Others give "".
func spell(of parquet.Type, value parquet.Value) string {
	if value.IsNull() {
		return ""
	}
	if value.Kind() == parquet.Int96 {
		// Spark writes the nanoseconds of the day, and then the Julian day.
		const julianDayOf1970 = 2_440_588
		return spellTime(int(value.Int96()[2])-julianDayOf1970, time.Duration(value.Int96().Int64()))
	}
	if of.LogicalType() == nil {
		return ""
	}
	switch logical := of.LogicalType().Value.(type) {
	case *format.TimestampType:
		return spellTime(0, time.Duration(value.Int64())*logical.Unit.Value.Duration())
	case *format.TimeType:
		return spellTime(0, time.Duration(value.Int64())*logical.Unit.Value.Duration())
	case *format.DateType:
		return spellTime(int(value.Int32()), 0)
	case *format.UUIDType:
		id := value.ByteArray()
		return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
	case *format.IntType:
		if !logical.IsSigned && logical.BitWidth == 64 {
			return fmt.Sprint(value.Uint64())
		}
		if !logical.IsSigned {
			return fmt.Sprint(value.Uint32())
		}
	case *format.DecimalType:
		if value.Kind() == parquet.Int32 {
			return fmt.Sprint(float64(value.Int32()) / math.Pow10(int(logical.Scale)))
		}
	}
	return ""
}

func spellTime(daysSince1970 int, further time.Duration) string {
	return time.Unix(0, 0).UTC().AddDate(0, 0, daysSince1970).Add(further).Format(time.RFC3339Nano)
}

// plain returns a value as JSON would have held it. It removes the fields that are null or NaN, since a table gives
// every record each field that any of them has.
func plain(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			value[name] = plain(field)
			if value[name] == nil {
				delete(value, name)
			}
		}
	case []any:
		for i, item := range value {
			value[i] = plain(item)
		}
	case *[]byte:
		if value == nil {
			return nil
		}
		return plain(*value)
	case []byte:
		return plain(string(value))
	case string:
		if !utf8.ValidString(value) {
			return Binary{Bytes: []byte(value)}
		}
	case float32:
		return plainNumber(value)
	case float64:
		return plainNumber(value)
	}
	return value
}

// plainNumber spells an infinity, which JSON lacks, so that it is not taken for an empty cell as NaN is.
func plainNumber[Float float32 | float64](number Float) any {
	switch {
	case math.IsNaN(float64(number)):
		return nil
	case math.IsInf(float64(number), 0):
		return fmt.Sprint(number)
	}
	return number
}
