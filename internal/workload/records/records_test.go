package records

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func saved(t *testing.T, name, content string) File {
	t.Helper()
	dir := t.TempDir()
	Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	return File{Name: name, Dir: dir, Header: []string{"a"}}
}

// listed gives each record as LINE:JSON, and then any error.
func listed(t *testing.T, file File) string {
	t.Helper()
	var records []string
	err := file.Each(t.Context(), func(record Record) error {
		records = append(records, fmt.Sprintf("%d:%s", record.Line, record.JSON))
		return nil
	})
	if err != nil {
		records = append(records, err.Error())
	}
	return strings.Join(records, " ")
}

func TestRecordsComeWithTheirLines(t *testing.T) {
	for _, c := range []struct{ name, content, want string }{
		{"f.jsonl", "\uFEFF{}\r\n\r\n{\"a\":1}", `1:{} 3:{"a":1}`},
		{"f.jsonl", "[{},\n\n{}]", `1:{} 3:{}`},
		{"f.json", "{\n}\n{}", "1:{\n} 3:{}"},
		{"f.csv", "A,b\n\"x\ny\",1\n,\nz,\n", `2:{"a":"x\ny","b":"1"} 5:{"a":"z"}`},
		{"f.csv", "A title\n\na;B c\n1,5; \"x;\"\n", `4:{"a":"1,5","b_c":"x;"}`},
		{"f.tsv", "a\tb\n\t2\n", `2:{"b":"2"}`},
	} {
		Equal(t, c.content, listed(t, saved(t, c.name, c.content)), c.want)
	}
}

func TestABrokenFileIsRefusedAtItsLine(t *testing.T) {
	for _, c := range []struct{ name, content, want string }{
		{"f.json", "[{},\n{]", "f.json:2: the record that starts here is not valid JSON"},
		{"f.json", "[{}\n", "the array is never closed"},
		{"f.json", "[{}]\n{}", "f.json:2: there is more after the end"},
		{"f.jsonl", "{}\n" + strings.Repeat("x", MaxBytes), "f.jsonl:2: the record is larger than the limit"},
		{"f.csv", "a,b\r1,2\r", "f.csv:1: lines end in a carriage return"},
		{"f.csv", "a,b\r\"x\ny\",2\r", "f.csv:1: lines end in a carriage return"},
		{"f.csv", "b\n1\n", "f.csv:1: found no header with a column named a"},
		{"f.csv", "a,A\n", `f.csv:1: the header has column "a" twice`},
		{"f.csv", "a\n1\n1,2\n", "f.csv:3: cell 2 has no column"},
		{"f.csv", "a\nsay \"hi\"\n", "f.csv:2: bare \""},
		{"f.csv", "a\ncaf\xe9\n", "f.csv:2: the row is not UTF-8"},
		{"f.csv", "```\na\n1\n```\n", "f.csv:4: this is a Markdown fence"},
		{"f.csv", "a,b\n1,2\na,b\n", "f.csv:3: the header appears again"},
	} {
		Says(t, listed(t, saved(t, c.name, c.content)), c.want)
	}
}

func TestCheckGivesUpOnAFileThatIsWrongThroughout(t *testing.T) {
	accept := func(int, Fields) error { return nil }
	problems := saved(t, "f.jsonl", strings.Repeat("1\n", 50)).Check(t.Context(), accept)
	Equal(t, "problems", len(problems), MaxProblems+1)
	Says(t, fmt.Sprint(problems), "f.jsonl:1: expected a JSON object", "f.jsonl:11: more bad records")
	Says(t, fmt.Sprint(saved(t, "f.jsonl", "\n").Check(t.Context(), accept)), "f.jsonl has no records")
}

func TestCount(t *testing.T) {
	for record, want := range map[string]string{
		`{"N b": 12}`:      "12 true <nil>",
		`{"n_b": " 1e2 "}`: "100 true <nil>",
		`{"n_b": null}`:    "0 false <nil>",
		`{"n_b": "1.000"}`: "expected plain digits",
		`{"n_b": 1.5}`:     "expected plain digits",
		`{"n_b": -1}`:      "expected plain digits",
		`{"n_b": 1001}`:    "up to 1000",
		`{"n_b": [1]}`:     "must be text",
	} {
		fields, err := new(Parser).Parse(Record{JSON: []byte(record)})
		Must(t, err)
		Says(t, fmt.Sprintln(fields.Count(1000, "n_b")), want)
	}
}
