package experiment

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The limits on an experiment's labels.
const (
	maxLabels          = 32
	maxLabelValueBytes = 256
)

var labelName = regexp.MustCompile(`^[A-Za-z0-9_./-]{1,63}$`)

// Verdicts lists those that an experiment can have.
var Verdicts = []string{"pass", "regress", "inconclusive", "invalid", "none"}

// CheckLabels checks those that a submitter gives an experiment.
func CheckLabels(labels map[string]string) error {
	if len(labels) > maxLabels {
		return fmt.Errorf("there are %d labels, past the limit of %d", len(labels), maxLabels)
	}
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		switch value := labels[name]; {
		case !labelName.MatchString(name):
			return fmt.Errorf("the label's name %q is not 1 to 63 letters, digits and _./-", text.Clip(name, 70))
		case value == "":
			return fmt.Errorf("the label %s has no value; is a variable of the shell unset?", name)
		case len(value) > maxLabelValueBytes, !utf8.ValidString(value), strings.ContainsFunc(value, unicode.IsControl):
			return fmt.Errorf("the label %s is not one line of UTF-8 of at most %d bytes", name, maxLabelValueBytes)
		}
	}
	return nil
}

// CheckFilters refuses those that no experiment could meet.
func CheckFilters(filters *pb.ListRequest) error {
	return cmp.Or(checkOneOf("verdict", filters.Verdict, Verdicts),
		checkOneOf("state", filters.PlainState, PlainStates), CheckLabels(filters.Labels))
}

// Matches reports whether an experiment meets every filter that is set.
func Matches(e *pb.Experiment, filters *pb.ListRequest) bool {
	for name, value := range filters.Labels {
		if e.Labels[name] != value {
			return false
		}
	}
	return meets(e.Name, filters.Name) && meets(e.Verdict, filters.Verdict) && meets(e.State, filters.State) &&
		meets(e.Submitter, filters.Submitter) && (e.Study == "" || !filters.WithoutSteps) &&
		meets(e.ProfileOf, filters.ProfileOf) && isInPlainState(e, filters.PlainState) &&
		strings.Contains(strings.ToLower(e.Name), strings.ToLower(filters.NameContains))
}

func isInPlainState(e *pb.Experiment, wanted string) bool {
	return meets(e.PlainState, wanted) || wanted == PlainFinished && e.State == Finished
}

func meets[T comparable](value, filter T) bool {
	var unset T
	return filter == unset || value == filter
}
