package records

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// lower puts a bound within a quick test's reach.
func lower(t *testing.T, d *density, always, perPackedByte int64) {
	t.Helper()
	whole := *d
	d.always, d.perPackedByte = always, perPackedByte
	t.Cleanup(func() { *d = whole })
}

// listsOfZeros is a Parquet file with a row for each length.
func listsOfZeros(t *testing.T, lengths ...int) string {
	t.Helper()
	type row struct {
		A []int32 `parquet:"a,list,zstd"`
	}
	var file bytes.Buffer
	writer := parquet.NewGenericWriter[row](&file)
	for _, length := range lengths {
		_, err := writer.Write([]row{{make([]int32, length)}})
		Must(t, err)
	}
	Must(t, writer.Close())
	return file.String()
}

func TestASmallFileThatUnpacksToMuchIsRefusedBeforeItIsParsed(t *testing.T) {
	lower(t, &recordDensity, 1000, 1)
	lower(t, &valueDensity, 10_000, 20)
	lower(t, &pageDensity, 100_000, 100)
	for _, c := range []struct{ name, content, want string }{
		{"f.jsonl.gz", gzipped(t, strings.Repeat("{}\n", 1001)), "1000 records"},
		{"f.csv.gz", gzipped(t, "a\n"+strings.Repeat("1\n", 1001)), "1000 records"},
		{"f.json.gz", gzipped(t, `{"a": [1`+strings.Repeat(",1", 10_001)+"]}"), "10000 values"},
		{"f.parquet", repeatedRows(t, 1001, "x"), "1000 records"},
		{"f.parquet", listsOfZeros(t, 20_000), "10000 values"},
		{"f.parquet", repeatedRows(t, 1, strings.Repeat("x", 200_000)), "100000 bytes of pages"},
	} {
		problems := saved(t, c.name, c.content).Check(t.Context(), func(int, Fields) error {
			t.Error("a record was parsed before the refusal for", c.want)
			return ErrWholeFile
		})
		Says(t, fmt.Sprint(problems), c.name+" is nearly all repetition", "the limit of "+c.want)
	}

	var varied strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&varied, "{\"a\": [%d, %d, 1, 1]}\n", i, i*i)
	}
	Equal(t, "a file that is as large, and varied", problemsOf(t, saved(t, "f.gz", gzipped(t, varied.String()))), "[]")
}

func TestARecordOfTooManyValuesIsRefused(t *testing.T) {
	for _, c := range []struct{ name, content, want string }{
		{"f.csv", "a\n" + strings.Repeat(",", 2*maxCells), "f.csv:2: the row has more cells than the limit"},
		{"f.csv", "a;b\n" + strings.Repeat(";", 2*maxCells), "f.csv:2: the row has more cells than the limit"},
		{"f.csv", "a\n\"" + strings.Repeat(",", 2*maxCells) + "\"\n", "[]"},
		{"f.csv", "a\n1\n" + strings.Repeat(",,,,\n", maxCells), "[]"},
		{"f.jsonl", `{"a": [1` + strings.Repeat(",1", maxValues+1) + "]}", "f.jsonl:1: the record has more values"},
		{"f.parquet", listsOfZeros(t, 1, maxValues+1, 1), "has a record with more values than the limit"},
	} {
		Says(t, problemsOf(t, saved(t, c.name, c.content)), c.want)
	}
}

func TestAGzipFileIsJudgedByItsStart(t *testing.T) {
	u := unpacker{size: 10 << 20, packed: countingReader{bytes: 1 << 10}, bytes: 1 << 20}
	Equal(t, "after 1 MiB", u.expectedBytes(), 1<<20)
	u.packed.bytes, u.bytes = 256<<10, 256<<20
	Equal(t, "after 256 MiB", u.expectedBytes(), 10<<30)
}

func TestRecordsAreCountedUpToANumber(t *testing.T) {
	for name, content := range map[string]string{
		"f.jsonl":   "{}\n\n{}\n{}",
		"f.csv.gz":  gzipped(t, "a\n1\n2\n,\n3\n"),
		"f.parquet": repeatedRows(t, 3, "x"),
	} {
		file := saved(t, name, content)
		Equal(t, name+" has more than 2", file.HasMoreThan(t.Context(), 2), true)
		Equal(t, name+" has more than 3", file.HasMoreThan(t.Context(), 3), false)
	}
}
