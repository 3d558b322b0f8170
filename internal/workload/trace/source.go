package trace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"strings"
	"sync"

	"github.com/orchestrator/orchestrator/internal/system/workdir"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/internal/workload/records"
	"github.com/orchestrator/orchestrator/plugins"
)

// recording is a trace that has been read.
type recording interface {
	shape() *plugins.Shape
	draw(ctx context.Context, s settings, draw *plugins.Draw) error
}

// source reads traces from a folder.
type source struct {
	dir string

	mu sync.Mutex
	// The last sessions are kept, since they take far less memory than their files take time.
	sessions *sessionTrace
	settings string
}

func (o *source) validate(ctx context.Context, s settings) (*plugins.Shape, error) {
	if invalid := s.check(); invalid != nil {
		return invalid, nil
	}
	r, problems := o.read(ctx, s)
	if len(problems) > 0 {
		return &plugins.Shape{Problems: problems}, nil
	}
	shape := r.shape()
	shape.FixedOutput = s.IgnoreEOS
	return shape, nil
}

func (o *source) draw(ctx context.Context, s settings, draw *plugins.Draw) error {
	r, problems := o.read(ctx, s)
	if len(problems) > 0 {
		return errors.New(problems[0].GetMessage())
	}
	return r.draw(ctx, s, draw)
}

func (o *source) read(ctx context.Context, s settings) (recording, []*plugins.Problem) {
	o.mu.Lock()
	defer o.mu.Unlock()
	key := string(jsonobject.Encode(s))
	if o.sessions != nil && o.settings == key {
		return o.sessions, nil
	}
	files, err := s.files(o.dir)
	if err != nil {
		return nil, plugins.Invalid("path", "%v", err).Problems
	}
	flat := files[0]
	for i := range files {
		files[i].Bulk = "hash_ids"
	}
	isSessions, problems := s.holdsSessions(ctx, files[0])
	switch {
	case isSessions:
		o.sessions, problems = s.readSessions(ctx, files)
		o.settings = key
		return o.sessions, problems
	case len(files) == 1 && s.sessionSettings == (sessionSettings{}):
		return s.read(ctx, flat)
	case len(problems) > 0:
		return nil, problems
	case len(files) > 1:
		const message = "%s is a trace of single requests, which must be in one file; %s has %d"
		return nil, plugins.Invalid("path", message, files[0].Name, s.Path, len(files)).Problems
	}
	const message = "%s has no sessions, so timed, scale, turn_lengths and the max_ settings do not apply"
	return nil, plugins.Invalid("path", message, s.Path).Problems
}

// sniffedRecords is how far to look for a Mooncake session's second turn.
const sniffedRecords = 10_000

// holdsSessions also returns the problems of a file whose start cannot be read.
func (s settings) holdsSessions(ctx context.Context, file records.File) (bool, []*plugins.Problem) {
	found := false
	seen := 0
	problems := file.Check(ctx, func(_ int, fields records.Fields) error {
		found = isWeka(fields) || isOTel(fields) || continuesSession(fields, s.layoutOf(fields))
		if seen++; found || seen == sniffedRecords {
			return records.ErrWholeFile
		}
		return nil
	})
	if seen == sniffedRecords {
		return found, nil
	}
	return found, problems
}

var dataFile = regexp.MustCompile(`(?i)\.(json|jsonl|ndjson|csv|tsv|parquet)(\.gz|\.gzip)?$`)

// files returns the path's file, or in order of name those that its last part matches, or the data files of its folder.
func (s settings) files(dir string) ([]records.File, error) {
	header := []string{cmp.Or(s.Columns.Time, "timestamp"), sessionColumn}
	info, err := os.Stat(workdir.Resolve(dir, s.Path))
	folder, pattern := path.Split(s.Path)
	if err == nil && info.IsDir() {
		folder, pattern = s.Path, ""
	} else if err == nil || !strings.ContainsAny(pattern, "*?[") {
		return []records.File{{Name: s.Path, Dir: dir, Header: header}}, nil
	}
	entries, err := os.ReadDir(workdir.Resolve(dir, cmp.Or(folder, ".")))
	if err != nil {
		return nil, err
	}
	var files []records.File
	for _, entry := range entries {
		matches, _ := path.Match(pattern, entry.Name())
		isHidden := strings.HasPrefix(entry.Name(), ".")
		if !entry.IsDir() && !isHidden && (matches || pattern == "" && dataFile.MatchString(entry.Name())) {
			files = append(files, records.File{Name: path.Join(folder, entry.Name()), Dir: dir, Header: header})
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s has no JSON, CSV or Parquet file; folders inside it are not read", s.Path)
	}
	return files, nil
}
