package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/controller/internal/store/boltfile"
	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// depth says how much an integrity check reads.
type depth int

const (
	// withoutRecords is quick enough for every start. An attempt's records are checked when they are read.
	withoutRecords depth = iota
	everything
)

// integrityCheck is what a pass over a database file found. Nothing may write to the file meanwhile.
type integrityCheck struct {
	file    *os.File
	depth   depth
	commit  boltfile.Commit
	reader  *boltfile.Reader
	buckets map[string]boltfile.Bucket
	// format is empty if none could be read.
	format string

	// firstCause is nil for a file that is whole.
	firstCause error
	parts      map[string]*parts
	// wholeStudies holds ids.
	wholeStudies map[string]bool
}

// parts is what was found of one experiment.
type parts struct {
	experiment           *pb.Experiment
	hasPlan, hasAnalysis bool
	earlierAnalyses      int
	// attempts and records are by the attempt's key.
	attempts map[string]*pb.Attempt
	records  map[string]boltfile.Bucket
	damaged  bool
}

// checkIntegrity fails only if it cannot read the file. What it finds is in the result's damage.
func checkIntegrity(file *os.File, depth depth) (*integrityCheck, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, storageError(err)
	}
	c := &integrityCheck{file: file, depth: depth, parts: map[string]*parts{}}
	if !c.findBuckets(info.Size()) {
		return c, nil
	}
	c.walk(meta, func(entry boltfile.Entry) error {
		if bytes.Equal(entry.Key, formatKey) {
			c.format = string(entry.Value)
		}
		return nil
	})
	c.findParts()
	c.findStudies()
	for _, id := range slices.Sorted(maps.Keys(c.parts)) {
		if err := c.checkParts(c.parts[id]); err != nil {
			c.parts[id].damaged = true
			c.note(err)
		}
	}
	c.checkIndex()
	if c.formatIsAtLeast(eventsFormat) {
		c.walk(events, checkEvent)
	}
	return c, nil
}

func (c *integrityCheck) formatIsAtLeast(least int) bool {
	format, err := strconv.Atoi(c.format)
	return err == nil && format >= least
}

func (c *integrityCheck) note(cause error) { c.firstCause = cmp.Or(c.firstCause, cause) }

// damage is nil for a file that is whole.
func (c *integrityCheck) damage(path string) *Damage {
	if c.firstCause == nil {
		return nil
	}
	damage := &Damage{Path: path, Cause: c.firstCause.Error(), Total: c.format == ""}
	for _, id := range slices.Sorted(maps.Keys(c.parts)) {
		if c.parts[id].damaged && !damage.Total {
			damage.Experiments = append(damage.Experiments, id)
		}
	}
	return damage
}

// findBuckets falls back on the commit before the last, which bbolt never overwrites.
func (c *integrityCheck) findBuckets(size int64) (found bool) {
	commits := boltfile.Commits(c.file)
	switch {
	case size == 0:
		c.note(errors.New("it is empty"))
	case len(commits) == 0:
		c.note(errors.New("its first pages are not those of a database"))
	case size < commits[0].Size():
		c.note(fmt.Errorf("it is cut short, to %d of %d bytes", size, commits[0].Size()))
	case len(commits) == 1:
		c.note(errors.New("one of its first two pages has been overwritten, so its last change may be lost"))
	}
	for _, commit := range commits {
		c.commit = commit
		c.reader = boltfile.NewReader(c.file, commit)
		c.buckets = map[string]boltfile.Bucket{}
		freeErr := c.reader.TakeFreePages()
		faults := c.reader.Walk(commit.Root, func(entry boltfile.Entry) {
			if entry.Bucket != nil {
				c.buckets[string(entry.Key)] = *entry.Bucket
			}
		})
		if len(faults) == 0 {
			c.note(freeErr)
			return true
		}
		c.note(fmt.Errorf("%w, so its last change is lost", faults[0].Cause))
	}
	c.buckets = nil
	return false
}

