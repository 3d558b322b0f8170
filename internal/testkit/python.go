package testkit

import (
	"os/exec"
	"testing"
)

// Python returns an interpreter that can run a plugin.
func Python(t testing.TB) string {
	t.Helper()
	for _, candidate := range []string{"python3", "/usr/bin/python3"} {
		if exec.Command(candidate, "-c", "import grpc, google.protobuf").Run() == nil {
			return candidate
		}
	}
	Missing(t, "python3 with grpcio and protobuf")
	return ""
}
