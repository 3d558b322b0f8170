// Package defect finds what is wrong with the form of an answer, in any language and without knowing the right one.
//
// Healthy models also loop on prompts of random words, so one defect proves nothing. The analysis compares how often
// each arm has them.
package defect

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"math/bits"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Of returns an answer's defect, or DEFECT_UNSPECIFIED if it has none.
func Of(answer *plugins.Answer) pb.Defect {
	inEither := func(holds func([]byte) bool) bool { return holds(answer.Text) || holds(answer.Reasoning) }
	wasCut := answer.FinishReason == "length"
	switch {
	case inEither(func(text []byte) bool { return isBroken(text, wasCut) }):
		return pb.Defect_DEFECT_BROKEN_TEXT
	case hasBadArguments(answer.ToolCalls, wasCut):
		return pb.Defect_DEFECT_TOOL_ARGUMENTS
	case inEither(loops):
		return pb.Defect_DEFECT_LOOP
	case inEither(mixesScripts):
		return pb.Defect_DEFECT_MIXED_SCRIPTS
	}
	return pb.Defect_DEFECT_UNSPECIFIED
}

// isBroken excuses the last character of an answer that max_tokens cut, since a token may be part of a character.
func isBroken(text []byte, wasCut bool) bool {
	at := bytes.IndexRune(text, utf8.RuneError)
	if at < 0 {
		return false
	}
	return !wasCut || at == 0 || utf8.RuneCount(text[at:]) >= utf8.UTFMax ||
		len(bytes.TrimRight(text[at:], string(utf8.RuneError))) > 0
}

// hasBadArguments excuses a last call that max_tokens cut, if it is the start of some JSON. A tool may take none.
func hasBadArguments(calls []*plugins.ToolCall, wasCut bool) bool {
	for i, call := range calls {
		if strings.TrimSpace(call.Arguments) == "" || json.Valid([]byte(call.Arguments)) {
			continue
		}
		err := json.NewDecoder(strings.NewReader(call.Arguments)).Decode(new(json.RawMessage))
		if isUnfinished := errors.Is(err, io.ErrUnexpectedEOF); !isUnfinished || !wasCut || i < len(calls)-1 {
			return true
		}
	}
	return false
}

const (
	// runBytes is about three words of English, or five characters of Chinese, which has no spaces to count words by.
	runBytes = 16
	// endBytes bounds the work on a long answer. A loop, once begun, goes on to the end.
	endBytes = 1024
	// leastRuns keeps a short answer such as "no, no, no" from being a loop.
	leastRuns = 8
)

// loops reports whether under half of the runs of bytes at the end of a text are distinct.
func loops(text []byte) bool {
	text = text[max(0, len(text)-endBytes):]
	runs := len(text) - runBytes + 1
	if runs < leastRuns {
		return false
	}
	// A set of hashes in a bitmap. It has 32 bits for each run, so collisions take under 2% off the count.
	var seen [32 * endBytes / 64]uint64
	distinct := 0
	for at := range runs {
		first, second := binary.LittleEndian.Uint64(text[at:]), binary.LittleEndian.Uint64(text[at+8:])
		hash := ((first*0x9e3779b97f4a7c15)>>7 ^ second) * 0xff51afd7ed558ccd >> 49
		if word, bit := &seen[hash/64], uint64(1)<<(hash%64); *word&bit == 0 {
			*word |= bit
			distinct++
		}
	}
	return 2*distinct < runs
}

// scripts groups the writing systems that one language mixes.
var scripts = [][]*unicode.RangeTable{
	{unicode.Latin}, {unicode.Han, unicode.Hiragana, unicode.Katakana}, {unicode.Hangul}, {unicode.Cyrillic},
	{unicode.Arabic}, {unicode.Hebrew}, {unicode.Thai}, {unicode.Devanagari},
}

const (
	// Two scripts are usual: most languages quote English terms.
	leastScripts = 3
	// lettersPerChange is about two tokens. A translation stays in each script for longer.
	lettersPerChange = 12
	leastChanges     = 6
)

// mixesScripts reports whether a text looks like tokens drawn at random from a multilingual vocabulary.
func mixesScripts(text []byte) bool {
	var used uint
	var letters, changes, current int
	for _, character := range string(text[max(0, len(text)-endBytes):]) {
		if !unicode.IsLetter(character) {
			continue
		}
		letters++
		if character < utf8.RuneSelf && current == 0 {
			used |= 1
			continue
		}
		script := slices.IndexFunc(scripts, func(group []*unicode.RangeTable) bool {
			return unicode.In(character, group...)
		})
		if script < 0 {
			continue
		}
		used |= 1 << script
		if script != current {
			current = script
			changes++
		}
	}
	return bits.OnesCount(used) >= leastScripts && changes >= max(leastChanges, letters/lettersPerChange)
}
