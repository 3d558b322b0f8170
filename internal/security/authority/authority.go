// Package authority reads the certificates of a private certificate authority, as people save them.
package authority

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxBytes is several times a system's whole bundle.
const maxBytes = 4 << 20

// Read returns the certificates of a file in PEM or DER.
func Read(path string) ([]*x509.Certificate, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	content, err := io.ReadAll(io.LimitReader(decoded, maxBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(content) > maxBytes:
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxBytes>>20)
	case bytes.Contains(content, []byte("PRIVATE KEY-----")):
		return nil, errors.New("it holds a private key, and a plan's files are stored; give the certificate alone")
	}
	certificates, err := x509.ParseCertificates(withoutArmour(content))
	if err != nil || len(certificates) == 0 {
		return nil, errors.New("it holds no certificate that can be read, in PEM or DER")
	}
	return certificates, nil
}

// withoutArmour turns PEM into DER, and leaves anything else as it is.
func withoutArmour(content []byte) []byte {
	var der []byte
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			der = append(der, block.Bytes...)
		}
	}
	if der == nil {
		return content
	}
	return der
}
