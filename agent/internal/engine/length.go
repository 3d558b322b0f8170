package engine

import (
	"cmp"
	"encoding/json"
	"math"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
)

// askedTokens is the length that a body asks for. The newer field wins where a server knows both.
func askedTokens(body jsonobject.Object) (tokens uint32) {
	for _, field := range lengthFields {
		tokens = cmp.Or(positive(body[field]), tokens)
	}
	return tokens
}

// allowedTokens is the most output that an honest server can count for a body, whichever of the fields it reads
// and over all n choices. It is zero where there is no limit.
func allowedTokens(body jsonobject.Object) uint32 {
	var limit uint32
	for _, field := range lengthFields {
		if body[field] == nil {
			continue
		}
		tokens := positive(body[field])
		if tokens == 0 {
			return 0
		}
		limit = max(limit, tokens)
	}
	choices := max(1, positive(body["n"]))
	return uint32(min(uint64(limit)*uint64(choices), math.MaxUint32))
}

// positive is zero for anything but a positive number.
func positive(value json.RawMessage) uint32 {
	var number float64
	if json.Unmarshal(value, &number) != nil || number < 1 || number > math.MaxUint32 {
		return 0
	}
	return uint32(number)
}
