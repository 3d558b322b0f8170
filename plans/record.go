package plans

import (
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/serving/header"
	"github.com/orchestrator/orchestrator/internal/text"
)

// maxRecorded bounds what each row may grow by.
const maxRecorded = 16

func (l *loader) checkRecord(record *recordSpec) {
	if count := len(record.Headers) + len(record.Fields); count > maxRecorded {
		l.Fault(record, "record keeps at most %d headers and fields, and this one has %d", maxRecorded, count)
		return
	}
	for i, name := range record.Headers {
		isSame := func(earlier string) bool { return strings.EqualFold(earlier, name) }
		if err := header.Check(name, ""); err != nil {
			l.Fault(&record.Headers[i], "%v", err)
		} else if slices.ContainsFunc(record.Headers[:i], isSame) {
			l.Fault(&record.Headers[i], "record has the header %s twice", name)
		}
	}
	for i, field := range record.Fields {
		switch {
		case !dottedPath.MatchString(field):
			l.Fault(&record.Fields[i], "expected a dotted path such as nvext.worker_id, found %q", text.Clip(field, 60))
		case slices.Contains(record.Fields[:i], field):
			l.Fault(&record.Fields[i], "record has the field %s twice", field)
		case slices.Contains(record.Headers, field):
			l.Fault(&record.Fields[i], "%s is a header too; write that one in other capitals", field)
		}
	}
}
