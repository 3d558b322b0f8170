package engine

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/security/authority"
	"github.com/orchestrator/orchestrator/internal/serving/header"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// route moves a path of OpenAI's API to where this server has it.
func (s *Server) route(path string) string {
	rest, isAPI := strings.CutPrefix(path, "/v1/")
	if !isAPI || s.arm.BasePath == "" {
		return path
	}
	return strings.TrimSuffix(s.arm.BasePath, "/") + "/" + rest
}

// locate turns a path on the server into a URL, and leaves a URL as it is.
func (s *Server) locate(address string) string {
	if strings.HasPrefix(address, "/") {
		return s.Client.Address(address)
	}
	return address
}

// named is how messages give an address. They leave out a launched server's port, which is new each time.
func (s *Server) named(address string) string {
	if s.launched() {
		return address
	}
	return s.locate(address)
}

// headersOf checks the headers again, now that their secrets are filled in.
func headersOf(arm *pb.Arm) (map[string]string, error) {
	headers := map[string]string{}
	for name, value := range arm.Headers {
		headers[http.CanonicalHeaderKey(name)] = strings.TrimSpace(value)
	}
	if arm.ApiKey != "" {
		headers["Authorization"] = "Bearer " + strings.TrimSpace(arm.ApiKey)
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if err := header.Check(name, headers[name]); err != nil {
			return nil, err
		}
	}
	return headers, nil
}

// addHeaders keeps the arm's headers, which may hold keys, from any other host.
func (s *Server) addHeaders(request *http.Request) {
	if request.URL.Hostname() != s.Client.URL.Hostname() {
		return
	}
	for name, value := range s.Client.Headers {
		request.Header.Set(name, value)
	}
	if name := s.Client.Headers["Host"]; name != "" {
		request.Host = name
	}
}

// trusting returns the settings that trust an authority besides the system's, or nil for no file.
func trusting(caFile string) (*tls.Config, error) {
	if caFile == "" {
		return nil, nil
	}
	certificates, err := authority.Read(caFile)
	if err != nil {
		return nil, fmt.Errorf("cannot use ca_file: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	for _, certificate := range certificates {
		roots.AddCert(certificate)
	}
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, nil
}

// Waiting does not help with these.
var (
	ErrUnauthorized = errors.New(
		"set the arm's api_key, or the header that its gateway reads in headers, to a ${secret:NAME} that it accepts")
	errUntrusted = errors.New("if a private authority signed the certificate, give its file in ca_file")
	errNoRoute   = errors.New("if the API is not under /v1, give its place in base_path")
)

// IsFinal reports whether an error of a readiness check would be the same after any wait.
func IsFinal(err error) bool { return errors.Is(err, ErrUnauthorized) || errors.Is(err, errUntrusted) }

func isUnauthorized(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

// withAdvice names the plan's key that may cure an error.
func withAdvice(status int, err error) error {
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case isUntrusted:
		return fmt.Errorf("%w; %w", err, errUntrusted)
	case isUnauthorized(status):
		return fmt.Errorf("%w; %w", err, ErrUnauthorized)
	case status == http.StatusNotFound:
		return fmt.Errorf("%w; %w", err, errNoRoute)
	}
	return err
}
