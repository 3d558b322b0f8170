package workload

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/plugins"
)

// Set is the cases of one draw.
type Set struct {
	Cases []*plugins.Case
	// SHA256 covers the cases' ids, openings and arrivals.
	SHA256 string
}

var errEnough = errors.New("enough cases")

// Draw returns up to count cases. Its error has not been blamed, since it may be the tokenizer's.
func (s *Source) Draw(ctx context.Context, seed uint64, count int, tokenizer plugins.Tokenizer) (*Set, error) {
	return s.drawFirst(ctx, seed, count, count, tokenizer)
}

// drawFirst returns the start of a draw of count cases, which may differ from a smaller draw.
func (s *Source) drawFirst(
	ctx context.Context, seed uint64, count, wanted int, tokenizer plugins.Tokenizer,
) (*Set, error) {
	drawn := &collector{wanted: wanted, ids: map[string]bool{}, digest: sha256.New()}
	emit := func(c *plugins.Case) error {
		if err := drawn.add(c); err != nil {
			return err
		}
		return ctx.Err()
	}
	err := s.workload.Cases(ctx, s.settings, &plugins.Draw{Seed: seed, Count: count, Tokenizer: tokenizer, Emit: emit})
	if err != nil && !errors.Is(err, errEnough) {
		return nil, err
	}
	given := len(drawn.cases)
	announced := int(s.Shape.GetCases())
	switch {
	case given == 0:
		return nil, errors.New("it gave no cases")
	case given < min(wanted, announced):
		return nil, fmt.Errorf("it gave %s after announcing %d", text.Count(given, "case"), announced)
	}
	return &Set{Cases: drawn.cases, SHA256: hex.EncodeToString(drawn.digest.Sum(nil))}, nil
}

// collector checks, hashes and keeps the cases of a draw.
type collector struct {
	wanted int
	cases  []*plugins.Case
	ids    map[string]bool
	digest hash.Hash
	bytes  int
}

// add returns errEnough from the last case that is wanted onwards.
func (d *collector) add(c *plugins.Case) error {
	if len(d.cases) == d.wanted {
		return errEnough
	}
	if err := d.check(c); err != nil {
		return fmt.Errorf("case %d (%q): %w", len(d.cases)+1, text.Clip(c.GetId(), 60), err)
	}
	opening := &plugins.Case{Id: c.Id, Request: c.Request, ArrivalUs: c.ArrivalUs}
	// Headers are a map, whose order would otherwise be random.
	inOrder := protodelim.MarshalOptions{MarshalOptions: proto.MarshalOptions{Deterministic: true}}
	if _, err := inOrder.MarshalTo(d.digest, opening); err != nil {
		return err
	}
	d.bytes += proto.Size(c)
	if d.bytes > cases.MaxPhaseBytes {
		return fmt.Errorf("the cases of one phase are past the limit of %d GiB; ask for fewer requests",
			cases.MaxPhaseBytes>>30)
	}
	d.ids[c.Id] = true
	d.cases = append(d.cases, c)
	if len(d.cases) == d.wanted {
		return errEnough
	}
	return nil
}

func (d *collector) check(c *plugins.Case) error {
	if d.ids[c.GetId()] {
		return errors.New("an earlier case has the same id")
	}
	return cases.Check(c)
}