// walk returns the keys of a bucket that are lost.
func (c *integrityCheck) walk(name string, check func(boltfile.Entry) error) (lost []boltfile.Range) {
	bucket, found := c.buckets[name]
	if !found {
		c.note(fmt.Errorf("it has no %s", name))
		return []boltfile.Range{{}}
	}
	noteIn := func(cause error) { c.note(fmt.Errorf("among the %s, %w", name, cause)) }
	for _, fault := range c.reader.Walk(bucket, func(entry boltfile.Entry) {
		if err := check(entry); err != nil {
			noteIn(err)
		}
	}) {
		noteIn(fault.Cause)
		if fault.Lost != nil {
			lost = append(lost, *fault.Lost)
		}
	}
	return lost
}

func (c *integrityCheck) partsOf(id string) *parts {
	if c.parts[id] == nil {
		c.parts[id] = &parts{attempts: map[string]*pb.Attempt{}, records: map[string]boltfile.Bucket{}}
	}
	return c.parts[id]
}

// ownerOf returns the id that a key of an experiment's part starts with.
func ownerOf(key []byte) string {
	id, _, _ := strings.Cut(string(key), "/")
	return id
}

// findParts leaves out the entries that are not whole. Their keys may be damaged too, so it is by what is missing
// that an experiment is found to be damaged.
func (c *integrityCheck) findParts() {
	c.walk(experiments, c.addExperiment)
	c.walk(plans, c.addPlan)
	c.walk(analyses, c.addAnalysis)
	lostAttempts := c.findAttempts()
	c.walk(records, c.addRecords)
	c.walk(live, c.checkLive)
	c.walk(submissions, verifyChecksum)
	c.walk(tokens, checkMessage[pb.Token])
	c.walk(agents, checkMessage[pb.Agent])
	for id, found := range c.parts {
		first := attemptKey(&pb.AttemptKey{Experiment: id, Block: 1, Attempt: 1})
		last := attemptKey(&pb.AttemptKey{Experiment: id, Block: math.MaxUint32})
		holdsOne := func(lost boltfile.Range) bool { return lost.Overlaps(first, last) }
		found.damaged = slices.ContainsFunc(lostAttempts, holdsOne)
	}
}

// findAttempts returns the keys that may be lost. Nothing else tells of an attempt that has no records, so one that is
// not whole is put down to all the experiments that it could be from.
func (c *integrityCheck) findAttempts() []boltfile.Range {
	var spoiled []boltfile.Range
	var lastWhole []byte
	lost := c.walk(attempts, func(entry boltfile.Entry) error {
		err := c.addAttempt(entry)
		inGap := len(spoiled) > 0 && spoiled[len(spoiled)-1].To == nil
		switch {
		case err == nil && inGap:
			spoiled[len(spoiled)-1].To = justAfter(entry.Key)
		case err != nil && namesItself(entry):
			spoiled = slices.Insert(spoiled, 0, boltfile.Range{From: entry.Key, To: justAfter(entry.Key)})
		case err != nil && !inGap:
			spoiled = append(spoiled, boltfile.Range{From: lastWhole})
		}
		if err == nil {
			lastWhole = entry.Key
		}
		return err
	})
	return append(lost, spoiled...)
}

func justAfter(key []byte) []byte { return slices.Concat(key, []byte{0}) }

// namesItself reports whether a damaged attempt still has the key that it is stored under.
func namesItself(entry boltfile.Entry) bool {
	attempt := &pb.Attempt{}
	if hasChecksum(entry.Value) {
		// The key comes first, and is filled in even if the rest cannot be read.
		_ = proto.Unmarshal(entry.Value[checksumSize:], attempt)
	}
	return bytes.Equal(attemptKey(attempt.Key), entry.Key)
}

var errMisplaced = errors.New("a value is not under its own key")

func verifyChecksum(entry boltfile.Entry) error {
	if entry.Bucket != nil {
		return errMisplaced
	}
	_, err := verifiedContent(entry.Key, entry.Value)
	return err
}

func checkMessage[T any, P pointer[T]](entry boltfile.Entry) error {
	_, err := decodeValue[T, P](entry.Key, entry.Value)
	return cmp.Or(verifyChecksum(entry), err)
}

