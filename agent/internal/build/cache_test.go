package build

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func claim(t *testing.T, c Cache, number int, scope string) *Entry {
	t.Helper()
	e, err := c.Claim(t.Context(), fmt.Sprintf("%024d", number), scope, func() { t.Fatal("it had to wait") })
	Must(t, err)
	t.Cleanup(func() { e.lock.Close() })
	t.Cleanup(e.stopPulse)
	return e
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestABuildIsMadeOnceOnAHostAndWaitedFor(t *testing.T) {
	c := Cache{Dir: t.TempDir()}
	maker := claim(t, c, 1, "s")
	finish := func() { Must(t, maker.Finish(t.Context(), Result{})) }
	waiter, err := c.Claim(t.Context(), fmt.Sprintf("%024d", 1), "s", finish)
	Must(t, err)
	Equal(t, "reused", waiter.Result != nil && waiter.Folder == maker.Folder, true)
	waiter.Release()
	maker.Release()
	Equal(t, "reused on another host", claim(t, Cache{Dir: c.Dir, Host: "other"}, 1, "s").Result != nil, false)
	Must(t, os.Remove(maker.Folder))
	Equal(t, "reused without its folder", claim(t, c, 1, "s").Result != nil, false)

	ctx, cancel := context.WithCancel(t.Context())
	_, err = c.Claim(ctx, fmt.Sprintf("%024d", 1), "s", cancel)
	Equal(t, "a wait can be cancelled", errors.Is(err, context.Canceled), true)
}

func TestAKilledBuildStartsAgainElsewhere(t *testing.T) {
	c := Cache{Dir: t.TempDir()}
	killed := claim(t, c, 1, "s")
	Must(t, os.WriteFile(filepath.Join(killed.dir, resultFile), []byte(`{"Folder":"`), 0o644))
	Must(t, killed.lock.Close())
	again := claim(t, c, 1, "s")
	Equal(t, "reused", again.Result != nil, false)
	Equal(t, "the old folder is there", exists(killed.Folder), false)
}

func TestAFailureHoldsOnlyInItsScope(t *testing.T) {
	c := Cache{Dir: t.TempDir()}
	e := claim(t, c, 1, "s")
	Must(t, e.Finish(t.Context(), Result{Scope: "s", Failure: "exited"}))
	e.Release()
	e = claim(t, c, 1, "s")
	Equal(t, "failure", e.Result.Failure, "exited")
	e.Release()
	Equal(t, "held in another scope", claim(t, c, 1, "t").Result != nil, false)
}

func TestTrimTakesTheLeastRecentlyUsedThatIsFree(t *testing.T) {
	c := Cache{Dir: t.TempDir(), MaxBytes: 250}
	var entries []*Entry
	for i := range 4 {
		e := claim(t, c, i, "s")
		Must(t, os.WriteFile(filepath.Join(e.Folder, "out"), make([]byte, 100), 0o644))
		Must(t, os.Chmod(e.Folder, 0o500))
		Must(t, e.Finish(t.Context(), Result{}))
		used := time.Now().Add(time.Duration(i-9) * time.Hour)
		Must(t, os.Chtimes(filepath.Join(e.dir, resultFile), used, used))
		entries = append(entries, e)
	}
	t.Cleanup(func() { remove(c.Dir) })
	for _, e := range entries[1:] {
		e.Release()
	}
	claim(t, c, 1, "s").Release()
	entries = append(entries, claim(t, c, 4, "s"), claim(t, c, 5, "s"))
	Must(t, entries[5].lock.Close())
	Must(t, os.Mkdir(filepath.Join(c.Dir, "mine"), 0o755))
	Must(t, c.Trim(t.Context()))
	for i, want := range []bool{true, true, false, false, true, false} {
		Equal(t, fmt.Sprint("build ", i, " is kept"), exists(entries[i].Folder), want)
	}
	left, err := os.ReadDir(c.Dir)
	Must(t, err)
	Says(t, fmt.Sprint(left), "mine")
	Omits(t, fmt.Sprint(left), "trash")
}

func TestAWatchSeesEveryBuildThatOverlapsIt(t *testing.T) {
	c := Cache{Dir: t.TempDir()}
	check := func(what string, watch func() (bool, error), want bool) {
		built, err := watch()
		Must(t, err)
		Equal(t, what, built, want)
	}
	check("before any", c.Watch(t.Context()), false)
	around := c.Watch(t.Context())
	e := claim(t, c, 1, "s")
	begunDuring := c.Watch(t.Context())
	check("on another host", Cache{Dir: c.Dir, Host: "other"}.Watch(t.Context()), false)
	Must(t, e.Finish(t.Context(), Result{}))
	check("around one", around, true)
	check("begun during one", begunDuring, true)
	during := c.Watch(t.Context())
	claim(t, c, 1, "s")
	check("during a reuse", during, false)
}

func TestAKeyCoversWhatGoesIntoABuild(t *testing.T) {
	words := []string{"make", "a"}
	plain := Key(&pb.Arm{Build: words}, nil, "s")
	keyed := Key(&pb.Arm{Build: words, BuildKey: "k"}, nil, "s")
	for name, c := range map[string]struct {
		first, second string
		same          bool
	}{
		"another command": {plain, Key(&pb.Arm{Build: words, Command: words}, nil, "s"), true},
		"a port in env":   {plain, Key(&pb.Arm{Build: words, Env: map[string]string{"P": "${port}"}}, nil, "s"), true},
		"other words":     {plain, Key(&pb.Arm{Build: []string{"make a"}}, nil, "s"), false},
		"env":             {plain, Key(&pb.Arm{Build: words, Env: map[string]string{"CC": "cc"}}, nil, "s"), false},
		"a file":          {plain, Key(&pb.Arm{Build: words}, []*pb.File{{Name: "f"}}, "s"), false},
		"another scope":   {plain, Key(&pb.Arm{Build: words}, nil, "t"), false},
		"a key elsewhere": {keyed, Key(&pb.Arm{Build: words, BuildKey: "k"}, nil, "t"), true},
		"another key":     {keyed, Key(&pb.Arm{Build: words, BuildKey: "l"}, nil, "s"), false},
	} {
		Equal(t, name, c.first == c.second, c.same)
	}
}
