package store

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/controller/internal/store/boltfile"
	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

var (
	damageCount = flag.Int("damages", 200, "how many damaged copies TestPromiseDamageIsNeverTakenForData opens")
	update      = flag.Bool("update", false, "write the specimen anew")
)

// specimenFile is kept because bbolt places pages in map order, so that no seed gives the same file twice.
const specimenFile = "testdata/specimen.db.gz"

// specimen is a whole database, with a digest of each experiment.
type specimen struct {
	content  []byte
	pageSize int
	digests  map[string]string
}

// writeSpecimen makes trees of one and two levels, buckets with no page, values that overflow, and free pages.
func writeSpecimen(t *testing.T) {
	// Small pages give deep trees of few records.
	dir := t.TempDir()
	db, err := bbolt.Open(filepath.Join(dir, databaseName), 0o600, &bbolt.Options{PageSize: 4096})
	Must(t, err)
	Must(t, migrate(db, migrations))
	Must(t, db.Close())
	s := open(t, dir)
	for i := range 16 {
		addFinished(t, s, fmt.Sprintf("%012x", i), uint64(i%4*i/5))
	}
	Must(t, s.Delete(fmt.Sprintf("%012x", 7)))
	Must(t, s.Update(func(tx *Tx) error {
		for _, e := range tx.Experiments("") {
			for try := range uint32(4) {
				key := &pb.AttemptKey{Experiment: e.Id, Block: 2, Attempt: try + 1}
				tx.PutAttempt(&pb.Attempt{Key: key, Reason: "its agent was lost, and it has no records"})
			}
		}
		tx.putBytes(events, Event{ID: "msg_1"}.key(), []byte("{}"))
		running := &pb.Experiment{Id: "running", State: experiment.Running}
		tx.Submit("key", running, &pb.Plan{Text: bytes.Repeat([]byte("plan "), 3000)}, &pb.Schedule{Name: "long"})
		return nil
	}))
	// The last change is one whose loss the digests need not allow for.
	Must(t, s.Update(func(tx *Tx) error {
		tx.PutAgent(&pb.Agent{Id: "agent"})
		return nil
	}))
	content, err := os.ReadFile(s.path())
	Must(t, err)
	packed, err := pack(content[:boltfile.Commits(s.file)[0].Size()])
	Must(t, err)
	Must(t, os.WriteFile(specimenFile, packed, 0o644))
}

func readSpecimen(t *testing.T) specimen {
	if *update {
		writeSpecimen(t)
	}
	packed, err := os.ReadFile(specimenFile)
	Must(t, err)
	content, err := unpack(packed)
	Must(t, err)
	s := open(t, folderWith(t, content))
	digests := map[string]string{}
	for _, id := range listIDs(t, s) {
		digests[id], err = digest(s, id)
		Must(t, err)
	}
	return specimen{content: content, pageSize: s.pageSize, digests: digests}
}

func listIDs(t *testing.T, s *Store) (ids []string) {
	t.Helper()
	Must(t, s.View(func(tx *Tx) error {
		for _, e := range tx.Experiments("") {
			ids = append(ids, e.Id)
		}
		return nil
	}))
	slices.Sort(ids)
	return ids
}

// digest reads all of an experiment. It is empty for one that is absent.
func digest(s *Store, id string) (string, error) {
	var snapshot *pb.Snapshot
	if err := s.View(func(tx *Tx) error {
		if e := tx.Experiment(id); e != nil {
			snapshot = tx.Snapshot(e)
			snapshot.Plan = tx.Plan(id)
		}
		return nil
	}); err != nil || snapshot == nil {
		return "", err
	}
	all := &pb.RecordBatch{}
	for _, attempt := range snapshot.Attempts {
		for page, err := range s.Pages(attempt) {
			if err != nil {
				return "", err
			}
			all.Records = append(all.Records, page...)
		}
	}
	var analysis []byte
	if snapshot.Experiment.State == experiment.Finished {
		stored, err := s.Analysis(id)
		if err != nil {
			return "", err
		}
		if analysis, err = io.ReadAll(stored); err != nil {
			return "", err
		}
	}
	encoded, err := proto.Marshal(&pb.ExportResponse{Part: &pb.ExportResponse_Snapshot{Snapshot: snapshot}})
	if err == nil {
		encoded, err = proto.MarshalOptions{}.MarshalAppend(append(encoded, analysis...), all)
	}
	return fmt.Sprintf("%x", sha256.Sum256(encoded)), err
}

