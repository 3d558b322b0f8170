package plans

import (
	"fmt"
	"strconv"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestBorrowedArmsAndGates(t *testing.T) {
	lender := fmt.Sprintf(`plan {text: %s set {key: "rev" value: "old"}}`, strconv.Quote(selectable))
	old := `arms {arm: "a" name: "old" ` + lender + `} `
	both := old + `arms {arm: "g/rev=x" ` + lender + `} `
	const gate = `gates {lane: "load/r2" metric: "ttft" stat: "mean" max_regression_percent: 0}`

	s, err := selected(t, selectable, both+gate)
	Must(t, err)
	Says(t, outline(s), "(old: old; g/rev=x: x)", "gates[load/r2]", "part=true")

	for selection, cause := range map[string]string{
		old + old:                                     `"old" is chosen twice`,
		old + `arms {arm: "a"}`:                       "all must be",
		`arms {arm: "g" ` + lender + `}`:              `no arm of the other plan is named "g"`,
		`arms {plan {text: "version: 2"}}`:            "is wrong",
		`arms {arm: "a" folder: ".." ` + lender + `}`: "cannot be a folder",
		`arms {plan {selection {arms {plan {}}}}}`:    "all must be",
		old + gate:                      "a selection's gate",
		both + `lanes: "again" ` + gate: "a selection's gate",
		both + `gates {lane: "load/r2" metric: "ttft"}`: "a selection's gate",
	} {
		_, err := selected(t, selectable, selection)
		Says(t, fmt.Sprint(err), cause)
	}
}
