package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// SessionLife is how long a browser stays signed in.
const SessionLife = 30 * 24 * time.Hour

var errSessionEnded = status.Error(codes.Unauthenticated, "the session has ended")

// Viewer returns the token that is spelled, if it may see the pages.
func (t *Tokens) Viewer(spelled string) (*pb.Token, error) {
	if _, err := connect.ParseToken(spelled); err != nil {
		return nil, status.Error(codes.Unauthenticated, err.Error())
	}
	g, err := t.find(spelled)
	if err != nil {
		return nil, err
	}
	return g.Token, checkRole(g.Role, pb.Role_ROLE_VIEW)
}

// NewSession returns what a browser keeps in place of a viewer's token. It opens the pages and their forms, never the
// API. It is signed with the token's hash, so it outlasts a restart without being stored, and ends with the token.
func (t *Tokens) NewSession(viewer *pb.Token, now time.Time) (string, error) {
	g, hash := t.active(viewer.Name)
	if g == nil || g.Token != viewer {
		return "", errRevoked
	}
	return signSession(viewer.Name, now.Add(SessionLife).Unix(), hash), nil
}

// SessionViewer returns the token that a session was made from.
func (t *Tokens) SessionViewer(session string, now time.Time) (*pb.Token, error) {
	name, rest, _ := strings.Cut(session, ":")
	spelledEnd, _, _ := strings.Cut(rest, ":")
	end, err := strconv.ParseInt(spelledEnd, 10, 64)
	g, hash := t.active(name)
	isSigned := g != nil && hmac.Equal([]byte(session), []byte(signSession(name, end, hash)))
	if err != nil || !isSigned || now.Unix() > end {
		return nil, errSessionEnded
	}
	return g.Token, checkRole(g.Role, pb.Role_ROLE_VIEW)
}

func signSession(name string, endUnix int64, tokenHash string) string {
	claim := fmt.Sprintf("%s:%d", name, endUnix)
	signature := hmac.New(sha256.New, []byte(tokenHash))
	signature.Write([]byte(claim))
	return fmt.Sprintf("%s:%x", claim, signature.Sum(nil))
}