// harm changes a copy of a database, whose pages it picks at random.
type harm func(content []byte, page func() []byte, random *rand.Rand) []byte

var harms = map[string]harm{
	"cut short": func(content []byte, _ func() []byte, random *rand.Rand) []byte {
		return content[:random.IntN(len(content))]
	},
	"a page zeroed": func(content []byte, page func() []byte, _ *rand.Rand) []byte {
		clear(page())
		return content
	},
	"many pages zeroed": func(content []byte, page func() []byte, _ *rand.Rand) []byte {
		for range 12 {
			clear(page())
		}
		return content
	},
	"a sector zeroed": func(content []byte, page func() []byte, random *rand.Rand) []byte {
		clear(page()[512*random.IntN(8):][:512])
		return content
	},
	"a page of noise": func(content []byte, page func() []byte, random *rand.Rand) []byte {
		noisy := page()[8*random.IntN(3):]
		for i := range noisy {
			noisy[i] = byte(random.Uint32())
		}
		return content
	},
	"a page in another's place": func(content []byte, page func() []byte, _ *rand.Rand) []byte {
		copy(page(), page())
		return content
	},
	"bits flipped": func(content []byte, _ func() []byte, random *rand.Rand) []byte {
		for range 4 {
			content[random.IntN(len(content))] ^= 1 << random.IntN(8)
		}
		return content
	},
	"bits flipped in the structure": func(content []byte, page func() []byte, random *rand.Rand) []byte {
		for range 4 {
			page()[random.IntN(96)] ^= 1 << random.IntN(8)
		}
		return content
	},
}

func (whole specimen) harmed(how harm, seed uint64) []byte {
	random := rand.New(rand.NewPCG(seed, 0))
	content := bytes.Clone(whole.content)
	page := func() []byte {
		return content[random.IntN(len(content)/whole.pageSize)*whole.pageSize:][:whole.pageSize]
	}
	return how(content, page, random)
}

func folderWith(t *testing.T, content []byte) string {
	t.Helper()
	dir := t.TempDir()
	Must(t, os.WriteFile(filepath.Join(dir, databaseName), content, 0o600))
	return dir
}

func expectDamage(t *testing.T, what string, err error) {
	t.Helper()
	if AsDamage(err) == nil {
		t.Fatalf("%s: got %v, want damage", what, err)
	}
	Says(t, err.Error(), databaseName+" is damaged: ", "unpack a backup")
}

// readAll returns the experiments that read as they were written. Each of the others must be said to be damaged.
func (whole specimen) readAll(t *testing.T, s *Store) (served []string) {
	t.Helper()
	for _, id := range slices.Sorted(maps.Keys(whole.digests)) {
		switch got, err := digest(s, id); {
		case err != nil:
			expectDamage(t, "reading "+id, err)
		case got == "":
			Equal(t, id+" is absent from a store that says it is damaged", s.Damaged() != nil, true)
		default:
			Equal(t, "digest of "+id, got, whole.digests[id])
			served = append(served, id)
		}
	}
	return served
}

func TestPromiseDamageIsNeverTakenForData(t *testing.T) {
	whole := readSpecimen(t)
	kinds := slices.Sorted(maps.Keys(harms))
	var mu sync.Mutex
	outcomes := map[string]int{}
	t.Run("copies", func(t *testing.T) {
		for seed := range *damageCount {
			kind := kinds[seed%len(kinds)]
			t.Run(fmt.Sprint(seed, " ", kind), func(t *testing.T) {
				t.Parallel()
				outcome := whole.checkHarmed(t, whole.harmed(harms[kind], uint64(seed)))
				mu.Lock()
				defer mu.Unlock()
				outcomes[outcome]++
			})
		}
	})
	t.Log(outcomes)
	AtLeast(t, "copies that were served in part", outcomes["served in part"], *damageCount/2)
}

func (whole specimen) checkHarmed(t *testing.T, content []byte) (outcome string) {
	dir := folderWith(t, content)
	s, err := Open(dir)
	if err != nil {
		expectDamage(t, "opening", err)
		return "refused"
	}
	defer s.Close()
	served := whole.readAll(t, s)
	backupErr := s.Backup(io.Discard)
	if backupErr == nil {
		Equal(t, "experiments in a backup that succeeded", len(served), len(whole.digests))
		return "harmless"
	}
	expectDamage(t, "backup", backupErr)
	left, err := os.ReadFile(s.path())
	Must(t, err)
	Equal(t, "the damaged file is as it was", bytes.Equal(left, content), true)

	_, err = s.Compact(true)
	Must(t, err)
	Equal(t, "experiments after repair", fmt.Sprint(listIDs(t, s)), fmt.Sprint(served))
	for _, id := range served {
		got, err := digest(s, id)
		Must(t, err)
		Equal(t, "digest of "+id+" after repair", got, whole.digests[id])
	}
	Must(t, s.Backup(io.Discard))
	if len(served) == len(whole.digests) {
		return "served whole"
	}
	return "served in part"
}

