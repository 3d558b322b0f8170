package spool

import (
	"fmt"
	"os"
	"testing"

	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func logOf(size int) *pb.Record {
	return &pb.Record{Body: &pb.Record_Log{Log: &pb.Log{Data: make([]byte, size)}}}
}

func spooled(t *testing.T, dir string, records, size int) *File {
	t.Helper()
	f, err := Create(dir, &pb.AttemptKey{Experiment: "e", Block: 1, Attempt: 2})
	Must(t, err)
	t.Cleanup(f.Close)
	for range records {
		Must(t, f.Append(logOf(size)))
	}
	return f
}

// after gives the numbers of the records in a batch, and whether the file is done.
func after(t *testing.T, f *File, cursor uint64) string {
	t.Helper()
	records, done, err := f.After(cursor)
	Must(t, err)
	var numbers []uint64
	for _, record := range records {
		numbers = append(numbers, record.Sequence)
	}
	return fmt.Sprint(numbers, done)
}

func TestAReaderFollowsItsCursor(t *testing.T) {
	f := spooled(t, t.TempDir(), 3, 10)
	Equal(t, "from the start", after(t, f, 0), "[1 2 3] false")
	Equal(t, "at the end", after(t, f, 3), "[] false")
	Equal(t, "behind, at the end", f.Behind(3), false)
	Equal(t, "behind, when sent back", f.Behind(1), true)
	Equal(t, "sent back", after(t, f, 1), "[2 3] false")
	Must(t, f.Append(logOf(10)))
	f.Seal()
	Equal(t, "sealed, with one to go", after(t, f, 3), "[4] false")
	Equal(t, "sealed, and all taken", after(t, f, 4), "[] true")
}

func TestBatchesAndRecordsAreBounded(t *testing.T) {
	f := spooled(t, t.TempDir(), 5, batchBytes/2)
	Equal(t, "the first batch", after(t, f, 0), "[1 2] false")
	Equal(t, "behind", f.Behind(2), true)
	Says(t, fmt.Sprint(f.Append(logOf(connect.MaxMessageBytes))), "past the limit")
	Must(t, f.Append(logOf(1)))
	Equal(t, "no number is lost to a refused record", after(t, f, 5), "[6] false")
}

func TestAFileThatWasCutAnywhereGivesItsWholeRecords(t *testing.T) {
	whole := spooled(t, t.TempDir(), 2, 3)
	recordSize := (whole.size - whole.start) / 2
	for size := range whole.size + 1 {
		dir := t.TempDir()
		Must(t, os.Truncate(spooled(t, dir, 2, 3).file.Name(), size))
		files, err := Recover(dir)
		Must(t, err)
		if size < whole.start {
			left, err := os.ReadDir(dir)
			Must(t, err)
			Equal(t, "files with no key that are recovered or left", len(files)+len(left), 0)
			continue
		}
		want := []string{"[] true", "[1] false", "[1 2] false"}[(size-whole.start)/recordSize]
		Equal(t, fmt.Sprint("cut to ", size), after(t, files[0], 0), want)
		Equal(t, "attempt", files[0].Key.Attempt, 2)
		files[0].Close()
	}
}

func TestAFileThatIsSetAsideIsKeptAndNotRecovered(t *testing.T) {
	dir := t.TempDir()
	kept := spooled(t, dir, 1, 1).SetAside()
	spooled(t, dir, 1, 1).Remove()
	files, err := Recover(dir)
	Must(t, err)
	Equal(t, "files recovered", len(files), 0)
	_, err = os.Stat(kept)
	Must(t, err)
}
