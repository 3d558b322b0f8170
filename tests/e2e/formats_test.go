package e2e

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestPromiseEveryReleasedFormatOpens(t *testing.T) {
	for _, fixture := range repositoryFiles(t, "tests/e2e/testdata/format-*") {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			r := newRig(t)
			Must(t, os.CopyFS(r.dir, os.DirFS(filepath.Join(repository, fixture))))
			r.shell("mkdir -m 700 data; tar -xzf backup.tar.gz -C data")
			Says(t, r.ok("list"), "finished pass", "cancelled")
			stored := r.start("report", r.read("id"), "--format", "json").exits(0).document()
			r.ok("export", stored.ID, "--format", "bundle", "--out", "again.zip")
			for _, bundle := range []string{"bundle.zip", "again.zip"} {
				analyzed := r.document(0, "analyze", bundle)
				Near(t, "effect from "+bundle, analyzed.Gates[0].Percent, float64(stored.Gates[0].Percent), 1e-9)
			}
			Equal(t, "rows", len(r.rows(stored.ID)), 24)
			Says(t, r.ok("logs", stored.ID), "listening on")
			Says(t, r.ok("token", "list"), "viewer view")
		})
	}
}
