package main

import (
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestCertificateName(t *testing.T) {
	for typed, want := range map[string]string{
		"Bench.Example.com.":        "bench.example.com",
		"*.example.com":             "*.example.com",
		"[2001:db8::1]":             "2001:db8::1",
		"":                          "",
		"bench.example.com:7700":    "",
		"https://bench.example.com": "",
	} {
		name, err := certificateName(typed)
		Equal(t, typed, name, want)
		Equal(t, typed+" is refused", err != nil, want == "")
	}
}
