package dataset

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/experiment/check"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/internal/workload/records"
	"github.com/orchestrator/orchestrator/plugins"
)

// unplayable is why a record that is well formed has no request to send. Such a record is skipped and counted.
type unplayable string

func (u unplayable) Error() string { return string(u) }

// answerFields hold what a model said or should say, and so nothing of the request.
var answerFields = []string{"output", "response", "answer", "completion", "reference"}

// reading makes a case of one record. Whatever field it does not take is named as left out, so none is lost in silence.
type reading struct {
	settings
	fields records.Fields
	taken  []string
	// inBatch is set while the fields are those of a batch record's body.
	inBatch bool

	c *plugins.Case
	// body holds the further fields of the request.
	body      jsonobject.Object
	leftOut   []string
	model     string
	needsChat bool
	questions questionBytes
}

// read makes a case of a record. Its default id is its place among the records, which blank lines do not move.
func (s settings) read(fields records.Fields, ordinal int) (*reading, error) {
	r := &reading{settings: s, fields: fields, taken: slices.Clone(answerFields), body: jsonobject.Object{}}
	r.c = &plugins.Case{Request: &plugins.Request{IgnoreEos: s.IgnoreEOS}}
	readRequest := r.readPlain
	if isBatchRecord(fields) {
		readRequest = r.readBatch
	}
	for _, step := range []func() error{r.readLabels, r.readHeaders, readRequest} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	if r.c.Id == "" || s.Renumber {
		r.c.Id = strconv.Itoa(ordinal)
	}
	r.applyModel()
	if len(r.body) > 0 || r.c.Request.Path != "" {
		r.c.Request.BodyJson = string(jsonobject.Encode(r.body))
	}
	r.leftOut = append(r.leftOut, fields.Others(r.taken...)...)
	return r, cases.Check(r.c)
}

func (r *reading) hasFixedOutput() bool {
	return r.c.Request.IgnoreEos || r.c.Request.MaxTokens == 1
}

// take marks as read the first of the names that the record has, and returns it. It returns "" for none.
func (r *reading) take(names ...string) string {
	name := r.firstPresent(names...)
	if name != "" {
		r.taken = append(r.taken, name)
	}
	return name
}

func (r *reading) firstPresent(names ...string) string {
	for _, name := range names {
		if r.fields.Get(name) != nil {
			return name
		}
	}
	return ""
}

func (r *reading) takeText(names ...string) (string, error) {
	name := r.take(names...)
	if name == "" {
		return "", nil
	}
	return r.fields.Text(name)
}

// peekText returns a field if it is text, and otherwise "". It is for names that other files use for other things.
func (r *reading) peekText(name string) string {
	value := r.fields.Get(name)
	if value == nil || value.Type() != fastjson.TypeString {
		return ""
	}
	return records.TextOf(value)
}

func (r *reading) readLabels() error {
	idNames := namesOr(r.Columns.ID, "id", "custom_id")
	if r.Columns.ID == "" && r.contentName() == "turns" {
		idNames = append(idNames, "question_id")
	}
	id, idErr := r.takeText(idNames...)
	category, categoryErr := r.takeCategory()
	expectName := cmp.Or(r.Columns.Expect, "expect")
	r.take(expectName)
	expect, expectErr := check.Parse(r.fields.Structured(expectName))
	r.c.Id = strings.TrimSpace(id)
	r.c.Category = strings.TrimSpace(category)
	r.c.Expect = expect
	return cmp.Or(idErr, categoryErr, expectErr)
}

// takeCategory leaves out a list of tags under the usual name, which puts a record in no one category.
func (r *reading) takeCategory() (string, error) {
	if r.Columns.Category == "" && structure(r.fields, "category") != nil && r.peekText("category") == "" {
		return "", nil
	}
	return r.takeText(cmp.Or(r.Columns.Category, "category"))
}

func (r *reading) readPlain() error {
	for _, step := range []func() error{r.readSampling, r.readMaxTokens, r.readContent} {
		if err := step(); err != nil {
			return err
		}
	}
	if r.routeTo(r.peekText("url")) {
		r.take("url")
	}
	r.readModel()
	return nil
}

func (r *reading) hasTaken(name string) bool { return slices.Contains(r.taken, name) }
