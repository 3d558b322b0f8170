package workload

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/workload/records"
	"github.com/orchestrator/orchestrator/plugins"
)

type traceSettings struct {
	Path        string       `json:"path" doc:"A JSON Lines, JSON or CSV file with a record for each request."`
	Preset      string       `json:"preset" doc:"mooncake, burstgpt or azure. Found from the columns when absent."`
	Columns     traceColumns `json:"columns" doc:"Your names for time, prompt_tokens, output_tokens and hash_ids."`
	TimeUnit    string       `json:"time_unit" doc:"s, ms, us or ns, for a time column of your own that holds numbers."`
	BlockTokens int          `json:"block_tokens" doc:"The tokens that one hash id stands for."`
	Speed       float64      `json:"speed" doc:"2 replays in half the time."`
	Window      traceWindow  `json:"window" doc:"{from: 10m, to: 20m}, in the trace's own time since its first request."`
	IgnoreEOS   bool         `json:"ignore_eos" doc:"Generate the recorded length whatever the model would do."`
}

type traceColumns struct {
	Time         string `json:"time"`
	PromptTokens string `json:"prompt_tokens"`
	OutputTokens string `json:"output_tokens"`
	HashIDs      string `json:"hash_ids"`
}

type traceWindow struct {
	From offset `json:"from"`
	To   offset `json:"to"`
}

type offset time.Duration

func (o offset) MarshalJSON() ([]byte, error) { return json.Marshal(time.Duration(o).String()) }

func (o *offset) UnmarshalJSON(source []byte) error {
	parsed, err := time.ParseDuration(strings.Trim(string(source), `"`))
	if *o = offset(parsed); err != nil || parsed < 0 {
		return fmt.Errorf("expected a duration with its unit, such as 90s, found %.40s", source)
	}
	return nil
}

type tracePreset struct {
	name    string
	columns traceColumns
	unit    string
}

var tracePresets = []tracePreset{
	{"mooncake", traceColumns{"timestamp", "input_length", "output_length", "hash_ids"}, "ms"},
	{"burstgpt", traceColumns{"Timestamp", "Request tokens", "Response tokens", ""}, "s"},
	{"azure", traceColumns{"TIMESTAMP", "ContextTokens", "GeneratedTokens", ""}, ""},
}

var microsecondsIn = map[string]float64{"s": 1e6, "ms": 1e3, "us": 1, "ns": 1e-3}

// arrival is one record of a trace.
type arrival struct {
	ordinal        int
	atUs           int64
	prompt, output int
	hashIDs        []uint64
}

func trace(dir string) plugins.Workload {
	return plugins.Definition[traceSettings]{
		Name: "trace", Version: "1", Summary: "The arrival times and lengths of a recorded trace, with random words for text.",
		Defaults: traceSettings{Speed: 1, BlockTokens: 512, IgnoreEOS: true},
		Validate: func(ctx context.Context, s traceSettings) (*plugins.Shape, error) {
			if shape := s.check(); shape != nil {
				return shape, nil
			}
			arrivals, problems := s.read(ctx, dir)
			return &plugins.Shape{Problems: problems, Cases: uint32(len(arrivals)), Timed: true, FixedOutput: s.IgnoreEOS}, nil
		},
		Cases: func(ctx context.Context, s traceSettings, draw *plugins.Draw) error {
			arrivals, problems := s.read(ctx, dir)
			if len(problems) > 0 {
				return errors.New(problems[0].GetMessage())
			}
			return s.cases(ctx, arrivals, draw)
		},
	}.Workload()
}

func (s traceSettings) check() *plugins.Shape {
	switch {
	case s.Path == "":
		return plugins.Invalid("path", "trace needs a path")
	case s.Preset != "" && !slices.ContainsFunc(tracePresets, func(p tracePreset) bool { return p.name == s.Preset }):
		return plugins.Invalid("preset", "preset is mooncake, burstgpt or azure")
	case s.TimeUnit != "" && microsecondsIn[s.TimeUnit] == 0:
		return plugins.Invalid("time_unit", "time_unit is s, ms, us or ns")
	case s.Speed < 0.001:
		return plugins.Invalid("speed", "speed must be at least 0.001")
	case s.BlockTokens < 1:
		return plugins.Invalid("block_tokens", "block_tokens must be at least 1")
	case s.Window.To != 0 && s.Window.To <= s.Window.From:
		return plugins.Invalid("window", "the window must end after it starts")
	}
	return nil
}

