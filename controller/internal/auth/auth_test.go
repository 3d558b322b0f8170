package auth

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/metadata"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	view   = pb.Role_ROLE_VIEW
	submit = pb.Role_ROLE_SUBMIT
	admin  = pb.Role_ROLE_ADMIN
	agent  = pb.Role_ROLE_AGENT
)

func openStore(t *testing.T) *store.Store {
	t.Helper()
	data, err := store.Open(t.TempDir())
	Must(t, err)
	t.Cleanup(func() { data.Close() })
	return data
}

func load(t *testing.T, data *store.Store, pin string) *Tokens {
	t.Helper()
	tokens, err := LoadTokens(data, func() (string, error) { return pin, nil })
	Must(t, err)
	return tokens
}

func create(t *testing.T, tokens *Tokens, name string, role pb.Role) connect.Token {
	t.Helper()
	token, err := tokens.Create(name, role)
	Must(t, err)
	return token
}

func callWith(token connect.Token) context.Context {
	header := metadata.Pairs(connect.TokenHeader, "Bearer "+token.String())
	return metadata.NewIncomingContext(context.Background(), header)
}

func TestRoles(t *testing.T) {
	for has, may := range map[pb.Role][]pb.Role{
		view:   {view},
		submit: {view, submit},
		admin:  {view, submit, admin},
		agent:  {agent},
	} {
		for _, needed := range []pb.Role{view, submit, admin, agent} {
			allowed := checkRole(has, needed) == nil
			Equal(t, fmt.Sprint(has, " may act as ", needed), allowed, slices.Contains(may, needed))
		}
	}
}

func TestAMethodThatIsNotListedNeedsAdmin(t *testing.T) {
	tokens := load(t, openStore(t), connect.SystemPin)
	_, _, err := tokens.Admit(callWith(create(t, tokens, "ci", submit)), "/orchestrator.v1.FleetService/New")
	Says(t, fmt.Sprint(err), "the admin role, and this one has submit")
}

func TestTokensThatCannotBeMade(t *testing.T) {
	tokens := load(t, openStore(t), connect.SystemPin)
	create(t, tokens, "taken", view)
	for _, c := range []struct {
		name  string
		role  pb.Role
		cause string
	}{
		{"", view, "up to 64"},
		{"two words", view, "up to 64"},
		{strings.Repeat("x", 65), view, "up to 64"},
		{"local", view, `is not "local"`},
		{"ci", pb.Role_ROLE_UNSPECIFIED, "role is"},
		{"ci", agent + 1, "role is"},
		{"taken", admin, "revoke it first"},
	} {
		_, err := tokens.Create(c.name, c.role)
		Says(t, fmt.Sprint(err), c.cause)
	}
}

func TestRevokingEndsOpenCallsAndLasts(t *testing.T) {
	data := openStore(t)
	tokens := load(t, data, connect.SystemPin)
	call := callWith(create(t, tokens, "ci", view))
	admitted, done, err := tokens.Admit(call, pb.ExperimentService_Watch_FullMethodName)
	Must(t, err)
	defer done()
	Equal(t, "caller", Caller(admitted).Name, "ci")

	Must(t, tokens.Revoke("ci"))
	<-admitted.Done()
	Equal(t, "why the call ended", context.Cause(admitted), errRevoked)
	create(t, tokens, "ci", view)
	_, _, err = load(t, data, connect.SystemPin).Admit(call, pb.ExperimentService_Watch_FullMethodName)
	Equal(t, "after a restart, with its name in use again", err, errRevoked)
}

func TestAFirstTokenKeepsItsSecretUnderANewCertificate(t *testing.T) {
	data := openStore(t)
	dir := t.TempDir()
	written := func(pin string) connect.Token {
		Must(t, load(t, data, pin).WriteFirst(dir, "admin", admin))
		token, err := connect.ReadToken(filepath.Join(dir, "admin.token"))
		Must(t, err)
		return token
	}
	first := written(strings.Repeat("a", 64))
	Equal(t, "the token", written(connect.SystemPin), connect.Token{Pin: connect.SystemPin, Secret: first.Secret})
}

func TestATokenTrustsOnlyItsOwnAuthority(t *testing.T) {
	identityIn := func(dir string) Identity {
		identity, err := OwnIdentity(dir)
		Must(t, err)
		return identity
	}
	dir := t.TempDir()
	settings := connect.Token{Pin: identityIn(dir).Pin}.TLS("any.address")
	verify := func(identity Identity) error {
		chain, err := x509.ParseCertificates(slices.Concat(identity.Certificate.Certificate...))
		Must(t, err)
		return settings.VerifyConnection(tls.ConnectionState{PeerCertificates: chain})
	}
	Must(t, verify(identityIn(dir)))
	Says(t, fmt.Sprint(verify(identityIn(t.TempDir()))), connect.WrongController)
}

func TestTheCertificateHasTheNamesThatWereAskedFor(t *testing.T) {
	identity, err := OwnIdentity(t.TempDir(), "bench.example.com", "192.0.2.7")
	Must(t, err)
	leaf, err := x509.ParseCertificate(identity.Certificate.Certificate[0])
	Must(t, err)
	for name, good := range map[string]bool{
		"bench.example.com": true, "192.0.2.7": true, "localhost": true, "other.example.com": false,
	} {
		Equal(t, name, leaf.VerifyHostname(name) == nil, good)
	}
}
