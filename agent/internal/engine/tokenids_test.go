package engine

import (
	"encoding/json"
	"fmt"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestOnlyAListOfIDsIsReadAsOne(t *testing.T) {
	for list, want := range map[string]string{
		"null": "[]", "[]": "[]", "[0,12]": "[0 12]", "[ 7 ,\n2147483647 ]": "[7 2147483647]",
		"[2147483648]": "", "[99999999999999999999]": "", "[1.5]": "", "[1e3]": "", "[-1]": "", "[[1]]": "",
		`[{"id":1}]`: "", `["1"]`: "", "[null]": "", "12": "", `"[1]"`: "",
	} {
		var ids tokenIDs
		got := ""
		if json.Unmarshal([]byte(list), &ids) == nil {
			got = fmt.Sprint(ids)
		}
		Equal(t, list, got, want)
	}
}