// read returns the window's arrivals in order. It passes over the file twice, since the first request may be anywhere.
func (s traceSettings) read(ctx context.Context, dir string) (arrivals []arrival, problems []*plugins.Problem) {
	file := records.File{Name: s.Path, Dir: dir, Header: namesOr(s.Columns.Time, "timestamp")}
	first, last := int64(math.MaxInt64), int64(math.MinInt64)
	if problems = checkRecords(ctx, file, func(fields records.Fields) error {
		a, err := s.readArrival(fields)
		first, last = min(first, a.atUs), max(last, a.atUs)
		return err
	}); len(problems) > 0 {
		return nil, problems
	}
	from, to, ordinal := time.Duration(s.Window.From).Microseconds(), time.Duration(s.Window.To).Microseconds(), 0
	problems = checkRecords(ctx, file, func(fields records.Fields) error {
		a, err := s.readArrival(fields)
		ordinal++
		if at := a.atUs - first; at >= from && (to == 0 || at < to) && len(arrivals) <= MaxCases {
			a.ordinal, a.atUs = ordinal, int64(math.Round(float64(at-from)/s.Speed))
			arrivals = append(arrivals, a)
		}
		return err
	})
	switch span := time.Duration(last-first) * time.Microsecond; {
	case len(arrivals) == 0:
		return nil, plugins.Invalid("window", "no request falls in the window; the trace spans %s", span).Problems
	case len(arrivals) > MaxCases:
		return nil, plugins.Invalid("window", "a phase has at most %d requests; choose a window in the trace's %s", MaxCases, span).Problems
	}
	slices.SortStableFunc(arrivals, func(a, b arrival) int { return cmp.Compare(a.atUs, b.atUs) })
	return arrivals, problems
}

func (s traceSettings) preset(fields records.Fields) tracePreset {
	for _, preset := range tracePresets {
		if preset.name == s.Preset || s.Preset == "" && fields.Get(preset.columns.PromptTokens) != nil {
			return preset
		}
	}
	return tracePreset{columns: traceColumns{"timestamp", "prompt_tokens", "output_tokens", "hash_ids"}}
}

func (s traceSettings) readArrival(fields records.Fields) (a arrival, err error) {
	preset := s.preset(fields)
	timeName := cmp.Or(s.Columns.Time, preset.columns.Time)
	promptName := cmp.Or(s.Columns.PromptTokens, preset.columns.PromptTokens)
	outputName := cmp.Or(s.Columns.OutputTokens, preset.columns.OutputTokens)
	for _, name := range []string{timeName, promptName, outputName} {
		if fields.Get(name) == nil {
			return a, fmt.Errorf("the record has no %s, only %s; name yours in columns",
				name, text.Clip(strings.Join(fields.Names(), ", "), 200))
		}
	}
	spelled, timeErr := fields.Text(timeName)
	if timeErr == nil {
		a.atUs, timeErr = parseTime(strings.TrimSpace(spelled), cmp.Or(s.TimeUnit, preset.unit))
	}
	prompt, _, promptErr := fields.Count(maxTokens, promptName)
	output, _, outputErr := fields.Count(maxTokens, outputName)
	// A request that failed is recorded with no tokens, and it still arrived.
	a.prompt, a.output = max(1, prompt), max(1, output)
	if name := cmp.Or(s.Columns.HashIDs, preset.columns.HashIDs); name != "" {
		if ids := fields.Structured(name); ids != nil && json.Unmarshal(ids, &a.hashIDs) != nil {
			return a, fmt.Errorf("%s must be a list of whole numbers", name)
		}
	}
	return a, cmp.Or(timeErr, promptErr, outputErr)
}

func parseTime(spelled, unit string) (microseconds int64, err error) {
	if number, err := strconv.ParseFloat(spelled, 64); err == nil && math.Abs(number*microsecondsIn[unit]) < 1<<62 {
		if unit == "" {
			return 0, fmt.Errorf("the time %s is a number; say in time_unit what it counts", spelled)
		}
		return int64(math.Round(number * microsecondsIn[unit])), nil
	}
	// Only year-first dates are taken: 01/02/2024 could be either of two days.
	for _, layout := range []string{time.DateTime, time.DateTime + "Z07:00", time.DateTime + "Z0700", time.DateTime + "Z07"} {
		if at, err := time.Parse(layout, strings.Replace(spelled, "T", " ", 1)); err == nil {
			return at.UnixMicro(), nil
		}
	}
	return 0, fmt.Errorf("cannot read the time %q; expected a number such as 12.5, or 2024-05-10 18:15:46.68", text.Clip(spelled, 40))
}

func (s traceSettings) cases(ctx context.Context, arrivals []arrival, draw *plugins.Draw) error {
	filler, err := newFiller(ctx, draw.Tokenizer)
	if err != nil {
		return err
	}
	for _, a := range arrivals {
		request, err := filler.fit(ctx, a.prompt, func(words int) string {
			var prompt strings.Builder
			for _, id := range a.hashIDs {
				block := min(words, s.BlockTokens)
				prompt.WriteString(filler.text(^draw.Seed, id, block))
				words -= block
			}
			return (prompt.String() + filler.text(draw.Seed, uint64(a.ordinal), words))[1:]
		})
		if err != nil {
			return err
		}
		request.MaxTokens, request.IgnoreEos = uint32(a.output), s.IgnoreEOS
		if err := draw.Emit(&plugins.Case{Id: strconv.Itoa(a.ordinal), ArrivalUs: a.atUs, Request: request}); err != nil {
			return err
		}
	}
	return nil
}
