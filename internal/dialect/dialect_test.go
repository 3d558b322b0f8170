package dialect

import (
	"encoding/json"
	"path"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestEveryDialectCanBeFoundAndUsed(t *testing.T) {
	for _, d := range All() {
		named, _ := Named(d.Name)
		Equal(t, "the owner of the first dialect named "+d.Name, named.Owner, d.Owner)
		owned, found := OwnedBy(d.Owner)
		Equal(t, d.Name+" is found by its owner", found && owned.Name == d.Name, d.Owner != "")
		Equal(t, d.Name+" has a version route", len(d.VersionRoutes) > 0 && d.VersionField != "", true)
		Equal(t, d.Name+" has counters and no page", len(d.Counters) > 0 && d.MetricsRoute == "", false)
		for _, fields := range d.TokenIDs {
			Equal(t, fields+" is JSON", json.Valid([]byte(fields)), true)
		}
		for _, pattern := range d.Work {
			_, err := path.Match(pattern, "")
			Must(t, err)
		}
	}
}

func TestTheReleasedNamesRemain(t *testing.T) {
	Says(t, Names(), "vllm", "sglang", "llamacpp", "trtllm", "ollama", "openai")
}
