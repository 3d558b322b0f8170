package stream

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	choicePath        = "choices"
	deltaPath         = choicePath + ".delta"
	furtherChoicePath = choicePath + "[1]"
	// A response may name new fields without end.
	maxUnreadPaths = 32
	maxPathBytes   = 200
)

// unreadFields finds output in fields that the reader does not know. Output is text that comes in chunks of its own:
// a field that every chunk repeats, such as a provider's name, describes the stream.
type unreadFields struct {
	// alone counts, by path, the chunks that had text there and no output that was read.
	alone map[string]int
	// repeated holds those of the paths that a chunk with output had too, and compared is set once that is known.
	repeated map[string]bool
	compared bool
	// besideOutput is the first path of a delta, or a further choice, that was not read.
	besideOutput string
	// firstFinished is the index of the first choice to finish, and severalChoices is set once another has.
	firstFinished  *int
	severalChoices bool
}

// isMetadata holds for the fields whose text is known not to be output.
func isMetadata(name []byte) bool {
	switch string(name) {
	case "id", "object", "model", "system_fingerprint", "service_tier", "role", "name", "type", "channel", "format",
		"obfuscation", "p", "logprobs", "prompt_text", "signature", "annotations", "citations", "extra_content",
		"provider_specific_fields", "finish_reason", "reasoning_details", "thinking_blocks":
		return true
	}
	return bytes.Contains(name, []byte("filter"))
}

// eachText visits the path of every text in a value, other than metadata.
func eachText(value *fastjson.Value, path []byte, visit func(path []byte)) {
	switch value.Type() {
	case fastjson.TypeString:
		if len(value.GetStringBytes()) > 0 {
			visit(path)
		}
	case fastjson.TypeArray:
		for _, element := range value.GetArray() {
			eachText(element, path, visit)
		}
	case fastjson.TypeObject:
		value.GetObject().Visit(func(name []byte, field *fastjson.Value) {
			if present(field) && !isMetadata(name) && len(path)+len(name) < maxPathBytes {
				eachText(field, append(append(path, '.'), name...), visit)
			}
		})
	default:
	}
}

func (u *unreadFields) noteBesideOutput(parent string, name []byte, value *fastjson.Value) {
	if u.besideOutput == "" {
		eachText(value, nil, func([]byte) { u.besideOutput = strings.TrimSuffix(parent+"."+string(name), ".") })
	}
}

// observeSilent takes a chunk that had no output, and does not end the answer.
func (u *unreadFields) observeSilent(chunk *fastjson.Value, room []byte) {
	eachText(chunk, room, func(dotted []byte) {
		if u.alone == nil {
			u.alone = map[string]int{}
			u.repeated = map[string]bool{}
		}
		path := string(dotted[min(1, len(dotted)):])
		if u.alone[path] > 0 || len(u.alone) < maxUnreadPaths {
			u.compared = u.compared && u.alone[path] > 0
			u.alone[path]++
		}
	})
}

// observeOutput takes a chunk that had output. It does no work for a stream that has shown nothing unknown.
func (u *unreadFields) observeOutput(chunk *fastjson.Value, room []byte) {
	if len(u.alone) == 0 || u.compared {
		return
	}
	u.compared = true
	eachText(chunk, room, func(dotted []byte) {
		// A delta's field may bring output of its own beside that which was read.
		if path := string(dotted[1:]); u.alone[path] > 0 && !strings.HasPrefix(path, deltaPath) {
			u.repeated[path] = true
		}
	})
}

// observeFinish finds choices that were read as one. An index alone does not show them: some gateways number chunks.
func (u *unreadFields) observeFinish(index int) {
	u.firstFinished = cmp.Or(u.firstFinished, &index)
	u.severalChoices = u.severalChoices || index != *u.firstFinished
}

// field is nil where everything was read.
func (u *unreadFields) field() *pb.UnreadField {
	if u.severalChoices {
		return &pb.UnreadField{Path: furtherChoicePath, Untimed: true}
	}
	for _, path := range slices.Sorted(maps.Keys(u.alone)) {
		// Outside a choice, a single event may well be a notice, such as the name of the worker.
		if !u.repeated[path] && (u.alone[path] > 1 || strings.HasPrefix(path, choicePath+".")) {
			return &pb.UnreadField{Path: text.Clip(path, maxPathBytes), Untimed: true}
		}
	}
	if u.besideOutput != "" {
		return &pb.UnreadField{Path: text.Clip(u.besideOutput, maxPathBytes)}
	}
	return nil
}
