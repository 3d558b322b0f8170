package credential

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"regexp"
	"slices"
	"strings"
)

// sealKey never leaves this process's memory.
var sealKey = []byte(rand.Text())

// Seal tells whether two values of a setting are equal, and gives no way to test a guess at either. It is never zero.
func Seal(name, value string) uint32 {
	mac := hmac.New(sha256.New, sealKey)
	mac.Write([]byte(name + "\x00" + value))
	return binary.BigEndian.Uint32(mac.Sum(nil)) | 1
}

// SealKey is the same for all the seals that can be compared.
func SealKey() uint32 { return Seal("", "") }

var (
	mixedRun       = regexp.MustCompile(`[A-Za-z0-9]{12,}`)
	switchOrNumber = regexp.MustCompile(`(?i)^(-?\d{1,6}(\.\d+)?(e-?\d|[num]?s|h|[kmgt]i?b?|%)?|` +
		`true|false|yes|no|on|off|none|null|auto|)$`)
	pathStart = regexp.MustCompile(`^(\.{0,2}/|\$\{)`)
	urlLogin  = regexp.MustCompile(`://[^/\s]+@`)
	loginName = regexp.MustCompile(`(^|_)(pass|pw|pin|otp|salt|login|user|headers?)$`)
)

// IsSwitchOrNumber reports whether a value is a switch or a small number, with or without a unit.
func IsSwitchOrNumber(value string) bool { return switchOrNumber.MatchString(value) }

// IsNamedAsOne reports whether a name is one that credentials go under.
func IsNamedAsOne(name string) bool {
	snake := snakeCase(name)
	return !innocentName.MatchString(snake) &&
		(certainName.MatchString(snake) || likelyName.MatchString(snake) || loginName.MatchString(snake))
}

// MayBeIn is for a value that nobody has chosen to show. It suspects far more than InSetting finds, which suits a
// caller that loses little by hiding one value, and masks nothing else with it.
func MayBeIn(name, value string) bool {
	if IsNamedAsOne(name) {
		return true
	}
	if IsSwitchOrNumber(value) {
		return false
	}
	snake := snakeCase(name)
	if possibleName.MatchString(snake) && !innocentName.MatchString(snake) || len(InEnvironment(name, value)) > 0 {
		return true
	}
	if urlLogin.MatchString(value) {
		return true
	}
	isPath := pathStart.MatchString(value) && !strings.Contains(value, "://")
	return !isPath && slices.ContainsFunc(mixedRun.FindAllString(value, -1), func(run string) bool {
		return strings.ContainsAny(run, "0123456789") && strings.Trim(run, "0123456789") != ""
	})
}
