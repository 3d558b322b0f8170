package document

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func withLanes(lanes map[string]*Lane) *Document {
	return &Document{
		Name: `"lanes":null, "lanes": null`, Labels: map[string]string{"lanes": "null"}, MissableShare: Null,
		Candidates: map[string]Candidate{}, Lanes: lanes, Provenance: Provenance{Seed: 1<<64 - 1},
	}
}

var twoLanes = map[string]*Lane{
	"z":     {Arms: map[string]*LaneArm{"A": {Metrics: Metrics{"e2e": Summarize([]float64{0.1, 3e-9})}}}},
	`<"é">`: {Issues: []string{"100% %s"}},
}

func TestADocumentIsStreamedAsItIsMarshalled(t *testing.T) {
	for _, d := range []*Document{withLanes(twoLanes), withLanes(map[string]*Lane{})} {
		var compact, indented strings.Builder
		Must(t, errors.Join(d.Encode(&compact), d.EncodeIndented(&indented)))
		want, err := json.Marshal(d)
		Must(t, err)
		Equal(t, "compact", compact.String(), string(want))
		want, err = json.MarshalIndent(d, "", "  ")
		Must(t, err)
		SameText(t, "indented", indented.String(), string(want)+"\n")

		decoded, err := Decode(strings.NewReader(indented.String()))
		Must(t, err)
		again, err := json.Marshal(decoded)
		Must(t, err)
		Equal(t, "after decoding", string(again), compact.String())
	}
}

func TestPartOfADocumentIsNoDocument(t *testing.T) {
	whole, err := json.Marshal(withLanes(twoLanes))
	Must(t, err)
	broken := errors.New("the stream broke")
	for end := 0; end < len(whole); end += 7 {
		if _, err := Decode(strings.NewReader(string(whole[:end]))); err == nil {
			t.Fatalf("this was taken for a document: %s", whole[:end])
		}
	}
	// A caller retries by the error, so it must be the source's own, wherever it strikes.
	for end := range len(whole) + 1 {
		_, err := Decode(io.MultiReader(strings.NewReader(string(whole[:end])), iotest.ErrReader(broken)))
		Equal(t, "the error", err, broken)
	}
}
