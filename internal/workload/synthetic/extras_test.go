package synthetic

import (
	"encoding/base64"
	"fmt"
	"image/jpeg"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/plugins/plugintest"
)

func TestImagesAreValidAndDistinct(t *testing.T) {
	h := plugintest.New(t, Words(), `{"prompt_tokens": 8, "images": {"count": 2, "width": 70, "height": 33}}`)
	withoutImages := plugintest.New(t, Words(), `{"prompt_tokens": 8}`).Cases(1, 10)
	distinct := map[string]bool{}
	for i, c := range append(h.Cases(1, 10), h.Cases(2, 10)...) {
		parts := cases.Parts(c.Request.Messages[0])
		Equal(t, "parts", len(parts), 3)
		Equal(t, "the text is that without images", parts[0].Text == withoutImages[i%10].Request.Prompt, i < 10)
		for _, part := range parts[1:] {
			distinct[part.ImageURL.URL] = true
			encoded := strings.NewReader(strings.TrimPrefix(part.ImageURL.URL, "data:image/jpeg;base64,"))
			picture, err := jpeg.Decode(base64.NewDecoder(base64.StdEncoding, encoded))
			Must(t, err)
			Equal(t, "size", picture.Bounds().Size().String(), "(70,33)")
		}
		announced := float64(h.Shape().CaseBytes)
		Near(t, "bytes", float64(proto.Size(c)), announced, 0.15*announced)
	}
	Equal(t, "distinct images", len(distinct), 40)
	Equal(t, "needs chat", h.Shape().NeedsChat, true)
}

func TestModelsShareTheRequestsByWeight(t *testing.T) {
	for models, want := range map[string]string{
		`"a"`:                               "map[a:16]",
		`["a", "b"]`:                        "map[a:8 b:8]",
		`{"a": 0.75, "b": 0.25}`:            "map[a:12 b:4]",
		`{"a": 0, "b": 1}`:                  "map[b:16]",
		`[{"name": "a", "weight": 7}, "b"]`: "map[a:14 b:2]",
	} {
		counts := map[string]int{}
		for _, c := range plugintest.New(t, Words(), `{"prompt_tokens": 8, "models": `+models+"}").Cases(1, 16) {
			counts[c.Category]++
			Equal(t, "body", c.Request.BodyJson, fmt.Sprintf(`{"model":%q}`, c.Category))
		}
		Equal(t, models, fmt.Sprint(counts), want)
	}
}

func TestModelsComeInNoFixedCycle(t *testing.T) {
	order := ""
	for _, c := range plugintest.New(t, Words(), `{"prompt_tokens": 8, "models": ["a", "b"]}`).Cases(1, 32) {
		order += c.Category
	}
	Says(t, order, "aa", "bb", "ab")
}

func TestWrongImagesAndModels(t *testing.T) {
	for settings, cause := range map[string]string{
		`{"images": 2}`:                              "expected {count, width, height}",
		`{"images": {"size": 2}}`:                    "expected {count, width, height}",
		`{"images": {"count": -1}}`:                  "count must be",
		`{"images": {"width": 100000}}`:              "from 1 to 8192 pixels",
		`{"images": {"count": 256, "height": 2000}}`: "past the limit of 64 MiB",
		`{"images": {}, "as_token_ids": true}`:       "token ids cannot carry images",
		`{"models": [3]}`:                            "expected a list of names",
		`{"models": [{"weight": 3}]}`:                "needs a name",
		`{"models": ["a", "a"]}`:                     "listed twice",
		`{"models": {"a": -1}}`:                      "must be from 0",
		`{"models": {"a": 0}}`:                       "a weight above 0",
	} {
		Says(t, fmt.Sprint(plugintest.New(t, Words(), settings).Problems()), cause)
	}
}
