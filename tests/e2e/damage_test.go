package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

const database = "data/orchestrator.db"

const damagePlan = `
# %s
arms: [{name: a, url: %s}]
lanes: [{%s, requests: 1}]`

func TestADamagedDatabaseServesWhatIsWholeUntilItIsRepaired(t *testing.T) {
	r := newRig(t)
	server := (&stub{models: "m"}).serve(t)
	whole := r.submit(0, r.plan(damagePlan, "whole", server, unwarmed)).ID
	spoiled := r.submit(0, r.plan(damagePlan, "to be spoiled", server, unwarmed)).ID
	r.write(database, strings.ReplaceAll(r.read(database), "to be spoiled", "to be spoilt!"))

	refused := []string{"status " + spoiled, "status latest", "submit plan.yaml", "backup b.tar", "compact"}
	for _, command := range refused {
		said := r.fails(5, strings.Fields(command)...)
		Says(t, said, "orchestrator.db is damaged", spoiled, "unpack a backup", "compact --repair")
	}
	Equal(t, "what the backup left", r.read("b.tar"), "")
	Says(t, r.start("list").exits(5).stdout.String(), whole)
	Equal(t, "rows of the other experiment", len(r.rows(whole)), 1)

	Says(t, r.ok("compact", "--repair"), "left out "+spoiled, "orchestrator.db.damaged-")
	Omits(t, r.ok("list"), spoiled)
	r.ok("backup", "b.tar")
}

func TestALostDatabaseIsRestoredFromItsBackup(t *testing.T) {
	r := newRig(t)
	id := r.submit(0, r.plan(damagePlan, "", (&stub{models: "m"}).serve(t), unwarmed)).ID
	r.ok("backup", "backup.tar")
	for cause, size := range map[string]int64{"it is empty": 0, "it is cut short": 8192} {
		r.shell("tar -xf backup.tar -C data")
		Must(t, os.Truncate(r.path(database), size))
		Says(t, r.fails(5, "list"), cause, "unpack a backup")
	}
	r.shell("mkdir restored && tar -xf backup.tar -C restored")
	Says(t, r.ok("list", "--data", "restored"), id)
}

func TestAnAgentFromACopiedFolderIsRefusedByName(t *testing.T) {
	f := newRig(t).fleet("--lease", "6s")
	f.join("original")
	key := filepath.Join("cpu", "key")
	f.write(filepath.Join("agent-copy", key), f.read(filepath.Join("agent-original", key)))
	f.startAgent("copy")
	Says(t, f.agents["copy"].exits(5).all(), "agent original", "data folder is a copy", "--data")
	Omits(t, f.agents["original"].all(), "connected again")
}
