package plans

import (
	"fmt"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestTokensAreNotComparedOnAPIsThatStreamOnlyText(t *testing.T) {
	for keys, fault := range map[string]string{
		"endpoint: messages, divergence: true": "divergence needs logprobs, which are not read from endpoint: messages",
		"endpoint: responses, token_ids: true": "endpoint: responses gives no token ids",
	} {
		_, err := Expand(&pb.Plan{Text: []byte(lanePlan(keys))}, Options{})
		Says(t, fmt.Sprint(err), fault)
	}
}
