package dataset

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/orchestrator/orchestrator/internal/workload/records"
	"github.com/orchestrator/orchestrator/plugins"
)

// survey reads every record, and completes the shape with what they come to.
func (s settings) survey(ctx context.Context, file records.File, shape *plugins.Shape) *plugins.Shape {
	ids := idHashes{seed: maphash.MakeSeed()}
	columnsUnseen := s.Columns.optional()
	shape.Problems = file.Check(ctx, func(fields records.Fields) error {
		shape.Cases++
		columnsUnseen = slices.DeleteFunc(columnsUnseen, func(name string) bool { return fields.Get(name) != nil })
		c, err := s.readCase(fields, int(shape.Cases))
		if err != nil {
			return err
		}
		ids.add(c.Id)
		if !s.IgnoreEOS && c.Request.MaxTokens != 1 {
			shape.FixedOutput = false
		}
		return nil
	})
	if len(shape.Problems) > 0 {
		return shape
	}
	if len(columnsUnseen) > 0 {
		return plugins.Invalid("columns", "no record of %s has %q", s.Path, columnsUnseen[0])
	}
	shape.Problems = s.duplicateIDs(ctx, file, &ids)
	return shape
}

// idHashes finds the ids that may be duplicates, in eight bytes a record.
type idHashes struct {
	seed   maphash.Seed
	hashes []uint64
}

func (h *idHashes) of(id string) uint64 { return maphash.String(h.seed, id) }
func (h *idHashes) add(id string)       { h.hashes = append(h.hashes, h.of(id)) }

// repeated returns enough of the hashes that occur twice to fill a list of problems.
func (h *idHashes) repeated() map[uint64]bool {
	slices.Sort(h.hashes)
	found := map[uint64]bool{}
	for i := 1; i < len(h.hashes) && len(found) <= records.MaxProblems; i++ {
		if h.hashes[i] == h.hashes[i-1] {
			found[h.hashes[i]] = true
		}
	}
	return found
}

// duplicateIDs reads the file again if any hashes are equal, to compare the ids themselves and name their lines.
func (s settings) duplicateIDs(ctx context.Context, file records.File, ids *idHashes) []*plugins.Problem {
	suspects := ids.repeated()
	if len(suspects) == 0 {
		return nil
	}
	seen := map[string]bool{}
	ordinal := 0
	return file.Check(ctx, func(fields records.Fields) error {
		ordinal++
		c, err := s.readCase(fields, ordinal)
		if err != nil {
			return err
		}
		if seen[c.Id] {
			return fmt.Errorf("duplicate id %q", c.Id)
		}
		if suspects[ids.of(c.Id)] {
			seen[c.Id] = true
		}
		return nil
	})
}
