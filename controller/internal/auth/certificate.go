package auth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/orchestrator/orchestrator/internal/rpc/connect"
)

// The files of the controller's own authority.
const (
	AuthorityFile = "ca.pem"
	KeyFile       = "ca.key"
)

// Identity is what a controller shows to callers.
type Identity struct {
	Certificate tls.Certificate
	// Pin is what its tokens carry.
	Pin string
}

// Covers reports whether the certificate is good for a host name.
func (i Identity) Covers(host string) bool {
	leaf, err := x509.ParseCertificate(i.Certificate.Certificate[0])
	return err == nil && leaf.VerifyHostname(host) == nil
}

// SuppliedIdentity loads a certificate. Tokens pin the end of its chain if that signed itself, and otherwise leave
// the checking to the caller's system.
func SuppliedIdentity(certFile, keyFile string) (Identity, error) {
	certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return Identity{}, fmt.Errorf("the TLS certificate and key: %w", err)
	}
	last, err := x509.ParseCertificate(certificate.Certificate[len(certificate.Certificate)-1])
	if err != nil {
		return Identity{}, fmt.Errorf("%s: %w", certFile, err)
	}
	if last.CheckSignature(last.SignatureAlgorithm, last.RawTBSCertificate, last.Signature) != nil {
		return Identity{Certificate: certificate, Pin: connect.SystemPin}, nil
	}
	return Identity{Certificate: certificate, Pin: connect.Pin(last)}, nil
}

// OwnIdentity issues a certificate under the authority in dir, which it makes at the first start. It is good
// for the host's short name, for loopback, and for the given names and addresses.
func OwnIdentity(dir string, names ...string) (Identity, error) {
	certFile := filepath.Join(dir, AuthorityFile)
	keyFile := filepath.Join(dir, KeyFile)
	if _, err := os.Stat(certFile); errors.Is(err, os.ErrNotExist) {
		if err := writeAuthority(certFile, keyFile); err != nil {
			return Identity{}, err
		}
	}
	authority, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return Identity{}, fmt.Errorf("%s: %w", certFile, err)
	}
	// Tokens need no host name; only a browser does.
	host, _ := os.Hostname()
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "orchestrator controller"},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames:    []string{connect.ServerName, "localhost", host},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
	}
	for _, name := range names {
		if address := net.ParseIP(name); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	certificate, err := issue(template, &authority)
	if err != nil {
		return Identity{}, err
	}
	certificate.Certificate = append(certificate.Certificate, authority.Leaf.Raw)
	return Identity{Certificate: certificate, Pin: connect.Pin(authority.Leaf)}, nil
}

func writeAuthority(certFile, keyFile string) error {
	authority, err := issue(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "orchestrator authority"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return err
	}
	key, err := x509.MarshalPKCS8PrivateKey(authority.PrivateKey)
	if err != nil {
		return err
	}
	if err := writePEM(keyFile, "PRIVATE KEY", key); err != nil {
		return err
	}
	return writePEM(certFile, "CERTIFICATE", authority.Certificate[0])
}

func writePEM(path, kind string, content []byte) error {
	return renameio.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600)
}

// issue makes a key and its certificate, which signs itself if there is no authority.
func issue(template *x509.Certificate, authority *tls.Certificate) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	if authority == nil {
		authority = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	// A host's clock may be days off.
	template.NotBefore = time.Now().AddDate(0, -1, 0)
	template.NotAfter = time.Now().AddDate(30, 0, 0)
	signed, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, key.Public(), authority.PrivateKey)
	return tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}, err
}
