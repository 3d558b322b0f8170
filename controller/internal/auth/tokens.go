// Package auth says who a caller is and what it may do, and gives the controller its certificate.
//
// tokens.go makes, checks and revokes tokens. roles.go has the role that each call needs, viewers.go the sessions of
// browsers, and certificate.go the controller's identity.
package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

var (
	tokenName  = regexp.MustCompile(`^[\w@.-]{1,64}$`)
	errRevoked = status.Error(codes.Unauthenticated, "the token has been revoked")
)

// Tokens is a controller's tokens. Only their hashes are stored.
type Tokens struct {
	store *store.Store
	pin   func() (string, error)

	// changing is held through a commit, and mu never is.
	changing sync.Mutex
	mu       sync.Mutex
	byHash   map[string]*grant
}

// grant is a token with a context that ends when it is revoked.
type grant struct {
	*pb.Token
	valid  context.Context
	revoke context.CancelFunc
}

func newGrant(token *pb.Token) *grant {
	g := &grant{Token: token}
	g.valid, g.revoke = context.WithCancel(context.Background())
	if token.Revoked {
		g.revoke()
	}
	return g
}

// LoadTokens reads the tokens. pin gives the authority that new ones are to name.
func LoadTokens(data *store.Store, pin func() (string, error)) (*Tokens, error) {
	t := &Tokens{store: data, pin: pin, byHash: map[string]*grant{}}
	return t, data.View(func(tx *store.Tx) error {
		for hash, token := range tx.Tokens() {
			t.byHash[hash] = newGrant(token)
		}
		return nil
	})
}

func hashOf(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return string(sum[:])
}

// active returns the token of that name that has not been revoked, and its hash.
func (t *Tokens) active(name string) (*grant, string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for hash, g := range t.byHash {
		if g.Name == name && !g.Revoked {
			return g, hash
		}
	}
	return nil, ""
}

func (t *Tokens) put(hash string, token *pb.Token) error {
	if err := t.store.Update(func(tx *store.Tx) error {
		tx.PutToken(hash, token)
		return nil
	}); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byHash[hash] = newGrant(token)
	return nil
}

// Create makes a token.
func (t *Tokens) Create(name string, role pb.Role) (connect.Token, error) {
	pin, err := t.pin()
	if err != nil {
		return connect.Token{}, err
	}
	token := connect.Token{Pin: pin, Secret: rand.Text()}
	return token, t.add(name, role, token)
}

func (t *Tokens) add(name string, role pb.Role, token connect.Token) error {
	t.changing.Lock()
	defer t.changing.Unlock()
	switch existing, _ := t.active(name); {
	case !tokenName.MatchString(name) || name == Local.Name:
		return status.Errorf(codes.InvalidArgument,
			"a token's name has up to 64 letters, digits and _ @ . -, and is not %q", Local.Name)
	case role < pb.Role_ROLE_VIEW || role > pb.Role_ROLE_AGENT:
		return status.Error(codes.InvalidArgument, "a token's role is admin, submit, view or agent")
	case existing != nil:
		return status.Errorf(codes.AlreadyExists, "there is a token named %s; revoke it first", name)
	}
	return t.put(hashOf(token.Secret), &pb.Token{Name: name, Role: role, CreatedUnixUs: time.Now().UnixMicro()})
}

// Revoke ends a token and the calls that are open with it.
func (t *Tokens) Revoke(name string) error {
	t.changing.Lock()
	defer t.changing.Unlock()
	g, hash := t.active(name)
	if g == nil {
		return status.Errorf(codes.NotFound, "no token in use is named %.100q", name)
	}
	revoked := proto.CloneOf(g.Token)
	revoked.Revoked = true
	if err := t.put(hash, revoked); err != nil {
		return err
	}
	g.revoke()
	return nil
}

// List returns the tokens, oldest first.
func (t *Tokens) List() (all []*pb.Token) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, g := range t.byHash {
		all = append(all, g.Token)
	}
	slices.SortFunc(all, func(a, b *pb.Token) int { return cmp.Compare(a.CreatedUnixUs, b.CreatedUnixUs) })
	return all
}

// WriteFirst writes NAME.token in dir unless a token of that name is in use. It keeps an existing file true to the
// controller's certificate.
func (t *Tokens) WriteFirst(dir, name string, role pb.Role) error {
	path := filepath.Join(dir, name+".token")
	pin, err := t.pin()
	if err != nil {
		return err
	}
	if existing, _ := t.active(name); existing == nil {
		// The file comes first: a crash in between must not leave a token that nobody has.
		token := connect.Token{Pin: pin, Secret: rand.Text()}
		if err := writeToken(path, token); err != nil {
			return err
		}
		return t.add(name, role, token)
	}
	token, err := connect.ReadToken(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil || token.Pin == pin {
		return err
	}
	return writeToken(path, connect.Token{Pin: pin, Secret: token.Secret})
}

func writeToken(path string, token connect.Token) error {
	return renameio.WriteFile(path, []byte(token.String()+"\n"), 0o600)
}

func (t *Tokens) find(spelled string) (*grant, error) {
	token, err := connect.ParseToken(spelled)
	if err != nil {
		return nil, status.Error(codes.Unauthenticated, "this call needs a token")
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch g := t.byHash[hashOf(token.Secret)]; {
	case g == nil:
		return nil, status.Error(codes.Unauthenticated, "the controller does not know this token")
	case g.Revoked:
		return nil, errRevoked
	default:
		return g, nil
	}
}
