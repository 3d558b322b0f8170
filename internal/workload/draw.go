package workload

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/plugins"
)

var errEnough = errors.New("enough cases")

// Draw gives up to count cases to take, one at a time, and returns the SHA-256 of their ids, openings and arrivals.
// Its error has not been blamed, since it may be the tokenizer's or that of take.
func (s *Source) Draw(
	ctx context.Context, seed uint64, count int, tokenizer plugins.Tokenizer, take func(*plugins.Case) error,
) (string, error) {
	return s.drawFirst(ctx, seed, count, count, tokenizer, take)
}

// drawFirst gives the start of a draw of count cases, which may differ from a smaller draw.
func (s *Source) drawFirst(
	ctx context.Context, seed uint64, count, wanted int, tokenizer plugins.Tokenizer, take func(*plugins.Case) error,
) (string, error) {
	drawn := &collector{wanted: wanted, take: take, ids: map[string]bool{}, digest: sha256.New()}
	emit := func(c *plugins.Case) error {
		if err := drawn.add(c); err != nil {
			return err
		}
		return ctx.Err()
	}
	err := s.workload.Cases(ctx, s.settings, &plugins.Draw{Seed: seed, Count: count, Tokenizer: tokenizer, Emit: emit})
	if err != nil && !errors.Is(err, errEnough) {
		return "", err
	}
	given := len(drawn.ids)
	announced := int(s.Shape.GetCases())
	switch {
	case given == 0:
		return "", errors.New("it gave no cases")
	case given < min(wanted, announced):
		return "", fmt.Errorf("it gave %s after announcing %d", text.Count(given, "case"), announced)
	}
	return hex.EncodeToString(drawn.digest.Sum(nil)), nil
}

// collector checks and hashes the cases of a draw.
type collector struct {
	wanted int
	take   func(*plugins.Case) error
	ids    map[string]bool
	digest hash.Hash
	bytes  int
	// encoded is reused from case to case.
	encoded []byte
}

// add returns errEnough from the last case that is wanted onwards.
func (d *collector) add(c *plugins.Case) error {
	if len(d.ids) == d.wanted {
		return errEnough
	}
	if err := d.check(c); err != nil {
		return fmt.Errorf("case %d (%q): %w", len(d.ids)+1, text.Clip(c.GetId(), 60), err)
	}
	if err := d.hash(c); err != nil {
		return err
	}
	d.bytes += proto.Size(c)
	if d.bytes > cases.MaxPhaseBytes {
		return fmt.Errorf("the cases of one phase are past the limit of %d GiB; ask for fewer requests",
			cases.MaxPhaseBytes>>30)
	}
	d.ids[c.Id] = true
	if err := d.take(c); err != nil {
		return err
	}
	if len(d.ids) == d.wanted {
		return errEnough
	}
	return nil
}

func (d *collector) hash(c *plugins.Case) (err error) {
	opening := &plugins.Case{Id: c.Id, Request: c.Request, ArrivalUs: c.ArrivalUs}
	d.encoded = protowire.AppendVarint(d.encoded[:0], uint64(proto.Size(opening)))
	// Headers are a map, whose order would otherwise be random.
	d.encoded, err = proto.MarshalOptions{Deterministic: true}.MarshalAppend(d.encoded, opening)
	d.digest.Write(d.encoded)
	return err
}

func (d *collector) check(c *plugins.Case) error {
	if d.ids[c.GetId()] {
		return errors.New("an earlier case has the same id")
	}
	return cases.Check(c)
}
