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
		{"PGPASSWORD", "abc", true},
		{"GITHUB_PAT", "abc", true},
		{"apiKey", "abc", true},
		{"SERVICE_KEY", "open", true},
		{"service_key", "open-sesame-42", true},
		{"HF_TOKEN_2", "0123456789abcdef0123", true},
		{"AWS_SECRET_ACCESS_KEY", "/JalrXUtnFEMI/K7MDeNG/bPxRfiCYzq3aMpLe9Y", true},
		{"prompt_key", "question", false},
		{"build_key", "v0.11.0-cu128", false},
		{"kv-key-dtype", "float16", false},
		{"MAX_NUM_BATCHED_TOKEN", "16384", false},
		{"HF_HOME", "/data/hf_models_of_the_search_team", false},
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
		Equal(t, c.name+"="+c.value, len(InSetting(c.name, c.value)) > 0, c.want)
	}
}

func TestCommandLines(t *testing.T) {
	for _, c := range []struct{ line, hidden string }{
		{"serve --eager --api-key hunter2 --port 1", "serve --eager --api-key ${secret:api_key} --port 1"},
		{"serve --hf-token='open sesame'", "serve --hf-token='${secret:hf_token}'"},
		{"docker run --env HF_TOKEN=hunter2 image", "docker run --env HF_TOKEN=${secret:HF_TOKEN} image"},
		{`curl -H "Authorization: Bearer hunter2"`, `curl -H "Authorization: Bearer ${secret:Authorization}"`},
		{`curl -H "X-Api-Key: hunter2"`, `curl -H "X-Api-Key: ${secret:X_Api_Key}"`},
		{"curl -s -u me:hunter2 host", "curl -s -u me:${secret:credential} host"},
		{"get http://host/x?a=1&token=hunter2&b=2", "get http://host/x?a=1&token=${secret:token}&b=2"},
		{`serve --config {"api_key": "hunter2"}`, `serve --config {"api_key": "${secret:api_key}"}`},
		{"git clone https://me:hunter2@host/x", "git clone https://me:${secret:credential}@host/x"},
		{line: "Basic arithmetic, by the key: question"},
		{line: "serve --api-key ${secret:KEY} --max-tokens 100000 --eos-token </s> --ssl-key /k.pem"},
		{line: `sh -c serve --api-key "$KEY" -e HF_TOKEN http://127.0.0.1:${port}/a@b`},
	} {
		Equal(t, c.line, Hide(c.line), cmp.Or(c.hidden, c.line))
	}
}

func TestAnInheritedValueThatLooksRandomCountsUnderAnyName(t *testing.T) {
	for value, want := range map[string]bool{
		"q7ZpL0xVb3RkT9wYc2HsN8dMf4Ga":                 true,
		"wJalrXUtnFEMI/K7MDeNG/bPxRfiCYzq3aMpLe9Y":     true,
		"/q7ZpL0xVb3RkT9wYc2HsN8dMf4Ga":                true,
		"/tmp/q7ZpL0xVb3RkT9wYc2HsN8dMf4Ga":            false,
		"GPU-8a7f3c1e-52b4-4d09-9a6e-0c1d2e3f4a5b":     false,
		"3f786850e387550fdab836ed7e6dc881de23001b":     false,
		"Qwen/Qwen3-30B-A3B-Instruct-2507-FP8":         false,
		"DeepseekV3ForCausalLMWithSharedStorage":       false,
		"/nix/store/0c9kq4x7b2m1z8w5v3n6r/bin/Python3": false,
		"/var/folders/zz/zyxvpxvq6csfxvn_n0000000/T/":  false,
	} {
		Equal(t, value, len(InEnvironment("SOMETHING", value)) > 0, want)
	}
}
