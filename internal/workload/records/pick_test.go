package records

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func picked(t *testing.T, file File, ordinals ...int) string {
	t.Helper()
	var records []string
	err := file.Pick(t.Context(), ordinals, func(ordinal int, record Record) error {
		records = append(records, fmt.Sprintf("%d@%d:%s", ordinal, record.Line, record.JSON))
		return nil
	})
	if err != nil {
		records = append(records, err.Error())
	}
	return strings.Join(records, " ")
}

func TestRecordsArePickedInAnyOrderFromEveryKindOfFile(t *testing.T) {
	const lines = " \r\n  {\"a\":\"é\"} \r\n{\"a\":\"2\"}\n\n\t{\"a\":\"3\"}\n{\"a\":\"4\"}"
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	fmt.Fprint(packer, lines)
	Must(t, packer.Close())
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(lines)
	Must(t, err)
	for name, content := range map[string]string{
		"plain.jsonl": lines, "marked.jsonl": "\uFEFF" + lines, "wide.jsonl": wide, "f.jsonl.gz": packed.String(),
		"values.json": lines, "f.csv": "a\né\n2\n\n3\n4",
	} {
		file := saved(t, name, content)
		Equal(t, name, picked(t, file, 4, 1, 3), `4@6:{"a":"4"} 1@2:{"a":"é"} 3@5:{"a":"3"}`)
		Equal(t, name, picked(t, file, 2, 1, 3), `2@3:{"a":"2"} 1@2:{"a":"é"} 3@5:{"a":"3"}`)
		Equal(t, name, picked(t, file), "")
		Says(t, picked(t, file, 5, 1), "has fewer records than when it was checked")
	}
}
