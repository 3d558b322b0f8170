package workload

import (
	"fmt"
	"slices"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestCheckLane(t *testing.T) {
	const (
		chat        = pb.Endpoint_ENDPOINT_CHAT
		completions = pb.Endpoint_ENDPOINT_COMPLETIONS
		embeddings  = pb.Endpoint_ENDPOINT_EMBEDDINGS
		tooLarge    = "past the limit of 64 GiB"
	)
	for _, c := range []struct {
		use, settings string
		endpoint      pb.Endpoint
		requests      uint32
		want          string
	}{
		{"synthetic", `{"prompt_tokens": 128000}`, chat, 100_000, "<nil>"},
		{"synthetic", `{"prompt_tokens": 128000}`, chat, 150_000, tooLarge},
		{"synthetic", `{"prompt_tokens": 128000, "as_token_ids": true}`, chat, 150_000, tooLarge},
		{"needle", `{"prompt_tokens": {"min": 100000, "max": 156000}}`, chat, 150_000, tooLarge},
		{"synthetic", `{"images": {"count": 4}}`, chat, 1_000_000, tooLarge},
		{"synthetic", `{"images": {}}`, completions, 1, "only endpoint: chat"},
		{"synthetic", `{}`, embeddings, 1, "<nil>"},
		{"needle", `{}`, embeddings, 1, "embeddings gives none"},
	} {
		shape := Inspect(t.Context(), &pb.Workload{Use: c.use, SettingsJson: c.settings}, "")
		lane := &pb.Lane{Endpoint: c.endpoint, Phases: []*pb.Phase{{Requests: c.requests}}}
		Says(t, fmt.Sprint(c.settings, CheckLane(lane, shape)), c.want)
	}
}

func TestNotesBecomeABoundedListOfFindings(t *testing.T) {
	notes := slices.Repeat([]*plugins.Note{{Kind: plugins.NoteSkipped}, {Kind: plugins.NoteLeftOut}, {}}, 10)
	notices := Notices(&plugins.Shape{Notes: notes})
	codes := fmt.Sprintln(notices[0].Code, notices[1].Code, notices[2].Code)
	Equal(t, "codes", codes, "records_skipped field_left_out workload_note\n")
	Equal(t, "the last", notices[len(notices)-1].Message, "the workload has 10 more notes")
}
