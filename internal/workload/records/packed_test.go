package records

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func gzipped(t *testing.T, content string) string {
	t.Helper()
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write([]byte(content))
	Must(t, err)
	Must(t, writer.Close())
	return packed.String()
}

// repeatedRows is a Parquet file in which a dictionary holds the one value of every row.
func repeatedRows(t *testing.T, rows int, value string) string {
	t.Helper()
	type row struct {
		A string `parquet:"a,dict,zstd"`
	}
	var file bytes.Buffer
	writer := parquet.NewGenericWriter[row](&file, parquet.SkipPageStatistics("a"), parquet.SkipPageBounds("a"))
	for range rows {
		_, err := writer.Write([]row{{value}})
		Must(t, err)
	}
	Must(t, writer.Close())
	return file.String()
}

func problemsOf(t *testing.T, file File) string {
	t.Helper()
	return fmt.Sprint(file.Check(t.Context(), func(int, Fields) error { return nil }))
}

func TestGzipChangesNothing(t *testing.T) {
	for name, content := range map[string]string{
		"f.jsonl": "\uFEFF{}\r\n\r\n{\"a\":1}",
		"f.json":  "[{},\n{}]",
		"f.CSV":   "a;b\n1;2\n",
	} {
		want := listed(t, saved(t, name, content))
		inTwoMembers := gzipped(t, content[:5]) + gzipped(t, content[5:])
		Equal(t, name+".gz", listed(t, saved(t, name+".gz", inTwoMembers)), want)
		Equal(t, name+" that is gzipped", listed(t, saved(t, name, gzipped(t, content))), want)
	}
}

// Apache Arrow wrote both files from one table: with its defaults, and with zstd, version 2 pages, a row group for each
// row, and Spark's form of a time.
func TestParquetRowsAreRecords(t *testing.T) {
	const want = `1:{"a":"é","at":"2024-05-10T18:15:46.68Z","ids":[1,2],"messages":[{"content":"hi","role":"user"}]} ` +
		`2:{"messages":[],"score":0.5}`
	for _, name := range []string{"arrow.parquet", "int96.parquet"} {
		file := File{Name: name, Dir: "testdata", Header: []string{"a"}}
		Equal(t, name+" problems", problemsOf(t, file), "[]")
		Equal(t, name, listed(t, file), want)
	}
}

func TestWhatCannotBeUnpackedIsRefused(t *testing.T) {
	whole := maxUnpackedBytes
	maxUnpackedBytes = 2 * MaxBytes
	t.Cleanup(func() { maxUnpackedBytes = whole })
	record := gzipped(t, "{}\n")
	mebibyteOf := func(s string) string { return gzipped(t, strings.Repeat(s, 1<<20/len(s))) }
	table := repeatedRows(t, 1, "x")
	for _, c := range []struct{ name, content, want string }{
		{"f.gz", record[:len(record)-4], "f.gz is a gzip file that is damaged or cut short"},
		{
			"f.gz", strings.Repeat(mebibyteOf("{}"+strings.Repeat(" ", 1021)+"\n"), 33),
			"f.gz unpacks to more than the limit",
		},
		{"f.gz", strings.Repeat(mebibyteOf("x"), 17), "f.gz:1: the record is larger than the limit"},
		{"f.gz", strings.Repeat(mebibyteOf("       \n"), 17), "blank lines"},
		{"f.gz", gzipped(t, table), "f.gz holds Parquet data; unpack it first"},
		{"f.parquet", "version https://git-lfs.github.com/spec/v1\n", "run git lfs pull"},
		{"f.arrow", "ARROW1\x00\x00", "holds Arrow data; save it as Parquet"},
		{"f.tgz", gzipped(t, strings.Repeat("\x00", 257)+"ustar\x0000"), "holds a tar archive"},
		{"f.xlsx", "PK\x03\x04", "holds zip or Excel data"},
		{"f.parquet", table[:len(table)-1], "f.parquet is a Parquet file that is damaged or cut short"},
		{"f.parquet", repeatedRows(t, 33, strings.Repeat("x", 1<<20)), "f.parquet unpacks to more than the limit"},
		{"f.parquet", repeatedRows(t, 1, strings.Repeat("x", MaxBytes)), "f.parquet has a record that is larger"},
	} {
		Says(t, problemsOf(t, saved(t, c.name, c.content)), c.want)
	}
	wrongColumns := saved(t, "f.parquet", table)
	wrongColumns.Header = []string{"prompt"}
	Says(t, problemsOf(t, wrongColumns), "has no column named prompt, only a;")
}

func TestDamagedParquetNeverCrashes(t *testing.T) {
	original, err := os.ReadFile("testdata/arrow.parquet")
	Must(t, err)
	random := rand.New(rand.NewPCG(1, 0))
	refused := 0
	for range 200 {
		damaged := bytes.Clone(original)
		damaged[random.IntN(len(damaged))] ^= 1 << random.IntN(8)
		if problemsOf(t, saved(t, "f.parquet", string(damaged))) != "[]" {
			refused++
		}
	}
	// The file has no checksums, so damage to a value or a name cannot be seen.
	AtLeast(t, "damaged copies that are refused", refused, 60)
}
