package measure

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/internal/experiment/search"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/internal/workload"
	"github.com/orchestrator/orchestrator/internal/workload/casefile"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// caseBook holds a block's cases. Each arm has them drawn anew, to prove that the workload gives every arm the same.
type caseBook struct {
	schedule *pb.Schedule
	repeat   uint32
	lanes    []*pb.Lane
	sources  map[*pb.Lane]*workload.Source
	sets     map[drawKey]*caseSet
	answers  *tokenizerAnswers
	// file has the cases of every set, and the larger answers of tokenizers.
	file casefile.File
}

// drawKey tells draws apart. Lanes that differ only in their load share theirs.
type drawKey struct {
	source *workload.Source
	seed   uint64
	count  int
	// framing is what changes the token count of a prompt.
	framing string
}

func newCaseBook(schedule *pb.Schedule, block *pb.Block) *caseBook {
	b := &caseBook{schedule: schedule, sources: map[*pb.Lane]*workload.Source{}, sets: map[drawKey]*caseSet{}}
	b.repeat = block.Repeat
	for _, index := range block.Lanes {
		if lane := schedule.Lanes[index]; lane.ReplayOf == "" && !search.Follows(schedule.Lanes, lane) {
			b.lanes = append(b.lanes, lane)
		}
	}
	return b
}

func (b *caseBook) open(ctx context.Context, host workload.Host) error {
	for _, lane := range b.lanes {
		source, err := b.sourceFor(ctx, lane.Workload, host)
		if err != nil {
			return err
		}
		b.sources[lane] = source
		if err := source.Problems(); err != nil {
			return err
		}
		if err := workload.CheckLane(lane, source.Shape); err != nil {
			return source.Blame(fmt.Errorf("lane %s: %w", lane.Name, err))
		}
		if source.Shape.GetTimed() && setsLoad(lane) {
			return source.Blame(fmt.Errorf("it brings its own arrivals, so lane %s cannot set its load", lane.Name))
		}
	}
	return nil
}

// sourceFor opens a workload, unless another lane has the same.
func (b *caseBook) sourceFor(ctx context.Context, spec *pb.Workload, host workload.Host) (*workload.Source, error) {
	for lane, source := range b.sources {
		if proto.Equal(lane.Workload, spec) {
			return source, nil
		}
	}
	return workload.Open(ctx, relocated(spec, b.schedule.Files), host)
}

func setsLoad(lane *pb.Lane) bool {
	hasLevel := lane.Concurrency > 0 || lane.Rate > 0 || lane.Search != nil
	return hasLevel || lane.Rounds > 0 || lane.ReplayLane != "" || lane.ScrapeEachRequest
}

func (b *caseBook) close() {
	for _, source := range b.sources {
		source.Close()
	}
	b.file.Close()
}

func (b *caseBook) key(lane *pb.Lane, phase *pb.Phase) drawKey {
	source := b.sources[lane]
	return drawKey{
		source: source, seed: b.seed(lane, phase), count: workload.Distinct(lane, phase, source.Shape),
		framing: fmt.Sprint(lane.Endpoint, lane.Cache == pb.Cache_CACHE_AS_IS, lane.RequestJson),
	}
}

func (b *caseBook) set(lane *pb.Lane, phase *pb.Phase) *caseSet { return b.sets[b.key(lane, phase)] }

// setsOf lists each of a lane's sets once.
func (b *caseBook) setsOf(lane *pb.Lane) (sets []*caseSet) {
	for _, phase := range lane.Phases {
		if set := b.set(lane, phase); !slices.Contains(sets, set) {
			sets = append(sets, set)
		}
	}
	return sets
}

// draw makes the draws that the arm lacks. With no server, only those that need no new answer from a tokenizer.
func (b *caseBook) draw(ctx context.Context, arm uint32, server *engine.Server) error {
	tried := map[drawKey]bool{}
	for _, lane := range b.lanes {
		for _, phase := range lane.Phases {
			key := b.key(lane, phase)
			earlier := b.sets[key]
			if tried[key] || earlier != nil && earlier.drawnFor[arm] {
				continue
			}
			tried[key] = true
			tokenizer := &rememberingTokenizer{answers: b.answers, file: &b.file, framing: key.framing}
			if server != nil {
				tokenizer.live = server.Tokenizer(lane)
			}
			if err := b.drawSet(ctx, key, arm, tokenizer); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *caseBook) drawSet(ctx context.Context, key drawKey, arm uint32, tokenizer *rememberingTokenizer) error {
	d := &drawing{set: b.sets[key], repeats: b.sets[key] != nil, file: &b.file}
	if !d.repeats {
		d.set = &caseSet{drawnFor: map[uint32]bool{}}
	}
	digest, err := key.source.Draw(ctx, key.seed, key.count, tokenizer, d.take)
	tokenizerErr := tokenizer.firstFailure()
	switch {
	case ctx.Err() != nil:
		// Blame would close the workload, which other arms may still need.
		return context.Cause(ctx)
	case errors.Is(tokenizerErr, errNoServerYet):
		return nil
	case tokenizerErr != nil, d.fileErr != nil:
		return cmp.Or(tokenizerErr, d.fileErr)
	case err != nil:
		return key.source.Blame(err)
	}
	if err := d.finish(digest); err != nil {
		return key.source.Blame(err)
	}
	d.set.drawnFor[arm] = true
	b.sets[key] = d.set
	return nil
}

// relocated points a workload at the files that came from outside the plan's folder, and so have another name here.
func relocated(spec *pb.Workload, files []*pb.File) *pb.Workload {
	spec = proto.CloneOf(spec)
	// The plan has been checked, so this parses.
	settings, _ := jsonobject.Parse(spec.SettingsJson)
	for _, file := range files {
		if file.Name == file.Source {
			continue
		}
		for i, word := range spec.Plugin {
			if path.Clean(word) == file.Source {
				spec.Plugin[i] = file.Name
			}
		}
		for name, encoded := range settings {
			var value string
			if json.Unmarshal(encoded, &value) != nil {
				continue
			}
			if here, names := pathHere(path.Clean(value), file, spec.Use != "" && name == "path"); names {
				settings[name] = jsonobject.Encode(here)
			}
		}
	}
	spec.SettingsJson = string(jsonobject.Encode(settings))
	return spec
}

// pathHere respells a path that names a file, or that may name several and is the file's folder or a glob of it.
func pathHere(value string, file *pb.File, maybeSeveral bool) (here string, namesFile bool) {
	if maybeSeveral && value == path.Dir(file.Source) {
		return path.Dir(file.Name), true
	}
	matches, _ := path.Match(value, file.Source)
	return path.Join(path.Dir(file.Name), path.Base(value)), value == file.Source || maybeSeveral && matches
}
