package engine

import (
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestLengthsAreThoseReallySent(t *testing.T) {
	for _, c := range []struct {
		armRequest     string
		ignoreEOS      bool
		fixed, allowed uint32
	}{
		{`{}`, true, 128, 128},
		{`{}`, false, 0, 128},
		{`{"max_tokens": 7}`, true, 7, 7},
		{`{"max_tokens": null}`, true, 0, 0},
		{`{"max_tokens": -1}`, true, 0, 0},
		{`{"max_tokens": null, "max_completion_tokens": 64}`, true, 64, 64},
		{`{"max_completion_tokens": 64}`, true, 64, 128},
		{`{"max_completion_tokens": 256}`, false, 0, 256},
		{`{"ignore_eos": false}`, true, 0, 128},
		{`{"n": 3}`, false, 0, 384},
	} {
		server, err := New(&pb.Arm{Url: "http://127.0.0.1:1", RequestJson: c.armRequest}, nil, nil)
		Must(t, err)
		request := &plugins.Request{Prompt: "Hello.", MaxTokens: 128, IgnoreEos: c.ignoreEOS}
		encoded := server.Encode(&pb.Lane{Endpoint: pb.Endpoint_ENDPOINT_CHAT}, request, "")
		Equal(t, "fixed length with "+c.armRequest, encoded.FixedOutput, c.fixed)
		Equal(t, "limit with "+c.armRequest, encoded.MaxTokens, c.allowed)
	}
}
