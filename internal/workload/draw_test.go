package workload

import (
	"context"

	"github.com/orchestrator/orchestrator/plugins"
)

// wholeDraw is a draw in memory.
type wholeDraw struct {
	Cases  []*plugins.Case
	SHA256 string
}

func drawWhole(
	ctx context.Context, s *Source, seed uint64, count int, tokenizer plugins.Tokenizer,
) (drawn wholeDraw, err error) {
	drawn.SHA256, err = s.Draw(ctx, seed, count, tokenizer, func(c *plugins.Case) error {
		drawn.Cases = append(drawn.Cases, c)
		return nil
	})
	return drawn, err
}
