// Package trace is the workload that replays recorded traffic: the arrival times and lengths of requests, or agent
// sessions from WEKA trees, Mooncake records or OpenTelemetry spans.
package trace

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/workload/filler"
	"github.com/orchestrator/orchestrator/internal/workload/session"
	"github.com/orchestrator/orchestrator/plugins"
)

type settings struct {
	Path        string  `json:"path" doc:"A JSON Lines, JSON, CSV or Parquet file; for sessions, a folder or glob."`
	Preset      string  `json:"preset" doc:"mooncake, burstgpt or azure. Found from the columns when absent."`
	Columns     columns `json:"columns" doc:"Your names for time, prompt_tokens, output_tokens and hash_ids."`
	TimeUnit    string  `json:"time_unit" doc:"s, ms, us or ns: what the times count, if not the preset's unit."`
	BlockTokens *int    `json:"block_tokens" doc:"The tokens that one hash id stands for. Default: 512, if that fits."`
	Speed       float64 `json:"speed" doc:"2 replays in half the time."`
	Window      window  `json:"window" doc:"{from: 10m, to: 20m}, in the trace's own time since its first request."`
	IgnoreEOS   bool    `json:"ignore_eos" doc:"Generate the recorded length whatever the model would do."`

	sessionSettings
}

func (s settings) givenBlockTokens() int {
	if s.BlockTokens == nil {
		return 0
	}
	return *s.BlockTokens
}

// window is the part of a trace to replay. With no To, it has no end.
type window struct {
	From offset `json:"from"`
	To   offset `json:"to"`
}

func (w window) holds(sinceFirstUs int64) bool {
	return sinceFirstUs >= w.From.microseconds() && (w.To == 0 || sinceFirstUs < w.To.microseconds())
}

type offset time.Duration

func (o offset) microseconds() int64 { return time.Duration(o).Microseconds() }

func (o offset) MarshalJSON() ([]byte, error) { return json.Marshal(time.Duration(o).String()) }

func (o *offset) UnmarshalJSON(source []byte) error {
	parsed, err := time.ParseDuration(strings.Trim(string(source), `"`))
	if err != nil || parsed < 0 {
		return fmt.Errorf("expected a duration with its unit, such as 90s, found %.40s", source)
	}
	*o = offset(parsed)
	return nil
}

// Workload returns the workload named trace. Its path is relative to dir.
func Workload(dir string) plugins.Workload {
	source := &source{dir: dir}
	return plugins.Definition[settings]{
		Name:     "trace",
		Version:  "2",
		Summary:  "Recorded arrivals and lengths, or agent sessions (WEKA, Mooncake, OpenTelemetry).",
		Defaults: settings{Speed: 1, IgnoreEOS: true},
		Validate: source.validate,
		Cases:    source.draw,
		Next:     session.Next[settings],
	}.Workload()
}

// check returns nil for settings that are sound.
func (s settings) check() *plugins.Shape {
	switch {
	case s.Path == "":
		return plugins.Invalid("path", "trace needs a path")
	case s.Preset != "" && !isPreset(s.Preset):
		return plugins.Invalid("preset", "preset is mooncake, burstgpt or azure")
	case s.TimeUnit != "" && microsecondsIn[s.TimeUnit] == 0:
		return plugins.Invalid("time_unit", "time_unit is s, ms, us or ns")
	case s.Speed < 0.001:
		return plugins.Invalid("speed", "speed must be at least 0.001")
	case s.BlockTokens != nil && *s.BlockTokens < 1:
		return plugins.Invalid("block_tokens", "block_tokens must be at least 1")
	case s.Window.To != 0 && s.Window.To <= s.Window.From:
		return plugins.Invalid("window", "the window must end after it starts")
	}
	return s.sessionSettings.check()
}

func (r *replay) shape() *plugins.Shape {
	tokens := 0
	for _, a := range r.arrivals {
		tokens += a.promptTokens
	}
	return &plugins.Shape{
		Cases:     uint32(len(r.arrivals)),
		Timed:     true,
		SpanUs:    r.arrivals[len(r.arrivals)-1].atUs,
		CaseBytes: uint64(float64(tokens) / float64(len(r.arrivals)) * filler.BytesPerToken),
		Notes:     r.notes,
	}
}

func (r *replay) draw(ctx context.Context, s settings, draw *plugins.Draw) error {
	fill, err := filler.New(ctx, draw)
	if err != nil {
		return err
	}
	for _, a := range r.arrivals {
		build := func(words int) string { return r.prompt(fill, a, words) }
		request, err := fill.Fit(ctx, max(1, a.promptTokens), build)
		if err != nil {
			return err
		}
		request.MaxTokens = uint32(max(1, a.outputTokens))
		request.IgnoreEos = s.IgnoreEOS
		request.Headers = a.headers
		err = draw.Emit(&plugins.Case{Id: strconv.Itoa(a.ordinal), ArrivalUs: a.atUs, Request: request})
		if err != nil {
			return err
		}
	}
	return nil
}

// prompt gives each hash id a block of its own text, so that equal ids make equal prefixes.
func (r *replay) prompt(fill *filler.Filler, a arrival, words int) string {
	var prompt strings.Builder
	for _, id := range a.hashIDs {
		block := min(words, r.blockTokens)
		prompt.WriteString(fill.Shared(id, block))
		words -= block
	}
	prompt.WriteString(fill.Own(uint64(a.ordinal), words))
	return prompt.String()
}
