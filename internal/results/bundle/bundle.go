// Package bundle keeps a whole experiment in a folder or a zip file, from which its analysis can be made again.
//
//	SHA256SUMS                        every other file, as sha256sum writes them
//	FORMAT                            orchestrator-bundle/v1
//	plan.yaml                         with its values and seed, to submit again
//	schedule.json, experiment.json    Schedule, and the rest of Snapshot, as protobuf JSON
//	records/BLOCK-ATTEMPT.pb          length-delimited Record messages
//	logs/BLOCK-ATTEMPT/LAUNCH.log     and LAUNCH/ROLE/REPLICA.log or LAUNCH/node/N.log on a gang
//	artifacts/BLOCK-ATTEMPT/LAUNCH/NAME
package bundle

import (
	"archive/zip"
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment/upgrade"
	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	"github.com/orchestrator/orchestrator/internal/system/blob"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	format         = "orchestrator-bundle/v1"
	formatFile     = "FORMAT"
	sumsFile       = "SHA256SUMS"
	planFile       = "plan.yaml"
	scheduleFile   = "schedule.json"
	experimentFile = "experiment.json"
	maxIndexBytes  = 256 << 20
)

// ErrNotBundle is returned for a file that is no zip archive.
var ErrNotBundle = errors.New("not a bundle")

// Bundle is an experiment with its records.
type Bundle struct {
	Snapshot *pb.Snapshot
	files    fs.FS
	release  func() error
}

// Close releases the bundle's files.
func (b *Bundle) Close() error { return b.release() }

func recordsFile(key *pb.AttemptKey) string {
	return fmt.Sprintf("records/%d-%d.pb", key.Block, key.Attempt)
}

// Open opens a bundle, packed or unpacked, and checks every file against its hash.
func Open(path string) (*Bundle, error) {
	b, err := openFiles(path)
	if err != nil {
		return nil, err
	}
	if err := b.load(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), b.Close())
	}
	return b, nil
}

// IsIn reports whether the files are a bundle's, whole or not.
func IsIn(files fs.FS) bool { return (&Bundle{files: files}).checkFormat() == nil }

func openFiles(path string) (*Bundle, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return &Bundle{files: os.DirFS(path), release: func() error { return nil }}, nil
	}
	archive, err := zip.OpenReader(path)
	if errors.Is(err, zip.ErrFormat) {
		return nil, ErrNotBundle
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &Bundle{files: archive, release: archive.Close}, nil
}

func (b *Bundle) load() error {
	if err := b.checkFormat(); err != nil {
		return err
	}
	if err := b.checkSums(); err != nil {
		return err
	}
	b.Snapshot = &pb.Snapshot{}
	if err := b.readJSON(experimentFile, b.Snapshot); err != nil {
		return err
	}
	b.Snapshot.Schedule = &pb.Schedule{}
	if err := b.readJSON(scheduleFile, b.Snapshot.Schedule); err != nil {
		return err
	}
	return checkSnapshot(b.Snapshot)
}

func (b *Bundle) read(name string) ([]byte, error) {
	file, err := b.files.Open(name)
	if err != nil {
		return nil, fmt.Errorf("not a whole bundle: %w", err)
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxIndexBytes))
}

func (b *Bundle) readJSON(name string, message proto.Message) error {
	content, err := b.read(name)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if err := protojson.Unmarshal(content, message); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	upgrade.Message(message)
	return nil
}

// sums hashes every file but the list of hashes.
func (b *Bundle) sums() (map[string]string, error) {
	sums := map[string]string{}
	err := fs.WalkDir(b.files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name == sumsFile {
			return err
		}
		hash, err := b.hash(name)
		if err != nil {
			return fmt.Errorf("%s has changed or cannot be read: %w", name, err)
		}
		sums[name] = hash
		return nil
	})
	return sums, err
}

func (b *Bundle) hash(name string) (string, error) {
	file, err := b.files.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash, _, err := blob.Hash(file)
	return hash, err
}

func (b *Bundle) checkFormat() error {
	stated, err := b.read(formatFile)
	if err != nil {
		return err
	}
	if found := strings.TrimSpace(string(stated)); found != format {
		return fmt.Errorf("its format is %.60q, and this build reads %s", found, format)
	}
	return nil
}

func (b *Bundle) checkSums() error {
	listed, err := b.read(sumsFile)
	if err != nil {
		return err
	}
	unlisted, err := b.sums()
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(listed)) {
		stated, name, _ := strings.Cut(strings.TrimSpace(line), "  ")
		actual, exists := unlisted[name]
		if !exists {
			return fmt.Errorf("%s is missing", name)
		}
		if actual != stated {
			return fmt.Errorf("%s has changed: its hash is not the one in %s", name, sumsFile)
		}
		delete(unlisted, name)
	}
	if len(unlisted) > 0 {
		return fmt.Errorf("%s was added: %s does not list it", slices.Sorted(maps.Keys(unlisted))[0], sumsFile)
	}
	return nil
}

// Plan returns the plan that was run, with its text. Its credentials are masked, and its files are only listed.
func (b *Bundle) Plan() (plan *pb.Plan, err error) {
	plan = cmp.Or(proto.CloneOf(b.Snapshot.Plan), &pb.Plan{})
	plan.Text, err = b.read(planFile)
	return plan, err
}

// Records yields an attempt's records in order.
func (b *Bundle) Records(attempt *pb.Attempt) iter.Seq2[*pb.Record, error] {
	return func(yield func(*pb.Record, error) bool) {
		name := recordsFile(attempt.Key)
		file, err := b.files.Open(name)
		if err != nil {
			yield(nil, err)
			return
		}
		defer file.Close()
		reader := bufio.NewReaderSize(file, 256<<10)
		options := protodelim.UnmarshalOptions{MaxSize: connect.MaxMessageBytes}
		for {
			record := &pb.Record{}
			err := options.UnmarshalFrom(reader, record)
			if errors.Is(err, io.EOF) {
				return
			}
			if err != nil {
				yield(nil, fmt.Errorf("%s: %w", name, err))
				return
			}
			upgrade.Message(record)
			if !yield(record, nil) {
				return
			}
		}
	}
}

// Pack writes the bundle as a zip archive.
func (b *Bundle) Pack(to io.Writer) error {
	sums, err := b.sums()
	if err != nil {
		return err
	}
	archive := zip.NewWriter(to)
	list, err := archive.Create(sumsFile)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		fmt.Fprintf(list, "%s  %s\n", sums[name], name)
	}
	return errors.Join(archive.AddFS(b.files), archive.Close())
}
