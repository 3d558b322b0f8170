// Package connect dials a controller. A token says both who the caller is and which controller to trust.
//
// token.go has a token's format, dial.go the TLS and keepalive settings, and socket.go the embedded controller's
// socket.
package connect

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	// ServerName is the name in the certificate that a controller makes for itself, so that any address reaches it.
	ServerName = "controller.orchestrator.internal"
	// SystemPin stands for the machine's own list of authorities.
	SystemPin = "system"
	// WrongController is part of the error when a controller is not the token's.
	WrongController = "this is not the controller that issued the token"
)

// Token is a credential.
type Token struct {
	// Pin is the SHA-256 of the controller's authority, or SystemPin.
	Pin    string
	Secret string
}

var tokenForm = regexp.MustCompile(`^orc1\.([0-9a-f]{64}|system)\.(\w{20,100})$`)

func (t Token) String() string { return "orc1." + t.Pin + "." + t.Secret }

// ParseToken reads a token. Its error never quotes the input.
func ParseToken(spelled string) (Token, error) {
	parts := tokenForm.FindStringSubmatch(strings.TrimSpace(spelled))
	if parts == nil {
		return Token{}, errors.New("not a token: a token is one line of the form orc1.HASH.SECRET")
	}
	return Token{Pin: parts[1], Secret: parts[2]}, nil
}

// ReadToken reads a token file.
func ReadToken(path string) (Token, error) {
	file, err := os.Open(path)
	if err != nil {
		return Token{}, err
	}
	defer file.Close()
	content, err := io.ReadAll(text.Decode(io.LimitReader(file, 4096)))
	if err != nil {
		return Token{}, err
	}
	token, err := ParseToken(string(content))
	if err != nil {
		return token, fmt.Errorf("%s: %w", path, err)
	}
	return token, nil
}

// Pin returns the hash by which tokens name an authority.
func Pin(authority *x509.Certificate) string {
	sum := sha256.Sum256(authority.Raw)
	return hex.EncodeToString(sum[:])
}

// TLS returns the settings for reaching the token's controller at host.
func (t Token) TLS(host string) *tls.Config {
	if t.Pin == SystemPin {
		return &tls.Config{MinVersion: tls.VersionTLS13, ServerName: host}
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		// The authority arrives with the handshake, so verification has to wait for it.
		InsecureSkipVerify: true,
		VerifyConnection:   func(state tls.ConnectionState) error { return t.verify(state.PeerCertificates, host) },
	}
}

func (t Token) verify(chain []*x509.Certificate, host string) error {
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(), DNSName: host}
	for _, certificate := range chain {
		if Pin(certificate) == t.Pin {
			options.Roots.AddCert(certificate)
		} else {
			options.Intermediates.AddCert(certificate)
		}
	}
	if slices.Contains(chain[0].DNSNames, ServerName) {
		options.DNSName = ServerName
	}
	if _, err := chain[0].Verify(options); err != nil {
		return fmt.Errorf("%s: %w", WrongController, err)
	}
	return nil
}
