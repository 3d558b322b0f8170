package export

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/orchestrator/orchestrator/internal/results/document"
)

// cell is a value in the formats of text: text itself, or else JSON. An empty one is null.
type cell struct {
	content string
	isText  bool
}

// column reads one value from a row of type R. The functions below make one of each type.
type column[R any] struct {
	name string
	cell func(*R) cell
	node parquet.Node
	put  func(*parquetRow, *R)
}

// scalar makes a column of single values, which are null where the second result of the function is false.
func scalar[R, V any](
	name string, node parquet.Node, of func(*R) (V, bool), asCell func(V) cell, asValue func(V) parquet.Value,
) column[R] {
	return column[R]{
		name: name,
		node: parquet.Optional(node),
		cell: func(r *R) cell {
			if value, known := of(r); known {
				return asCell(value)
			}
			return cell{}
		},
		put: func(row *parquetRow, r *R) {
			if value, known := of(r); known {
				row.addValue(asValue(value))
			} else {
				row.addNull()
			}
		},
	}
}

// words is null for the empty text. It suits a column with few distinct values, which Parquet then stores once.
func words[R any](name string, of func(*R) string) column[R] {
	c := prose(name, of)
	c.node = parquet.Optional(parquet.Encoded(parquet.String(), &parquet.RLEDictionary))
	return c
}

// prose is words for a column whose values seldom repeat.
func prose[R any](name string, of func(*R) string) column[R] {
	known := func(r *R) (string, bool) {
		s := of(r)
		return s, s != ""
	}
	return scalar(name, parquet.String(), known, textCell, textValue)
}

func textCell(s string) cell           { return cell{content: s, isText: true} }
func textValue(s string) parquet.Value { return parquet.ByteArrayValue([]byte(s)) }
func numberCell(n float64) cell        { return cell{content: strconv.FormatFloat(n, 'f', -1, 64)} }

func finite[R any, N ~float64 | ~uint32 | ~int](of func(*R) N) func(*R) (float64, bool) {
	return func(r *R) (float64, bool) {
		n := float64(of(r))
		return n, document.Number(n).Known()
	}
}

// number is null for NaN and the infinities.
func number[R any, N ~float64](name string, of func(*R) N) column[R] {
	return scalar(name, parquet.Leaf(parquet.DoubleType), finite(of), numberCell, parquet.DoubleValue)
}

// count is number for whole ones.
func count[R any, N ~float64 | ~uint32 | ~int](name string, of func(*R) N) column[R] {
	whole := func(n float64) parquet.Value { return parquet.Int64Value(int64(n)) }
	return scalar(name, parquet.Int(64), finite(of), numberCell, whole)
}

func flag[R any](name string, of func(*R) bool) column[R] {
	return optionalFlag(name, func(r *R) (bool, bool) { return of(r), true })
}

func optionalFlag[R any](name string, of func(*R) (value, known bool)) column[R] {
	asCell := func(b bool) cell { return cell{content: strconv.FormatBool(b)} }
	return scalar(name, parquet.Leaf(parquet.BooleanType), of, asCell, parquet.BooleanValue)
}

// timeLayout has a fixed width, so that times sort as text.
const timeLayout = "2006-01-02T15:04:05.000000Z"

// instant takes microseconds since 1970, and is null for zero.
func instant[R any](name string, of func(*R) int64) column[R] {
	known := func(r *R) (int64, bool) { return of(r), of(r) != 0 }
	asCell := func(us int64) cell { return textCell(time.UnixMicro(us).UTC().Format(timeLayout)) }
	return scalar(name, parquet.Timestamp(parquet.Microsecond), known, asCell, parquet.Int64Value)
}

// list is null when it is empty. Its elements repeat, even gaps in whole microseconds, so a dictionary makes the file
// smaller, and quicker to compress.
func list[R any, E float64 | int32](
	name string, element parquet.Type, asValue func(E) parquet.Value, of func(*R) []E,
) column[R] {
	return column[R]{
		name: name,
		node: parquet.Optional(parquet.List(parquet.Encoded(parquet.Leaf(element), &parquet.RLEDictionary))),
		cell: func(r *R) cell { return structure[E](of(r)) },
		put:  func(row *parquetRow, r *R) { addRepeated(row, of(r), asValue) },
	}
}

// mapping is null when it is empty.
func mapping[R any, V float64 | string](
	name string, value parquet.Node, asValue func(V) parquet.Value, of func(*R) map[string]V,
) column[R] {
	return column[R]{
		name: name,
		node: parquet.Optional(parquet.Map(parquet.String(), value)),
		cell: func(r *R) cell { return structure[V](of(r)) },
		put: func(row *parquetRow, r *R) {
			entries := of(r)
			var keys []string
			if len(entries) > 0 {
				keys = slices.Sorted(maps.Keys(entries))
			}
			addRepeated(row, keys, textValue)
			addRepeated(row, keys, func(key string) parquet.Value { return asValue(entries[key]) })
		},
	}
}

func numbersByName[R any](name string, of func(*R) map[string]float64) column[R] {
	return mapping(name, parquet.Leaf(parquet.DoubleType), parquet.DoubleValue, of)
}

func structure[E any, S []E | map[string]E](s S) cell {
	if len(s) == 0 {
		return cell{}
	}
	encoded, err := json.Marshal(s)
	if err != nil {
		// JSON has no NaN.
		return cell{}
	}
	return cell{content: string(encoded)}
}
