package sim

import (
	"strconv"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestAFullPrefixCacheKeepsTheSessionsThatGoOn(t *testing.T) {
	prompt := make([]string, 100_000)
	for i := range prompt {
		prompt[i] = strconv.Itoa(i)
	}
	var cache prefixCache
	// turnOver is what a full cache does.
	turnOver := func() { cache.older, cache.recent = cache.recent, map[uint64]struct{}{} }
	Equal(t, "an opening", cache.admit("", prompt[:50_008]), 0)
	Equal(t, "another salt", cache.admit("idle", prompt), 0)
	turnOver()
	Equal(t, "the next turn", cache.admit("", prompt), 50_000)
	turnOver()
	Equal(t, "the turn after", cache.admit("", prompt), 100_000)
	Equal(t, "a session that had stopped", cache.admit("idle", prompt), 0)
}
