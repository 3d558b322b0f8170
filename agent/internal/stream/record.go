package stream

import (
	"net/http"
	"strings"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/text"
)

// maxRecordedBytes is more than a row keeps in the end, so that a secret is whole when it is masked.
const maxRecordedBytes = 8 << 10

// Recording names the response headers and the fields whose values a row keeps.
type Recording struct {
	headers, fields []string
	paths           [][]string
}

// NewRecording takes fields as dotted paths. It returns nil for nothing to keep.
func NewRecording(headers, fields []string) *Recording {
	if len(headers)+len(fields) == 0 {
		return nil
	}
	recording := &Recording{headers: headers, fields: fields}
	for _, field := range fields {
		recording.paths = append(recording.paths, strings.Split(field, "."))
	}
	return recording
}

// recordFields keeps the latest value of each field. A number keeps its digits, which a float would round.
func (r *reader) recordFields(chunk *fastjson.Value) {
	if r.Recording == nil {
		return
	}
	for i, path := range r.Recording.paths {
		switch value := chunk.Get(path...); {
		case !present(value):
		case value.Type() == fastjson.TypeString:
			r.record(r.Recording.fields[i], string(value.GetStringBytes()))
		default:
			r.record(r.Recording.fields[i], value.String())
		}
	}
}

func (r *reader) recordHeaders(header http.Header) {
	if r.Recording == nil {
		return
	}
	for _, name := range r.Recording.headers {
		if values := header.Values(name); len(values) > 0 {
			r.record(name, strings.Join(values, ", "))
		}
	}
}

func (r *reader) record(name, value string) {
	if r.row.Recorded == nil {
		r.row.Recorded = map[string]string{}
	}
	r.row.Recorded[name] = text.Clip(value, maxRecordedBytes)
}
