package credential

import (
	"cmp"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestSettings(t *testing.T) {
	for _, c := range []struct {
		name, value string
		want        bool
	}{
		{"HF_TOKEN", "abc", true},
		{"VLLM_API_KEY", "abc", true},
		{"AWS_SECRET_ACCESS_KEY", "abc", true},
		{"CLIENT_SECRET", "123456", true},
		{"api-key", "abc", true},
		{"Authorization", "Bearer abc", true},
		{"Cookie", "session=abc", true},
		{"HTTPS_PROXY", "http://me:pw@proxy", true},
		{"ANYTHING", "hf_abcdefghijklmnopqrstuvwxyz", true},
		{"HF_TOKEN", "${secret:HF_TOKEN}", false},
		{"Authorization", "Bearer ${secret:KEY}", false},
		{"HF_TOKEN", "", false},
		{"HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", false},
		{"TLS_KEY", "/etc/tls/key.pem", false},
		{"EOS_TOKEN", "</s>", false},
		{"MAX_TOKENS", "100000", false},
		{"TOKENIZERS_PARALLELISM", "false", false},
		{"MONKEY", "abc", false},
	} {
		Equal(t, c.name+"="+c.value, InSetting(c.name, c.value), c.want)
	}
}

func TestCommandLines(t *testing.T) {
	for _, c := range []struct{ line, hidden string }{
		{"serve --eager --api-key abc --port 1", "serve --eager --api-key (hidden) --port 1"},
		{"serve --hf-token='abc'", "serve --hf-token='(hidden)'"},
		{"docker run --env HF_TOKEN=abc image", "docker run --env HF_TOKEN=(hidden) image"},
		{`curl -H "Authorization: Bearer abc"`, `curl -H "Authorization: Bearer (hidden)"`},
		{"git clone https://me:pw@host/x", "git clone https://me:(hidden)@host/x"},
		{line: "serve --api-key ${secret:KEY} --max-tokens 100000 --eos-token </s> --ssl-key /k.pem"},
		{line: `sh -c serve --api-key "$KEY" -e HF_TOKEN http://127.0.0.1:${port}/a@b`},
	} {
		Equal(t, c.line, Hide(c.line), cmp.Or(c.hidden, c.line))
	}
}
