package trace

import (
	"cmp"
	"errors"
	"strconv"
	"time"

	"github.com/orchestrator/orchestrator/internal/workload/records"
	"github.com/orchestrator/orchestrator/internal/workload/session"
	"github.com/orchestrator/orchestrator/plugins"
)

const sessionColumn = "session_id"

// What the input_length of a session's later turn counts. Replay tools differ.
const (
	wholeLengths = "whole"
	addedLengths = "added"
)

// continuesSession reports whether a record is timed by its session. One with only a time of its own is an arrival.
func continuesSession(fields records.Fields, l layout) bool {
	return hasValue(fields, sessionColumn) &&
		(hasValue(fields, "delay") || hasValue(fields, "delay_ms") || !hasValue(fields, l.Time))
}

// hasValue is false for an empty cell too.
func hasValue(fields records.Fields, name string) bool {
	spelled, err := fields.Text(name)
	return err != nil || spelled != ""
}

// mooncakeRow is a turn. One with no session is a session by itself.
type mooncakeRow struct {
	arrival
	session string
	hasTime bool
	at      place
	// fromTable is set where the record is a table's row.
	fromTable bool
	// previous is the index of the session's row before, or -1.
	previous int
	delay    time.Duration
}

type mooncakeSessions struct {
	rows []mooncakeRow
	// last is the index of each session's last row so far.
	last   map[string]int
	clock  clock
	blocks blocks
}

func newMooncakeSessions(s settings) *mooncakeSessions {
	return &mooncakeSessions{last: map[string]int{}, clock: newClock(), blocks: newBlocks(s.givenBlockTokens())}
}

func (r *sessionReader) addMooncake(at place, fields records.Fields) error {
	m := r.mooncake
	l := r.settings.layoutOf(fields)
	a, requestErr := l.readRequest(fields)
	id, idErr := fields.Text(sessionColumn)
	delay, hasDelay, delayErr := readDelay(fields, l)
	a.line = at.line
	row := mooncakeRow{
		arrival: a, session: id, hasTime: hasValue(fields, l.Time), at: at, fromTable: fields.FromTable,
		previous: -1, delay: delay,
	}
	var timeErr error
	if row.hasTime {
		timeErr = l.readTime(fields, &row.arrival)
	}
	if err := cmp.Or(requestErr, idErr, delayErr, timeErr); err != nil {
		return err
	}
	if previous, continues := m.last[id]; continues && id != "" {
		row.previous = previous
		if before := m.rows[previous]; !hasDelay && row.hasTime && before.hasTime {
			row.delay = gap(before.atUs, row.atUs)
		}
	} else if row.hasTime {
		m.clock.add(row.arrival, l)
	}
	used := append(l.names(), sessionColumn, "delay", "delay_ms")
	for _, name := range append(fields.Others(append(used, outcomeColumns...)...), a.leftOut...) {
		r.leftOut.add(name, at)
	}
	if a.promptTokens == 0 || a.outputTokens == 0 {
		r.assumed.add("a length of 0 is replayed as the shortest possible", at)
	}
	m.blocks.add(a)
	m.last[id] = len(m.rows)
	m.rows = append(m.rows, row)
	return nil
}

func readDelay(fields records.Fields, l layout) (time.Duration, bool, error) {
	name := "delay_ms"
	unit := time.Millisecond
	if !hasValue(fields, name) {
		name = "delay"
		unit = time.Duration(microsecondsIn[cmp.Or(l.timeUnit, "ms")] * float64(time.Microsecond))
	}
	delay, present, err := duration(fields, name, unit)
	if delay < 0 {
		err = errors.New("the delay is negative")
	}
	return delay, present, err
}

