package cases

import (
	"fmt"
	"slices"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
)

func TestWhatNextMayGive(t *testing.T) {
	sub := &plugins.Case{Id: "s", Request: &plugins.Request{Prompt: "p"}}
	looping := &plugins.Case{Id: "l", Request: &plugins.Request{Prompt: "p"}}
	looping.Request.SubSessions = []*plugins.Case{looping}
	for says, next := range map[string]*plugins.Request{
		"<nil>":                                   plugins.Start(nil, sub),
		"needs exactly one of":                    {},
		"think time of -1 s is outside":           {Prompt: "p", DelayUs: -1e6},
		"outside the limit of 0 to 3600 s":        {Prompt: "p", DelayUs: 3601e6},
		`two of its sub-sessions have the id "s"`: plugins.Start(nil, sub, sub),
		`sub-session "l": an opening cannot`:      plugins.Start(nil, looping),
		"starts 1001 sub-sessions":                plugins.Start(nil, slices.Repeat([]*plugins.Case{sub}, 1001)...),
	} {
		Says(t, fmt.Sprint(CheckNext(next)), says)
	}
}
