package resultstest

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/testkit"
)

var update = flag.Bool("update", false, "write the golden files again; read their diff before committing it")

// MatchesGolden compares some output with a file in testdata.
func MatchesGolden(t *testing.T, name, got string) {
	t.Helper()
	got = WithoutAssets(got)
	path := filepath.Join("testdata", name)
	if *update {
		testkit.Must(t, os.WriteFile(path, []byte(got), 0o644))
	}
	want, err := os.ReadFile(path)
	testkit.Must(t, err)
	gotLines := strings.Split(got+"(the end)", "\n")
	wantLines := strings.Split(string(want)+"(the end)", "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Errorf("%s:%d differs; if that is meant, run this package's tests with -update\n got: %s\nwant: %s",
				path, i+1, gotLines[i], wantLines[i])
			return
		}
	}
}

// GoldenName names the golden file of a case in the format whose own file is given.
func GoldenName(name, file string) string {
	if strings.HasPrefix(file, "summary") {
		return name + "-" + file
	}
	return name + filepath.Ext(file)
}

var assets = regexp.MustCompile(`(?s)<style>.*</style>|<script type="module">.*</script>|sha256-[^"]*`)

// WithoutAssets leaves out of a page what is the same in every one.
func WithoutAssets(page string) string { return assets.ReplaceAllString(page, "") }
