package deploy

import (
	"fmt"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/internal/text"
)

var awkwardSecret = map[string]string{"K": `sk-a/b+c= <é😀"\%`}

func TestASecretIsMaskedHoweverItIsEscaped(t *testing.T) {
	for encoder, spelled := range map[string]string{
		"none":         `sk-a/b+c= <é😀"\%`,
		"PHP's JSON":   `sk-a\/b+c= <\u00e9\ud83d\ude00\"\\%`,
		"Go's JSON":    `sk-a/b+c= \u003cé😀\"\\%`,
		".NET's JSON":  `sk-a/b\u002Bc= \u003C\u00E9\uD83D\uDE00\u0022\\%`,
		"JSON in JSON": `sk-a\\\/b+c= <\\u00e9\\ud83d\\ude00\\\"\\\\%`,
		"a form":       `sk-a%2Fb%2Bc%3D+%3C%C3%A9%F0%9F%98%80%22%5C%25`,
		"a path":       `sk-a/b+c=%20%3c%c3%a9%f0%9f%98%80%22%5c%25`,
	} {
		output := "bad key " + spelled + ", not sk-a/b"
		const want = "bad key ${secret:K}, not sk-a/b"
		Equal(t, encoder, NewSecrets(awkwardSecret).Mask(output), want)
		Equal(t, encoder+", byte by byte", logged(t, awkwardSecret, []byte(output), 1), want)
	}
}

func TestASecretThatWasCutThroughIsMasked(t *testing.T) {
	const message = `got sk-a\/b+c= <\u00e9😀\"\\%`
	for limit := len("got sk-a"); limit < len(message); limit++ {
		masked := NewSecrets(awkwardSecret).Mask(text.Clip(message, limit))
		Equal(t, fmt.Sprint("cut at ", limit), masked, "got ${secret:K}…")
	}
	Equal(t, "too little to be the secret", NewSecrets(awkwardSecret).Mask("the tasks…"), "the tasks…")
}
