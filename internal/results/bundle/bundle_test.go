package bundle_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/results/bundle"
	"github.com/orchestrator/orchestrator/internal/results/resultstest"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func sample(t *testing.T) *bundle.Bundle {
	return resultstest.Experiment{Slowdowns: []float64{1, 1}, Keys: "blocks: 1\ngates: [{max: 1s}]"}.Bundle(t)
}

func packed(t *testing.T, b *bundle.Bundle) string {
	t.Helper()
	var archive bytes.Buffer
	Must(t, b.Pack(&archive))
	path := filepath.Join(t.TempDir(), "bundle.zip")
	Must(t, os.WriteFile(path, archive.Bytes(), 0o644))
	return path
}

func unpacked(t *testing.T, b *bundle.Bundle) string {
	t.Helper()
	archive, err := zip.OpenReader(packed(t, b))
	Must(t, err)
	defer archive.Close()
	dir := t.TempDir()
	Must(t, os.CopyFS(dir, archive))
	return dir
}

func firstAttempt(t *testing.T, b *bundle.Bundle) *pb.RecordBatch {
	t.Helper()
	batch := &pb.RecordBatch{}
	for record, err := range b.Records(b.Snapshot.Attempts[0]) {
		Must(t, err)
		batch.Records = append(batch.Records, record)
	}
	return batch
}

func TestABundleOpensWholePackedOrNot(t *testing.T) {
	original := sample(t)
	for _, path := range []string{packed(t, original), unpacked(t, original)} {
		opened, err := bundle.Open(path)
		Must(t, err)
		Equal(t, "the same schedule", proto.Equal(opened.Snapshot.Schedule, original.Snapshot.Schedule), true)
		Equal(t, "records", len(firstAttempt(t, opened).Records), 56)
		Equal(t, "the same records", proto.Equal(firstAttempt(t, opened), firstAttempt(t, original)), true)
		Must(t, opened.Close())
	}
}

func TestDamageIsNamed(t *testing.T) {
	original := sample(t)
	for _, c := range []struct{ file, content, cause string }{
		{"records/1-1.pb", "x", "records/1-1.pb has changed"},
		{"records/1-1.pb", "", "records/1-1.pb is missing"},
		{"notes.txt", "x", "notes.txt was added"},
		{"FORMAT", "orchestrator-bundle/v9", `its format is "orchestrator-bundle/v9"`},
		{"SHA256SUMS", "", "not a whole bundle"},
	} {
		dir := unpacked(t, original)
		if path := filepath.Join(dir, c.file); c.content == "" {
			Must(t, os.Remove(path))
		} else {
			Must(t, os.WriteFile(path, []byte(c.content), 0o644))
		}
		_, err := bundle.Open(dir)
		Says(t, fmt.Sprint(err), c.cause)
	}
}

func TestAFileThatIsNoArchiveIsNotABundle(t *testing.T) {
	_, err := bundle.Open(filepath.Join(unpacked(t, sample(t)), "schedule.json"))
	Equal(t, fmt.Sprint(err), errors.Is(err, bundle.ErrNotBundle), true)
}

func TestAReferenceThatLeadsNowhereIsRefused(t *testing.T) {
	original := sample(t).Snapshot
	unknownObjective := &pb.Slo{Limits: map[string]float64{"x": 1}}
	for what, damage := range map[string]func(*pb.Snapshot){
		"a primary metric": func(s *pb.Snapshot) { s.Schedule.Lanes[0].PrimaryMetric = "none" },
		"an objective":     func(s *pb.Snapshot) { s.Schedule.Lanes[0].Slo = unknownObjective },
		"a gate's lane":    func(s *pb.Snapshot) { s.Schedule.Gates[0].Lane = "none" },
		"a gate's stat":    func(s *pb.Snapshot) { s.Schedule.Gates[0].Stat = "none" },
		"a block's lane":   func(s *pb.Snapshot) { s.Schedule.Blocks[0].Lanes[0] = 1 },
		"a launch's arm":   func(s *pb.Snapshot) { s.Schedule.Blocks[0].Incarnations[0].Arm = 2 },
		"a dropped arm":    func(s *pb.Snapshot) { s.Attempts[0].DroppedArms = []uint32{2} },
		"a block":          func(s *pb.Snapshot) { s.Attempts[0].Key.Block = 2 },
	} {
		snapshot := proto.CloneOf(original)
		damage(snapshot)
		draft, err := bundle.NewDraft(snapshot)
		Must(t, err)
		_, err = bundle.Open(packed(t, &draft.Bundle))
		Says(t, fmt.Sprint(what, ": ", err), "does not exist")
		Must(t, draft.Close())
	}
}
