// Package testkit holds what the tests of several packages need.
package testkit

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// slowSwitch names the environment variable that turns the slow tests on.
const slowSwitch = "ORCHESTRATOR_SLOW_TESTS"

// Slow skips a test that takes too long for every run, unless the slow tests were asked for.
func Slow(t testing.TB) {
	t.Helper()
	if os.Getenv(slowSwitch) == "" {
		t.Skipf("a slow test; %s=1 runs it", slowSwitch)
	}
}

// Missing skips a test for want of an outside program, or fails it in CI.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is missing", what)
	}
	t.Skipf("%s is missing; .ci/run installs it", what)
}

// Program returns the path of an outside program.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name)
	}
	return path
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal compares a value with the one wanted.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// Near is Equal within a tolerance.
func Near[N ~float64](t testing.TB, what string, got N, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(float64(got)-want) <= tolerance) {
		t.Errorf("%s: got %v, want %v ± %v", what, got, want, tolerance)
	}
}

// AtLeast checks a lower limit. NaN meets none.
func AtLeast[T cmp.Ordered](t testing.TB, what string, got, least T) {
	t.Helper()
	meets := got >= least
	if !meets {
		t.Errorf("%s: got %v, want at least %v", what, got, least)
	}
}

// AtMost checks an upper limit. NaN meets none.
func AtMost[T cmp.Ordered](t testing.TB, what string, got, most T) {
	t.Helper()
	meets := got <= most
	if !meets {
		t.Errorf("%s: got %v, want at most %v", what, got, most)
	}
}

// SameText is Equal for long texts. It shows the first line that differs.
func SameText(t testing.TB, what, got, want string) {
	t.Helper()
	const end = "(the end)"
	gotLines := append(strings.SplitAfter(got, "\n"), end)
	wantLines := append(strings.SplitAfter(want, "\n"), end)
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Errorf("%s, line %d: got %q, want %q", what, i+1, gotLines[i], wantLines[i])
			return
		}
	}
}

// flowed makes each run of white space one space.
func flowed(s string) string { return strings.Join(strings.Fields(s), " ") }

// Says checks that text holds each phrase, wherever its lines were wrapped.
func Says[T string | []string](t testing.TB, text T, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(flowed(fmt.Sprint(text)), flowed(phrase)) {
			t.Errorf("%q is not in:\n%.6000v", phrase, text)
		}
	}
}

// Omits is the opposite of Says.
func Omits[T string | []string](t testing.TB, text T, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(flowed(fmt.Sprint(text)), flowed(phrase)) {
			t.Errorf("%q is in:\n%.6000v", phrase, text)
		}
	}
}
