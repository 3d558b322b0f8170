package webhook

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
)

// SecretFile is the name of the secret that a controller makes for itself, in its data folder.
const SecretFile = "webhook.secret"

const (
	secretPrefix = "whsec_"
	minKeyBytes  = 24
)

// ReadKey reads a secret as the libraries for Standard Webhooks take it. No error quotes it.
func ReadKey(path string) ([]byte, error) {
	secret, err := os.ReadFile(path)
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		// The secret itself may have been given in the place of its file.
		return nil, fmt.Errorf("the file of the webhook's secret cannot be read: %w", pathErr.Err)
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(string(secret)), secretPrefix))
	if err != nil || len(key) < minKeyBytes {
		return nil, fmt.Errorf("%s must hold %s and the base64 of at least %d bytes; "+
			`make one with: echo "%[2]s$(openssl rand -base64 32)"`, path, secretPrefix, minKeyBytes)
	}
	return key, nil
}

// OwnKey reads the secret in a data folder, which it makes the first time.
func OwnKey(dataDir string) ([]byte, error) {
	path := filepath.Join(dataDir, SecretFile)
	if key, err := ReadKey(path); !errors.Is(err, os.ErrNotExist) {
		return key, err
	}
	key := make([]byte, 32)
	rand.Read(key)
	return key, renameio.WriteFile(path, []byte(secretPrefix+base64.StdEncoding.EncodeToString(key)+"\n"), 0o600)
}

// signature covers the id and the time, so that a call that was recorded cannot be passed off as a new one.
func signature(key []byte, id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
