package records

import (
	"fmt"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestOnlyPlainListsOfTheBulkFieldBecomeText(t *testing.T) {
	for record, want := range map[string]string{
		"{\"a\":[{\"ids\": [1,\n20]},{\"ids\":[]}]}": `{"a":[{"ids": "1  20"},{"ids":""}]}`,
		`{"ids":[1,"a"],"other":[1]}`:                `{"ids":[1,"a"],"other":[1]}`,
		`{"ids":[-1],"t":"\"ids\":[1]"}`:             `{"ids":[-1],"t":"\"ids\":[1]"}`,
		`{"ids":[123456789012345678901]}`:            `{"ids":[123456789012345678901]}`,
		`{"ids":[1,2`:                                `{"ids":[1,2`,
	} {
		rewritten := []byte(record)
		File{Bulk: "ids"}.quoteBulk(rewritten)
		Equal(t, record, string(rewritten), want)
	}
	Equal(t, "numbers", fmt.Sprint(BulkNumbers([]byte(" 0  20 3"))), "[0 20 3] true")
	Equal(t, "a list in a cell", fmt.Sprint(BulkNumbers([]byte("[1]"))), "[] false")
}