func (c *integrityCheck) addExperiment(entry boltfile.Entry) error {
	decodeExperiment := decodeValue[pb.Experiment]
	if c.depth == withoutRecords && hasChecksum(entry.Value) {
		decodeExperiment = decodeWithoutEarlierRuns
	}
	e, err := decodeExperiment(entry.Key, entry.Value)
	if err != nil || e.Id != string(entry.Key) || entry.Bucket != nil {
		return cmp.Or(err, errMisplaced)
	}
	c.partsOf(e.Id).experiment = e
	return nil
}

func (c *integrityCheck) addPlan(entry boltfile.Entry) error {
	check := verifyChecksum
	if c.depth == everything {
		check = checkMessage[pb.Snapshot]
	}
	if err := check(entry); err != nil {
		return err
	}
	c.partsOf(string(entry.Key)).hasPlan = true
	return nil
}

func (c *integrityCheck) addAnalysis(entry boltfile.Entry) error {
	if err := verifyChecksum(entry); err != nil {
		return err
	}
	if c.depth == everything && !hasChecksum(entry.Value) {
		if err := checkPacked(entry.Value); err != nil {
			return err
		}
	}
	if id := ownerOf(entry.Key); id == string(entry.Key) {
		c.partsOf(id).hasAnalysis = true
	} else {
		c.partsOf(id).earlierAnalyses++
	}
	return nil
}

func (c *integrityCheck) addAttempt(entry boltfile.Entry) error {
	attempt, err := decodeValue[pb.Attempt](entry.Key, entry.Value)
	if err != nil || !bytes.Equal(attemptKey(attempt.Key), entry.Key) || entry.Bucket != nil {
		return cmp.Or(err, errMisplaced)
	}
	c.partsOf(attempt.Key.GetExperiment()).attempts[string(entry.Key)] = attempt
	return nil
}

func (c *integrityCheck) addRecords(entry boltfile.Entry) error {
	if entry.Bucket == nil {
		return errMisplaced
	}
	c.partsOf(ownerOf(entry.Key)).records[string(entry.Key)] = *entry.Bucket
	return nil
}

func (c *integrityCheck) checkLive(entry boltfile.Entry) error {
	if found := c.parts[string(entry.Key)]; found == nil || !experiment.IsLive(found.experiment) {
		return errors.New("one is not running")
	}
	return nil
}

// checkParts holds an experiment's parts against each other.
func (c *integrityCheck) checkParts(found *parts) error {
	switch {
	case found.experiment == nil:
		return errors.New("an experiment's state is missing")
	case !found.hasPlan:
		return errors.New("an experiment's plan is missing")
	case found.experiment.State == experiment.Finished && !found.hasAnalysis,
		found.earlierAnalyses < len(found.experiment.Extensions):
		return errors.New("an experiment's analysis is missing")
	}
	for key := range found.records {
		if found.attempts[key] == nil {
			return errors.New("an attempt is missing")
		}
	}
	for key, attempt := range found.attempts {
		bucket, hasRecords := found.records[key]
		if !hasRecords && attempt.Cursor > 0 {
			return errRecordsMissing
		}
		// The records of a live experiment are written to, and a small bucket is rewritten with its neighbours.
		if hasRecords && (c.depth == everything || experiment.IsLive(found.experiment) || bucket.Page == 0) {
			if err := c.checkRecords(attempt, bucket); err != nil {
				return fmt.Errorf("among the records, %w", err)
			}
		}
	}
	return nil
}

func (c *integrityCheck) checkRecords(attempt *pb.Attempt, bucket boltfile.Bucket) (err error) {
	var rows uint64
	faults := c.reader.Walk(bucket, func(entry boltfile.Entry) {
		if c.depth == withoutRecords {
			return
		}
		record, recordErr := decodeRecord(attempt.Key, entry.Key, entry.Value)
		err = cmp.Or(err, recordErr)
		if record.GetRow() != nil {
			rows++
		}
	})
	if len(faults) > 0 {
		return faults[0].Cause
	}
	if err == nil && c.depth == everything && rows != attempt.Progress.GetRows() {
		return errRecordsMissing
	}
	return err
}
