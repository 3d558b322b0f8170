package tally

import (
	"fmt"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// listed has a token for each letter, of which the server is sure.
func listed(letters string, counted int32, atLimit bool) listing {
	var tokens []*pb.OutputToken
	for _, letter := range letters {
		id := uint64(letter)
		tokens = append(tokens, &pb.OutputToken{Text: id, Alternatives: []uint64{id}, Probabilities: []float32{0.9}})
	}
	row := &Row{Completion: counted, listed: int32(len(tokens)), delivery: delivery{atLimit: atLimit}}
	return listingOf(row, tokens)
}

func TestTokensAreComparedOnlyAtOnePosition(t *testing.T) {
	const cut, ended = true, false
	for name, c := range map[string]struct {
		a, b       listing
		sameOutput bool
		want       string
	}{
		"they part":                     {listed("abcd", 4, cut), listed("abxy", 4, cut), false, "3 true 0"},
		"one lists no end token":        {listed("abc.", 4, ended), listed("abx", 4, ended), false, "3 true 0"},
		"a token swallowed":             {listed("atbc", 4, cut), listed("abx", 4, cut), false, "1 false 1"},
		"the same, at a natural end":    {listed("atbc", 4, ended), listed("abx", 4, ended), false, "1 false 1"},
		"each lacks another token":      {listed("atbc", 5, ended), listed("abc.", 5, ended), true, "1 false 0"},
		"many swallowed, and they part": {listed("attbc", 5, ended), listed("abx", 5, ended), false, "1 false 1"},
		"parsed differently":            {listed("abcd", 4, cut), listed("abcd", 4, cut), false, "4 false 0"},
		"one ends early":                {listed("abcd", 4, cut), listed("ab", 3, ended), false, "2 false 1"},
	} {
		w := walkCase(c.a, c.b, c.sameOutput)
		Equal(t, name+": compared, diverges, unseen", fmt.Sprint(w.Compared, w.Kl > 0.1, w.Unseen), c.want)
	}
}