// guessLengths tells from the later turns what their lengths count. Three in four must agree: a whole prompt shrinks
// only at a compaction, while what a turn adds is as often shorter than the last as longer.
func guessLengths(rows []mooncakeRow, blockTokens int) (string, doubt) {
	var later, longer, holding int
	for _, row := range rows {
		if row.previous < 0 {
			continue
		}
		before := rows[row.previous]
		later++
		// The answer need not fit too, since a model's reasoning is left out of the history.
		holdsIt := row.promptTokens > before.promptTokens
		if holdsIt {
			longer++
		}
		if len(row.hashIDs) > 0 && len(before.hashIDs) > 0 && before.promptTokens >= blockTokens {
			holdsIt = row.hashIDs[0] == before.hashIDs[0]
		}
		if holdsIt {
			holding++
		}
	}
	isMost := func(turns int) bool { return 4*turns >= 3*later }
	switch {
	case isMost(holding):
		return wholeLengths, doubt{}
	// Prompts that keep growing under new hash ids may be whole ones whose start changes, as with a clock in it.
	case isMost(later-holding) && !isMost(longer):
		return addedLengths, noted("most later turns do not hold the turn before, so their lengths are taken as " +
			"added to the history; set turn_lengths if that is wrong")
	}
	return "", refused("cannot tell whether a turn's length is its whole prompt or only its new tokens (later "+
		"turns: %d; longer than the turn before: %d; able to hold it: %d); set turn_lengths to whole or added",
		later, longer, holding)
}

// checkTotals refuses a table that ends in a spreadsheet's sums, whatever their label.
func checkTotals(rows []mooncakeRow) doubt {
	var above, prompts, outputs int
	for i, row := range rows {
		endsFile := i+1 == len(rows) || rows[i+1].at.file != row.at.file
		if !endsFile {
			above++
			prompts += row.promptTokens
			outputs += row.outputTokens
			continue
		}
		isSum := row.promptTokens == prompts && row.outputTokens == outputs
		if isSum && above > 1 && row.fromTable && row.previous < 0 {
			return refused("the last row, %s, is the sum of the rows above it; delete it if it is a total, or "+
				"else move it up", row.at)
		}
		above, prompts, outputs = 0, 0, 0
	}
	return doubt{}
}

func (r *sessionReader) concludeMooncake() {
	m := r.mooncake
	if totals := checkTotals(m.rows); totals.refuses {
		r.report("path", totals)
		return
	}
	if r.settings.TimeUnit == "" && m.clock.requests > 0 {
		r.report("time_unit", m.clock.checkUnit())
	}
	blockTokens, blockDoubt := m.blocks.size()
	r.report("block_tokens", blockDoubt)
	if blockDoubt.refuses {
		return
	}
	lengths := r.settings.TurnLengths
	if lengths == "" {
		var guess doubt
		lengths, guess = guessLengths(m.rows, blockTokens)
		r.report("turn_lengths", guess)
	}
	added := lengths == addedLengths
	for _, row := range m.rows {
		// Such ids name text in the middle of a prompt, and only a prompt's start can be shared.
		if added && row.previous >= 0 && len(row.hashIDs) > 0 {
			r.leftOut.add("the hash ids of a later turn whose length is added", row.at)
		}
	}
	for _, s := range m.sessions(newPrefixes(blockTokens, true), added) {
		r.addLate(s)
	}
}

func (m *mooncakeSessions) sessions(known *prefixes, added bool) []recordedSession {
	var sessions []recordedSession
	calls := make([]*call, len(m.rows))
	agents := make([]*session.Agent, len(m.rows))
	for i, row := range m.rows {
		turn := &session.Turn{PromptTokens: row.promptTokens, OutputTokens: row.outputTokens, Delay: row.delay}
		if len(row.headers) > 0 {
			turn.Fields = &plugins.Request{Headers: row.headers}
		}
		calls[i] = &call{turn: turn, marks: marksOf(row.hashIDs)}
		if row.previous < 0 {
			agents[i] = &session.Agent{}
			turn.Delay = 0
			sessions = append(sessions, recordedSession{
				id: cmp.Or(row.session, "line "+strconv.Itoa(row.line)), root: agents[i],
				startUs: row.atUs, hasStart: row.hasTime, keepsTime: row.hasTime,
			})
		} else {
			agents[i] = agents[row.previous]
			calls[i].follow(calls[row.previous])
		}
		if added && row.previous >= 0 {
			turn.PromptTokens += turn.Previous.PromptTokens + turn.Previous.OutputTokens
			calls[i].marks = nil
		}
		known.share(calls[i])
		agents[i].Turns = append(agents[i].Turns, turn)
	}
	return sessions
}