func TestDamageWhileOpen(t *testing.T) {
	whole := readSpecimen(t)
	// bbolt still follows the structure as it finds it, so bits that are flipped there are only caught at a start.
	for seed, kind := range slices.Repeat([]string{"cut short", "many pages zeroed", "a page in another's place"}, 6) {
		t.Run(fmt.Sprint(seed, " ", kind), func(t *testing.T) {
			s := open(t, folderWith(t, whole.content))
			Must(t, os.WriteFile(s.path(), whole.harmed(harms[kind], uint64(seed)), 0o600))
			served := whole.readAll(t, s)
			if err := s.Update(func(tx *Tx) error {
				tx.PutAgent(&pb.Agent{Id: "another"})
				return nil
			}); err != nil {
				expectDamage(t, "writing", err)
			}
			if len(served) < len(whole.digests) {
				expectDamage(t, "backup", s.Backup(io.Discard))
			}
		})
	}
}

func TestALostDatabaseIsNotANewOne(t *testing.T) {
	for cause, lose := range map[string]func(string) error{
		"it is empty":   func(path string) error { return os.Truncate(path, 0) },
		"it is missing": os.Remove,
	} {
		s := open(t, t.TempDir())
		addFinished(t, s, "0123456789ab", 1)
		Must(t, lose(s.path()))
		expectDamage(t, "a write, when "+cause, s.Finish(&pb.Experiment{Id: "x"}, writing(nil)))
		Must(t, s.Close())
		for range 2 {
			_, err := Open(s.dir)
			expectDamage(t, "opening", err)
			Says(t, err.Error(), cause, "move this folder away")
		}
	}
}

// spoil flips a bit in the last place where the open database holds the text.
func spoil(t *testing.T, s *Store, text []byte) {
	t.Helper()
	content, err := os.ReadFile(s.path())
	Must(t, err)
	content[bytes.LastIndex(content, text)] ^= 1
	Must(t, os.WriteFile(s.path(), content, 0o600))
}

func TestDamagedRecordsStopNoOtherWrite(t *testing.T) {
	s := open(t, t.TempDir())
	addFinished(t, s, "spoiled", 20)
	spoil(t, s, bytes.Repeat([]byte{20}, 100))
	_, err := digest(s, "spoiled")
	Says(t, fmt.Sprint(err), "does not match its checksum", "1 experiment cannot be read (spoiled)", "compact --repair")
	addFinished(t, s, "later", 1)

	_, err = s.Compact(false)
	expectDamage(t, "compacting", err)
	repair, err := s.Compact(true)
	Must(t, err)
	Equal(t, "dropped", fmt.Sprint(repair.Dropped), "[spoiled]")
	Equal(t, "the damaged file is kept", exists(repair.KeptAs), true)
	Equal(t, "left", fmt.Sprint(listIDs(t, s)), "[later]")
}

func TestOtherDamageStopsEveryWriteUntilRepair(t *testing.T) {
	first := open(t, t.TempDir())
	addFinished(t, first, "whole", 1)
	addFinished(t, first, "spoiled", 1)
	_, err := first.Compact(false)
	Must(t, err)
	spoil(t, first, []byte("plan of spoiled"))
	Must(t, first.Close())

	s := open(t, first.dir)
	Equal(t, "damaged", fmt.Sprint(s.Damaged().Experiments), "[spoiled]")
	Equal(t, "served", fmt.Sprint(listIDs(t, s)), "[whole]")
	expectDamage(t, "deleting", s.Delete("whole"))
	_, err = s.Failing()
	expectDamage(t, "why writes fail", err)
	_, err = s.Compact(true)
	Must(t, err)
	Must(t, s.Delete("whole"))
	Equal(t, "the copy that was served is left behind", exists(s.wholePath()), false)
}

func TestABackupChecksTheFiles(t *testing.T) {
	s := open(t, t.TempDir())
	path := filepath.Join(string(s.Files), upload(t, s, "dataset").Sha256)
	Must(t, os.Truncate(path, 3))
	Says(t, fmt.Sprint(s.Backup(io.Discard)), path+" is damaged", "Remove it")
}
