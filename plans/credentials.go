package plans

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/orchestrator/orchestrator/internal/credential"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// warnOfCredentials names the places in the arms that seem to hold a credential, and never its value. It is no fault,
// since the guess may be wrong.
func (l *loader) warnOfCredentials() {
	var places []string
	for _, arm := range l.schedule.Arms {
		places = append(places, placesOfCredentials(arm)...)
	}
	slices.Sort(places)
	if len(places) > 0 {
		l.warn("there seems to be a credential in plain text in %s. A plan is stored, and shown to every token and in "+
			"reports; write ${secret:NAME}, and set NAME in the agent's environment",
			text.Clip(strings.Join(slices.Compact(places), ", "), 400))
	}
}

// placesOfCredentials looks at every command and mapping of an arm, so that a new one cannot be forgotten.
func placesOfCredentials(arm *pb.Arm) (places []string) {
	for field, value := range arm.ProtoReflect().Range {
		switch {
		case field.IsMap():
			for key, item := range value.Map().Range {
				if credential.InSetting(key.String(), item.String()) {
					places = append(places, string(field.Name())+" "+key.String())
				}
			}
		case field.IsList() && field.Kind() == protoreflect.StringKind:
			if line := joinWords(value.List()); credential.Hide(line) != line {
				places = append(places, string(field.Name()))
			}
		}
	}
	return places
}

func joinWords(list protoreflect.List) string {
	words := make([]string, list.Len())
	for i := range words {
		words[i] = list.Get(i).String()
	}
	return strings.Join(words, " ")
}
