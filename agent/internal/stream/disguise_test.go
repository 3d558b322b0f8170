package stream

import (
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestALaterFinishDoesNotUndoAFailure(t *testing.T) {
	for _, choice := range []string{
		`"finish_reason": "abort"`, `"finish_reason": "error"`, `"error": {"message": "the engine died"}`,
	} {
		row, _ := play(token(10), arrival{20, `data: {"choices": [{` + choice + "}]}\n\n"}, finish(20, "stop", 1))
		Equal(t, choice+": ok", row.Ok, false)
		Equal(t, choice+": cause", row.Cause, pb.Cause_CAUSE_SERVER_ERROR)
	}
}

func TestOnlyWhatShowsIsText(t *testing.T) {
	for content, printed := range map[string]int{
		" \t\n\u00a0\u3000": 0, "\u200b\u2060\ufeff": 0, "\u2800\u3164\u115f\u034f\ufe0f": 0,
		" a b": 2, "é": 2, "한": 3, "\u2801": 3,
	} {
		Equal(t, "the printed bytes of "+content, printedBytes([]byte(content)), printed)
	}
}
