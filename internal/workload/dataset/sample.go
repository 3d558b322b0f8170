package dataset

import (
	"context"
	"sort"

	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/internal/workload/records"
	"github.com/orchestrator/orchestrator/plugins"
)

// draw parses only the records that it gives.
func (s settings) draw(ctx context.Context, file records.File, v *survey, draw *plugins.Draw) error {
	ordinals := s.choose(int(v.shape.Cases), draw)
	for i, place := range ordinals {
		ordinals[i] = ordinalOf(place, v.skipped)
	}
	var parser records.Parser
	return file.Pick(ctx, ordinals, func(ordinal int, record records.Record) error {
		c, err := s.parseCase(&parser, record, ordinal)
		if err != nil {
			return file.Errorf(record.Line, "%w", err)
		}
		return draw.Emit(c)
	})
}

// choose lists places among the playable records, from 0, in the order in which they are sent.
func (s settings) choose(playable int, draw *plugins.Draw) []int {
	places := make([]int, min(playable, draw.Count))
	for place := range places {
		places[place] = place
	}
	if !s.Sample {
		return places
	}
	random := draw.Rand()
	for place := len(places); place < playable; place++ {
		if slot := random.IntN(place + 1); slot < len(places) {
			places[slot] = place
		}
	}
	cases.Shuffle(cases.Orders(draw.Seed), places)
	return places
}

// ordinalOf finds a playable record among all of them. skipped[i] has skipped[i]-1-i playable ones before it.
func ordinalOf(place int, skipped []int) int {
	skippedBefore := sort.Search(len(skipped), func(i int) bool { return skipped[i]-1-i > place })
	return place + 1 + skippedBefore
}

func (s settings) parseCase(parser *records.Parser, record records.Record, ordinal int) (*plugins.Case, error) {
	fields, err := parser.Parse(record)
	if err != nil {
		return nil, err
	}
	r, err := s.read(fields, ordinal)
	if err != nil {
		return nil, err
	}
	return r.c, nil
}
