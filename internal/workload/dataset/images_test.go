package dataset

import (
	"bytes"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/plugins/plugintest"
)

// partsSent gives the first message of the first case: its texts, and the URL of each image.
func partsSent(h *plugintest.Harness) string {
	var parts []string
	for _, part := range cases.Parts(h.Cases(1, 1)[0].Request.Messages[0]) {
		if part.ImageURL != nil {
			part.Text = part.ImageURL.URL
		}
		parts = append(parts, part.Text)
	}
	return strings.Join(parts, " ")
}

func TestAColumnOfImagesIsSent(t *testing.T) {
	const (
		one    = "data:image/png;base64,MQ=="
		two    = "data:image/png;base64,Mg=="
		marked = `[{"role": "user", "content": [{"type": "text", "text": "a"}, {"type": "image", "text": null}]}]`
	)
	for record, want := range map[string]string{
		`{"prompt": "a", "image": "` + one + `"}`:                                     one + " a",
		`{"turns": ["a", "b"], "images": ["` + one + `", "` + two + `"]}`:             one + " " + two + " a",
		`{"messages": ` + marked + `, "images": ["` + one + `"]}`:                     "a " + one,
		`{"conversations": [{"from": "human", "value": ""}], "image": "` + one + `"}`: one,
	} {
		h := over(t, "d.jsonl", record, "")
		Equal(t, record, partsSent(h), want)
		Equal(t, record+" leaves out", leftOut(h), "")
		Equal(t, record+" needs chat", h.Shape().NeedsChat, true)
	}
}

func TestImagesInParquetAreSent(t *testing.T) {
	type image struct {
		Bytes []byte `parquet:"bytes"`
		Path  string `parquet:"path"`
	}
	type row struct {
		Prompt string `parquet:"prompt"`
		Image  image  `parquet:"image"`
	}
	var file bytes.Buffer
	Must(t, parquet.Write(&file, []row{{"a", image{[]byte("\xff\xd8\xff"), "a.jpg"}}}))
	Equal(t, "parts", partsSent(over(t, "d.parquet", file.String(), "")), "data:image/jpeg;base64,/9j/ a")
}
