package compare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
)

// differentClients names one source of each client, where the lanes come from more than one.
func differentClients(all []Source, lanes []string) []document.Finding {
	var clients, examples []string
	for _, source := range all {
		for _, l := range source.Lanes {
			if slices.Contains(lanes, l.Name) && !slices.Contains(clients, l.Client) {
				clients = append(clients, l.Client)
				examples = append(examples, fmt.Sprintf("%s is from %s", text.Clip(source.Name, 100), l.Client))
			}
		}
	}
	if len(clients) < 2 {
		return nil
	}
	return []document.Finding{{
		Code: finding.DifferentClients, Effect: finding.NoPass,
		Message: "the clients differ, and each sends and times requests in its own way: " +
			strings.Join(examples, ", "),
	}}
}

// withSharedNames names lanes by their loads where the clients differ, since only ours knows a plan's lanes.
func withSharedNames(sources, all []Source) []Source {
	isOtherClient := func(s Source) bool { return s.Lanes[0].Client != all[0].Lanes[0].Client }
	if !slices.ContainsFunc(all, isOtherClient) {
		return sources
	}
	var renamed []Source
	for _, source := range sources {
		source.Lanes = slices.Clone(source.Lanes)
		for i, l := range source.Lanes {
			source.Lanes[i].Name = cmp.Or(l.LoadName, l.Name)
		}
		renamed = append(renamed, source)
	}
	return renamed
}

// dropUnshared removes what only one side's client records, or names in its own way. That is not known to differ.
func dropUnshared(a, b Setup) {
	if !slices.Equal(a[Client], b[Client]) {
		maps.DeleteFunc(a, func(key string, _ []string) bool { return b[key] == nil || key == Backend })
		maps.DeleteFunc(b, func(key string, _ []string) bool { return a[key] == nil })
	}
}

// canTell reports whether two lanes both record a setting. One client leaves out only what was not set.
func (l Lane) canTell(key string, other Lane) bool {
	mine, theirs := l.Definition[key], other.Definition[key]
	return mine != Unrecorded && theirs != Unrecorded && (l.Client == other.Client || mine != "" && theirs != "")
}

// uncountedLosses finds the only sign of lost requests in files that count none: that some completed fewer.
func (l lane) uncountedLosses() []document.Finding {
	all := slices.Concat(l.baseline, l.candidate)
	byRequests := func(a, b Launch) int { return a.Requests - b.Requests }
	fewest, most := slices.MinFunc(all, byRequests), slices.MaxFunc(all, byRequests)
	if fewest.Requests == most.Requests || !slices.ContainsFunc(all, func(l Launch) bool { return l.OnlyCompleted }) {
		return nil
	}
	return []document.Finding{{
		Code: finding.UnlikeWork, Effect: finding.NoPass,
		Message: fmt.Sprintf("%s has %d requests and %s has %d; not every file counts failures, so either fewer "+
			"were sent or some were lost", fewest.Name, fewest.Requests, most.Name, most.Requests),
	}}
}
