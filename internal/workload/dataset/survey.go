package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/workload/records"
	"github.com/orchestrator/orchestrator/plugins"
)

// survey is what all the records of a file come to.
type survey struct {
	shape *plugins.Shape
	// skipped holds the ordinals of the records that cannot be replayed, in order.
	skipped []int

	records       int
	bytes         uint64
	ids           idHashes
	columnsUnseen []string
	whySkipped    records.Tally
	leftOut       records.Tally
	questions     questionBytes
}

func (s settings) survey(ctx context.Context, file records.File) *survey {
	v := &survey{
		shape:         &plugins.Shape{FixedOutput: true, OneToken: true},
		ids:           idHashes{seed: maphash.MakeSeed()},
		columnsUnseen: s.Columns.optional(),
	}
	problems := file.Check(ctx, func(line int, fields records.Fields) error { return v.add(s, line, fields) })
	switch {
	case len(problems) > 0:
		v.shape.Problems = problems
	case len(v.columnsUnseen) > 0:
		v.shape = plugins.Invalid("columns", "no record of %s has %q", file.Name, v.columnsUnseen[0])
	case v.shape.Cases == 0:
		v.shape = plugins.Invalid("path", "no record of %s can be replayed: %s", file.Name, &v.whySkipped)
	default:
		v.shape.Problems = s.duplicateIDs(ctx, file, &v.ids)
		v.shape.CaseBytes = v.bytes / uint64(v.shape.Cases)
		v.shape.Notes = slices.Concat(v.skippedNotes(file), file.LeftOutNotes(&v.leftOut),
			v.questions.notes(file.Name, cmp.Or(s.Columns.Turns, "turns")))
	}
	return v
}

func (v *survey) add(s settings, line int, fields records.Fields) error {
	v.records++
	v.columnsUnseen = slices.DeleteFunc(v.columnsUnseen, func(name string) bool { return fields.Get(name) != nil })
	r, err := s.read(fields, v.records)
	if why, ok := errors.AsType[unplayable](err); ok {
		v.skipped = append(v.skipped, v.records)
		v.whySkipped.Add(string(why), line)
		return nil
	}
	if err != nil {
		return err
	}
	v.ids.add(r.c.Id)
	v.bytes += uint64(proto.Size(r.c))
	for _, name := range r.leftOut {
		v.leftOut.Add(name, line)
	}
	v.questions.add(r.questions)
	shape := v.shape
	shape.Cases++
	shape.FixedOutput = shape.FixedOutput && r.hasFixedOutput()
	shape.OneToken = shape.OneToken && r.c.Request.MaxTokens == 1
	shape.NeedsChat = shape.NeedsChat || r.needsChat
	shape.NeedsAnswers = shape.NeedsAnswers || r.c.Conversation
	shape.MultiTurn = shape.MultiTurn || r.c.Conversation
	return nil
}

func (v *survey) skippedNotes(file records.File) []*plugins.Note {
	if len(v.skipped) == 0 {
		return nil
	}
	message := fmt.Sprintf("skipped %s of the %d in %s, which cannot be replayed: %s",
		text.Count(len(v.skipped), "record"), v.records, file.Name, &v.whySkipped)
	return []*plugins.Note{{Kind: plugins.NoteSkipped, Message: message}}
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
	return file.Check(ctx, func(_ int, fields records.Fields) error {
		ordinal++
		r, err := s.read(fields, ordinal)
		if _, skipped := errors.AsType[unplayable](err); skipped {
			return nil
		}
		if err != nil {
			return err
		}
		if seen[r.c.Id] {
			return fmt.Errorf("duplicate id %q; renumber: true names the cases by their place instead", r.c.Id)
		}
		if suspects[ids.of(r.c.Id)] {
			seen[r.c.Id] = true
		}
		return nil
	})
}
