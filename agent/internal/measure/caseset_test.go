package measure

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/internal/workload/casefile"
	"github.com/orchestrator/orchestrator/plugins"
)

func setOfCases(t *testing.T, cases []*plugins.Case) *drawing {
	d := &drawing{set: &caseSet{}, file: &casefile.File{}}
	for _, c := range cases {
		Must(t, d.take(c))
	}
	Must(t, d.finish("first"))
	return d
}

func TestARepeatedDrawSaysHowItDiffers(t *testing.T) {
	drawn := func(listed string) (cases []*plugins.Case) {
		for each := range strings.FieldsSeq(listed) {
			cases = append(cases, &plugins.Case{Id: each[:1], Request: &plugins.Request{Prompt: each[1:]}})
		}
		return cases
	}
	for second, want := range map[string]string{
		"ax cy":    `case 2 has the id "b", then "c"`,
		"az cy":    `the opening of case "a" changed`,
		"ax":       "2 cases, then 1",
		"ax by cz": "2 cases, then 3",
	} {
		repeat := &drawing{set: setOfCases(t, drawn("ax by")).set, repeats: true}
		for _, c := range drawn(second) {
			Must(t, repeat.take(c))
		}
		Says(t, fmt.Sprint(repeat.finish("second")), want)
		Equal(t, "cases kept", len(repeat.set.Cases), 2)
	}
}
