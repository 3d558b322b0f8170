package auth

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestPagesNeedAViewer(t *testing.T) {
	tokens := load(t, openStore(t), connect.SystemPin)
	for spelled, want := range map[string]codes.Code{
		"": codes.Unauthenticated,
		create(t, tokens, "viewer", view).String() + " \r\n": codes.OK,
		create(t, tokens, "admin", admin).String():           codes.OK,
		create(t, tokens, "agent", agent).String():           codes.PermissionDenied,
	} {
		_, err := tokens.Viewer(spelled)
		Equal(t, "the answer", status.Code(err), want)
	}
}

func TestASessionLastsUntilItsTimeOrItsTokenEnds(t *testing.T) {
	data := openStore(t)
	tokens := load(t, data, connect.SystemPin)
	token := create(t, tokens, "viewer", view)
	create(t, tokens, "other", view)
	viewer, err := tokens.Viewer(token.String())
	Must(t, err)
	now := time.Unix(1e9, 0)
	session, err := tokens.NewSession(viewer, now)
	Must(t, err)
	Omits(t, session, token.Secret)

	opens := func(tokens *Tokens, session string, at time.Time) bool {
		_, err := tokens.SessionViewer(session, at)
		return err == nil
	}
	Equal(t, "on its last day", opens(tokens, session, now.Add(SessionLife)), true)
	Equal(t, "after a restart", opens(load(t, data, connect.SystemPin), session, now), true)
	Equal(t, "after its time", opens(tokens, session, now.Add(SessionLife+time.Second)), false)
	Equal(t, "cut short", opens(tokens, session[:len(session)-1], now), false)
	Equal(t, "under another name", opens(tokens, strings.Replace(session, "viewer", "other", 1), now), false)
	Must(t, tokens.Revoke("viewer"))
	Equal(t, "with its token revoked", opens(tokens, session, now), false)
	create(t, tokens, "viewer", view)
	Equal(t, "with its name in use again", opens(tokens, session, now), false)
}
