package studies

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/study/history"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// History returns the experiments of one name over time, with their changes. It reads no analysis of theirs.
func (s *Service) History(query *pb.HistoryRequest) (*document.Study, error) {
	if query.Name == "" {
		return nil, status.Error(codes.InvalidArgument, "the name is empty")
	}
	if err := experiment.CheckLabels(query.Labels); err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	entries, err := s.entries(query)
	if err != nil {
		return nil, err
	}
	all, err := s.List()
	if err != nil {
		return nil, err
	}
	tested, err := s.testedChanges(all, query.Name)
	if err != nil {
		return nil, err
	}
	d, err := history.Of(query, entries, tested)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return d, nil
}

// Histories returns the history of each name with no filter and only its newest point, in one pass over the store.
func (s *Service) Histories(names []string) (map[string]*document.Study, error) {
	entries := map[string][]history.Entry{}
	for _, name := range names {
		entries[name] = nil
	}
	if err := s.store.View(func(tx *store.Tx) error {
		for e := range tx.Listed() {
			if newer, wanted := entries[e.Name]; wanted && e.Study == "" {
				entries[e.Name] = append(newer, history.Entry{Experiment: e, Summary: tx.Summary(e.Id)})
			}
		}
		return tx.MayHaveLost("", true)
	}); err != nil {
		return nil, err
	}
	all, err := s.List()
	if err != nil {
		return nil, err
	}
	histories := map[string]*document.Study{}
	for name, own := range entries {
		tested, err := s.testedChanges(all, name)
		if err != nil {
			return nil, err
		}
		slices.Reverse(own)
		if histories[name], err = history.Of(&pb.HistoryRequest{Name: name, Points: 1}, own, tested); err != nil {
			return nil, err
		}
	}
	return histories, nil
}

// entries returns the experiments that a query asks for, oldest first.
func (s *Service) entries(query *pb.HistoryRequest) (entries []history.Entry, err error) {
	filters := &pb.ListRequest{Name: query.Name, Labels: query.Labels}
	names := map[string]bool{}
	if err := s.store.View(func(tx *store.Tx) error {
		for e := range tx.Listed() {
			if e.Study != "" {
				continue
			}
			names[e.Name] = true
			if experiment.Matches(e, filters) {
				entries = append(entries, history.Entry{Experiment: e, Summary: tx.Summary(e.Id)})
			}
		}
		// A series with holes could hide a step, or make one up.
		return tx.MayHaveLost("", true)
	}); err != nil {
		return nil, err
	}
	slices.Reverse(entries)
	history.OmitStaleReruns(entries)
	switch name := text.Clip(query.Name, 200); {
	case len(entries) > 0:
		return entries, nil
	case names[query.Name]:
		return nil, status.Errorf(codes.NotFound, "no experiment named %q has those labels", name)
	default:
		suggestion := text.Suggest(name, slices.Sorted(maps.Keys(names)))
		return nil, status.Errorf(codes.NotFound, "no experiment is named %q%s", name, suggestion)
	}
}

// testedChanges returns what the finished confirmations of a name have found, oldest first.
func (s *Service) testedChanges(all []*pb.Study, name string) (tested []document.Change, err error) {
	for _, found := range slices.Backward(all) {
		if found.Kind != history.Kind || found.Name != name || found.State != experiment.Finished {
			continue
		}
		encoded, err := s.result(found.Id)
		if err != nil {
			return nil, err
		}
		var result struct{ Changes []document.Change }
		if err := json.Unmarshal(encoded, &result); err != nil {
			return nil, fmt.Errorf("reading study %s: %w", found.Id, err)
		}
		tested = append(tested, result.Changes...)
	}
	return tested, nil
}
