package trace

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/internal/workload/records"
	"github.com/orchestrator/orchestrator/internal/workload/session"
)

const (
	usualWekaBlockTokens = 64
	// wekaSlack allows for times in whole seconds.
	wekaSlack = time.Second
)

func isWeka(fields records.Fields) bool {
	requests := fields.Get("requests")
	return requests != nil && requests.Type() == fastjson.TypeArray
}

// wekaSession reads one record, which is a whole session.
type wekaSession struct {
	blockTokens int
	calls       []*call
}

func (r *sessionReader) addWeka(at place, fields records.Fields) error {
	id, idErr := fields.Text("id")
	scope, scopeErr := fields.Text("hash_id_scope")
	size, _, sizeErr := fields.Count(cases.MaxTokens, "block_size")
	if err := cmp.Or(idErr, scopeErr, sizeErr); err != nil {
		return err
	}
	if scope != "" && scope != "local" && scope != "global" {
		return fmt.Errorf("hash_id_scope is %q; expected local or global", text.Clip(scope, 40))
	}
	w := &wekaSession{blockTokens: cmp.Or(r.settings.givenBlockTokens(), size, usualWekaBlockTokens)}
	root, err := w.readAgent(fields, 0, 0)
	if err != nil {
		return err
	}
	if root == nil {
		r.skipped.add("a session with no request", at)
		return nil
	}
	known := newPrefixes(w.blockTokens, false)
	if scope == "global" {
		if r.globalPrefixes[w.blockTokens] == nil {
			r.globalPrefixes[w.blockTokens] = newPrefixes(w.blockTokens, true)
		}
		known = r.globalPrefixes[w.blockTokens]
	}
	sortByStart(w.calls)
	for _, c := range w.calls {
		known.share(c)
	}
	return r.add(recordedSession{id: cmp.Or(id, strconv.Itoa(len(r.sessions)+1)), root: root.agent})
}

// readAgent reads a session, or a sub-agent that was started at a time. It returns nil for one with no request.
func (w *wekaSession) readAgent(agent records.Fields, started time.Duration, depth int) (*branch, error) {
	if depth > cases.MaxDepth {
		return nil, errTooDeep
	}
	tools, _, toolsErr := agent.Count(cases.MaxTokens, "tool_tokens")
	system, _, systemErr := agent.Count(cases.MaxTokens, "system_tokens")
	var own []*call
	var declared []*branch
	var origin *time.Duration
	err := agent.EachObject(func(entry records.Fields) error {
		at, err := neededSeconds(entry, "t")
		if err != nil {
			return err
		}
		origin = cmp.Or(origin, new(originOf(at, started)))
		at += *origin
		if string(entry.Get("type").GetStringBytes()) != "subagent" {
			return w.readCall(entry, at, tools+system, &own)
		}
		sub, err := w.readAgent(entry, at, depth+1)
		if sub != nil {
			sub.awaited = string(entry.Get("status").GetStringBytes()) != "async_launched"
			declared = append(declared, sub)
		}
		return err
	}, "requests")
	if err := cmp.Or(toolsErr, systemErr, err); err != nil {
		return nil, err
	}
	if len(own) == 0 && len(declared) > 0 {
		return nil, errors.New("it has sub-agents, and no request of its own that could start them")
	} else if len(own) == 0 {
		return nil, nil
	}
	return timeline{calls: own, slack: wekaSlack}.tree(declared), nil
}

// originOf returns what an agent's times count from, given the first. Some files count a sub-agent's from its own
// start, and others from the session's, where none can come before that start.
func originOf(first, started time.Duration) time.Duration {
	if first < max(started-wekaSlack, started/2) {
		return started
	}
	return 0
}

func (w *wekaSession) readCall(entry records.Fields, at time.Duration, systemTokens int, own *[]*call) error {
	if len(w.calls) == cases.MaxTreeRequests {
		return errTreeTooLarge
	}
	prompt, hasPrompt, promptErr := entry.Count(cases.MaxTokens, "in", "input_length")
	output, hasOutput, outputErr := entry.Count(cases.MaxTokens, "out", "output_length")
	took, _, tookErr := seconds(entry, "api_time")
	thought, hasThought, thoughtErr := seconds(entry, "think_time")
	model, modelErr := entry.Text("model")
	ids, idsErr := readHashIDs(entry, "hash_ids")
	switch err := cmp.Or(promptErr, outputErr, tookErr, thoughtErr, modelErr, idsErr); {
	case err != nil:
		return err
	case !hasPrompt || !hasOutput:
		return errors.New("a request needs its lengths, in and out")
	case (len(ids)-1)*w.blockTokens >= max(1, prompt):
		return fmt.Errorf("it has %d hash ids for %d tokens, so an id cannot stand for %d; set block_tokens",
			len(ids), prompt, w.blockTokens)
	}
	// Where the previous request has no api_time, this one's think time says when it ended.
	if n := len(*own); n > 0 && hasThought && (*own)[n-1].end == (*own)[n-1].start {
		(*own)[n-1].end = max((*own)[n-1].start, at-thought)
	}
	turn := &session.Turn{PromptTokens: prompt, OutputTokens: output, SystemTokens: systemTokens}
	c := &call{turn: turn, start: at, end: at + max(0, took), speaker: model, marks: marksOf(ids)}
	*own = append(*own, c)
	w.calls = append(w.calls, c)
	return nil
}

func neededSeconds(fields records.Fields, name string) (time.Duration, error) {
	at, present, err := seconds(fields, name)
	if err == nil && !present {
		err = fmt.Errorf("it has no %s, only %s", name, text.Clip(strings.Join(fields.Names(), ", "), 200))
	}
	return at, err
}

func seconds(fields records.Fields, name string) (time.Duration, bool, error) {
	return duration(fields, name, time.Second)
}

// duration returns a field that is a number of units, and whether it is there.
func duration(fields records.Fields, name string, unit time.Duration) (time.Duration, bool, error) {
	spelled, err := fields.Text(name)
	if spelled = strings.TrimSpace(spelled); err != nil || spelled == "" {
		return 0, false, err
	}
	number, err := strconv.ParseFloat(spelled, 64)
	if scaled := number * float64(unit); err == nil && math.Abs(scaled) < float64(maxRecordedGap) {
		return time.Duration(math.Round(scaled)), true, nil
	}
	return 0, true, fmt.Errorf("%s is %q; expected a time as a number, such as 12.5", name, text.Clip(spelled, 40))
}
