package dataset

import (
	"context"
	"errors"
	"slices"

	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/internal/workload/records"
	"github.com/orchestrator/orchestrator/plugins"
)

var errEnough = errors.New("enough records")

// chosen is a record that will be sent, with its place among the file's records.
type chosen struct {
	records.Record
	ordinal int
}

func (s settings) draw(ctx context.Context, file records.File, skipped []int, draw *plugins.Draw) error {
	sample, err := s.choose(ctx, file, skipped, draw)
	if err != nil {
		return err
	}
	var parser records.Parser
	for _, record := range sample {
		fields, err := parser.Parse(record.Record)
		if err != nil {
			return file.Errorf(record.Line, "%w", err)
		}
		r, err := s.read(fields, record.ordinal)
		if err != nil {
			return file.Errorf(record.Line, "%w", err)
		}
		if err := draw.Emit(r.c); err != nil {
			return err
		}
	}
	return nil
}

// choose samples with a reservoir, so it holds only the records that will be sent.
func (s settings) choose(ctx context.Context, file records.File, skipped []int, draw *plugins.Draw) ([]chosen, error) {
	var reservoir []chosen
	random := draw.Rand()
	ordinal := 0
	playable := 0
	err := file.Each(ctx, func(record records.Record) error {
		ordinal++
		if _, skip := slices.BinarySearch(skipped, ordinal); skip {
			return nil
		}
		playable++
		if len(reservoir) < draw.Count {
			reservoir = append(reservoir, chosen{record.Clone(), ordinal})
			return nil
		}
		if !s.Sample {
			return errEnough
		}
		if slot := random.IntN(playable); slot < draw.Count {
			reservoir[slot] = chosen{record.Clone(), ordinal}
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return nil, err
	}
	if s.Sample {
		cases.Shuffle(cases.Orders(draw.Seed), reservoir)
	}
	return reservoir, nil
}
