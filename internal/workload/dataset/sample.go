package dataset

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/orchestrator/orchestrator/internal/workload/casefile"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/internal/workload/records"
	"github.com/orchestrator/orchestrator/plugins"
)

var errEnough = errors.New("enough records")

// draw keeps a sample on disk while it reads the file, whose order is not the sample's.
func (s settings) draw(ctx context.Context, file records.File, v *survey, draw *plugins.Draw) error {
	playable := int(v.shape.Cases)
	if !s.Sample {
		first := func(place int) bool { return place < draw.Count }
		emit := func(_ int, c *plugins.Case) error { return draw.Emit(c) }
		return s.eachWanted(ctx, file, v.skipped, first, min(playable, draw.Count), emit)
	}
	positions := samplePositions(playable, draw)
	sample := make([]casefile.Case, len(positions))
	var kept casefile.File
	defer kept.Close()
	isChosen := func(place int) bool {
		_, chosen := positions[place]
		return chosen
	}
	err := s.eachWanted(ctx, file, v.skipped, isChosen, len(sample), func(place int, c *plugins.Case) (err error) {
		sample[positions[place]], err = kept.Add(c)
		return err
	})
	if err != nil {
		return err
	}
	return casefile.Each(sample, draw.Emit)
}

// samplePositions maps places among the playable records to positions in a seeded sample, all from 0.
func samplePositions(playable int, draw *plugins.Draw) map[int]int {
	var reservoir []int
	random := draw.Rand()
	for place := range playable {
		if place < draw.Count {
			reservoir = append(reservoir, place)
		} else if slot := random.IntN(place + 1); slot < draw.Count {
			reservoir[slot] = place
		}
	}
	cases.Shuffle(cases.Orders(draw.Seed), reservoir)
	positions := make(map[int]int, len(reservoir))
	for position, place := range reservoir {
		positions[place] = position
	}
	return positions
}

// eachWanted parses only the playable records whose places are wanted, and ends after count of them.
func (s settings) eachWanted(
	ctx context.Context, file records.File, skipped []int, wanted func(place int) bool, count int,
	visit func(place int, c *plugins.Case) error,
) error {
	var parser records.Parser
	ordinal := 0
	err := file.Each(ctx, func(record records.Record) error {
		ordinal++
		skippedBefore, skip := slices.BinarySearch(skipped, ordinal)
		place := ordinal - 1 - skippedBefore
		if skip || !wanted(place) {
			return nil
		}
		c, err := s.parseCase(&parser, record, ordinal)
		if err != nil {
			return file.Errorf(record.Line, "%w", err)
		}
		if err := visit(place, c); err != nil {
			return err
		}
		count--
		if count == 0 {
			return errEnough
		}
		return nil
	})
	switch {
	case errors.Is(err, errEnough):
		return nil
	case err == nil && count > 0:
		return fmt.Errorf("%s has fewer records than when it was checked", file.Name)
	}
	return err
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
