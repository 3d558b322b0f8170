package trace

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/internal/workload/records"
)

// arrival is one record of a trace.
type arrival struct {
	ordinal int
	line    int
	atUs    int64
	// dated is set where the time was written as a date, and so needs no unit.
	dated        bool
	promptTokens int
	outputTokens int
	hashIDs      []uint64
	headers      map[string]string
	// leftOut names what the record says of its request, and cannot be sent.
	leftOut []string
}

type columns struct {
	Time         string `json:"time"`
	PromptTokens string `json:"prompt_tokens"`
	OutputTokens string `json:"output_tokens"`
	HashIDs      string `json:"hash_ids"`
}

// layout is where a record keeps its values, and what its time counts.
type layout struct {
	name string
	columns
	timeUnit string
}

var (
	presets = []layout{
		{"mooncake", columns{"timestamp", "input_length", "output_length", "hash_ids"}, "ms"},
		{"burstgpt", columns{"Timestamp", "Request tokens", "Response tokens", ""}, "s"},
		{"azure", columns{"TIMESTAMP", "ContextTokens", "GeneratedTokens", ""}, ""},
	}
	plainLayout = layout{columns: columns{"timestamp", "prompt_tokens", "output_tokens", "hash_ids"}}
)

var microsecondsIn = map[string]float64{"s": 1e6, "ms": 1e3, "us": 1, "ns": 1e-3}

// Only year-first dates are taken: 01/02/2024 could be either of two days.
var dateLayouts = []string{time.DateTime, time.DateTime + "Z07:00", time.DateTime + "Z0700", time.DateTime + "Z07"}

func isPreset(name string) bool {
	return slices.ContainsFunc(presets, func(preset layout) bool { return preset.name == name })
}

// layoutOf lays the user's settings over the preset that is named, or that the record's columns show.
func (s settings) layoutOf(fields records.Fields) layout {
	l := s.presetOf(fields)
	l.Time = cmp.Or(s.Columns.Time, l.Time)
	l.PromptTokens = cmp.Or(s.Columns.PromptTokens, l.PromptTokens)
	l.OutputTokens = cmp.Or(s.Columns.OutputTokens, l.OutputTokens)
	l.HashIDs = cmp.Or(s.Columns.HashIDs, l.HashIDs)
	l.timeUnit = cmp.Or(s.TimeUnit, l.timeUnit)
	return l
}

func (s settings) presetOf(fields records.Fields) layout {
	for _, preset := range presets {
		if preset.name == s.Preset || s.Preset == "" && fields.Get(preset.PromptTokens) != nil {
			return preset
		}
	}
	if fields.Get(cmp.Or(s.Columns.PromptTokens, plainLayout.PromptTokens)) != nil {
		return plainLayout
	}
	// The record lacks its prompt's length, and the refusal should call that what the file does.
	for _, preset := range presets {
		if fields.IsNull(preset.PromptTokens) || fields.Get(preset.OutputTokens) != nil {
			return preset
		}
	}
	return plainLayout
}

// require refuses a record that has no value for one of the names.
func require(fields records.Fields, names ...string) error {
	for _, name := range names {
		if fields.IsNull(name) {
			return fmt.Errorf("%s is null; give it a value, or delete the record", name)
		}
		if fields.Get(name) == nil {
			return fields.Lacks(name)
		}
	}
	return nil
}

func (l layout) names() []string {
	return []string{l.Time, l.PromptTokens, l.OutputTokens, l.HashIDs, headersColumn}
}

func (l layout) read(fields records.Fields) (arrival, error) {
	if err := require(fields, l.Time); err != nil {
		return arrival{}, err
	}
	a, err := l.readRequest(fields)
	if err != nil {
		return a, err
	}
	return a, l.readTime(fields, &a)
}

func (l layout) readTime(fields records.Fields, a *arrival) error {
	spelled, err := fields.Text(l.Time)
	if err == nil {
		a.atUs, a.dated, err = parseTime(strings.TrimSpace(spelled), l.timeUnit)
	}
	return err
}

// readRequest reads all of a record but its time.
func (l layout) readRequest(fields records.Fields) (arrival, error) {
	if err := require(fields, l.PromptTokens, l.OutputTokens); err != nil {
		return arrival{}, err
	}
	hashIDs, hashErr := readHashIDs(fields, l.HashIDs)
	prompt, _, promptErr := fields.Count(cases.MaxTokens, l.PromptTokens)
	output, _, outputErr := fields.Count(cases.MaxTokens, l.OutputTokens)
	a := arrival{promptTokens: prompt, outputTokens: output, hashIDs: hashIDs}
	headersErr := a.readHeaders(fields)
	return a, cmp.Or(hashErr, promptErr, outputErr, headersErr)
}

const headersColumn = "headers"

func (a *arrival) readHeaders(fields records.Fields) (err error) {
	if cell := fields.Get(headersColumn); cell == nil || cell.String() == `""` {
		return nil
	}
	var given map[string]json.RawMessage
	if json.Unmarshal(fields.Structured(headersColumn), &given) != nil {
		a.leftOut = []string{headersColumn}
		return nil
	}
	a.headers, a.leftOut, err = cases.RecordHeaders(given)
	return err
}

func readHashIDs(fields records.Fields, name string) ([]uint64, error) {
	if name == "" || fields.Get(name) == nil {
		return nil, nil
	}
	list := fields.Get(name)
	if ids, isBulk := records.BulkNumbers(list.GetStringBytes()); isBulk {
		return ids, nil
	}
	if list.Type() != fastjson.TypeArray {
		var err error
		if list, err = fastjson.ParseBytes(fields.Structured(name)); err != nil || list.Type() != fastjson.TypeArray {
			return nil, fmt.Errorf("%s must be a list of numbers or texts", name)
		}
	}
	ids := make([]uint64, len(list.GetArray()))
	for i, item := range list.GetArray() {
		var err error
		if ids[i], err = item.Uint64(); err != nil {
			ids[i] = hashID(item.String())
		}
	}
	return ids, nil
}

// hashID takes 7, 7.0 and "7" for one id. Any other, such as a negative number or a digest, stands for itself.
func hashID(spelled string) uint64 {
	spelled = strings.TrimSuffix(strings.Trim(spelled, `"`), ".0")
	if id, err := strconv.ParseUint(spelled, 10, 64); err == nil {
		return id
	}
	digest := fnv.New64a()
	digest.Write([]byte(spelled))
	return digest.Sum64()
}

func parseTime(spelled, unit string) (microseconds int64, dated bool, err error) {
	number, err := strconv.ParseFloat(spelled, 64)
	if scaled := number * microsecondsIn[unit]; err == nil && math.Abs(scaled) < 1<<62 {
		if unit == "" {
			return 0, false, fmt.Errorf("the time %s is a number; say in time_unit what it counts", spelled)
		}
		return int64(math.Round(scaled)), false, nil
	}
	date := strings.ReplaceAll(strings.Replace(spelled, "T", " ", 1), "/", "-")
	for _, layout := range dateLayouts {
		if at, err := time.Parse(layout, date); err == nil {
			return at.UnixMicro(), true, nil
		}
	}
	const message = "cannot read the time %q; expected a number such as 12.5, or 2024-05-10 18:15:46.68"
	return 0, false, fmt.Errorf(message, text.Clip(spelled, 40))
}
