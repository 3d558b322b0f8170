package records

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
)

// Fields is a parsed object. Names match whatever their case, and a space matches an underscore.
type Fields struct {
	object *fastjson.Object
	// namesAreNormal spares the usual record a search for each field that it lacks.
	namesAreNormal bool
	// FromTable is that of the record.
	FromTable bool
}

// Parser parses records, reusing its memory: each Fields is valid until the next call.
type Parser struct{ parser fastjson.Parser }

// Parse reads a record.
func (p *Parser) Parse(record Record) (Fields, error) {
	if !utf8.Valid(record.JSON) {
		return Fields{}, errors.New("the record is not UTF-8 text; save the file as UTF-8")
	}
	if len(record.JSON) > maxValues && bytes.Count(record.JSON, []byte(",")) > maxValues {
		return Fields{}, errTooManyValues
	}
	value, err := p.parser.ParseBytes(record.JSON)
	if err != nil || fastjson.ValidateBytes(record.JSON) != nil {
		return Fields{}, fmt.Errorf("not valid JSON: %w", syntaxError(record.JSON))
	}
	fields, err := objectFields(value)
	fields.FromTable = record.FromTable
	return fields, err
}

// syntaxError asks the standard library, which says more clearly what is wrong.
func syntaxError(record []byte) error {
	if err := json.Unmarshal(record, new(json.RawMessage)); err != nil {
		return err
	}
	return errors.New("it nests too deeply")
}

func objectFields(value *fastjson.Value) (Fields, error) {
	object, err := value.Object()
	if err != nil {
		return Fields{}, fmt.Errorf("expected a JSON object, found %s", text.Clip(value.String(), 60))
	}
	fields := Fields{object: object, namesAreNormal: true}
	object.Visit(func(key []byte, _ *fastjson.Value) {
		if NormalName(string(key)) != string(key) {
			fields.namesAreNormal = false
		}
	})
	return fields, nil
}

// NormalName is the spelling under which names match.
func NormalName(name string) string {
	return strings.ToLower(strings.ReplaceAll(strings.TrimSpace(name), " ", "_"))
}

// Get returns the first of the named fields that is there and not null, or nil.
func (f Fields) Get(names ...string) *fastjson.Value {
	for _, name := range names {
		if found := f.find(name); found != nil && found.Type() != fastjson.TypeNull {
			return found
		}
	}
	return nil
}

// IsNull reports whether a field is there with no value, which is how a table's empty cell is exported.
func (f Fields) IsNull(name string) bool { return f.find(name) != nil && f.Get(name) == nil }

func (f Fields) find(name string) *fastjson.Value {
	found := f.object.Get(name)
	if found != nil {
		return found
	}
	name = NormalName(name)
	if f.namesAreNormal {
		return f.object.Get(name)
	}
	f.object.Visit(func(key []byte, value *fastjson.Value) {
		if len(key) >= len(name) && NormalName(string(key)) == name {
			found = value
		}
	})
	return found
}

// Names lists the fields that are not null.
func (f Fields) Names() []string {
	var names []string
	f.object.Visit(func(key []byte, value *fastjson.Value) {
		if value.Type() != fastjson.TypeNull {
			names = append(names, string(key))
		}
	})
	return names
}

// Others lists the fields that are not null and have none of the names. An unnamed column is a data frame's index.
func (f Fields) Others(names ...string) []string {
	used := make([]*fastjson.Value, len(names))
	for i, name := range names {
		used[i] = f.find(name)
	}
	var others []string
	f.object.Visit(func(key []byte, value *fastjson.Value) {
		// Every true is one value, and so is every false.
		isUsed := slices.Contains(used, value) && slices.ContainsFunc(names, func(name string) bool {
			return name == string(key) || NormalName(name) == NormalName(string(key))
		})
		if !isUsed && value.Type() != fastjson.TypeNull && len(key) > 0 && string(key) != "__index_level_0__" {
			others = append(others, string(key))
		}
	})
	return others
}

// Lacks returns the error for a record that has no field of a name that is needed.
func (f Fields) Lacks(name string) error {
	present := text.Clip(strings.Join(f.Names(), ", "), 200)
	return fmt.Errorf("the record has no %s, only %s; name yours in columns", name, present)
}

// Text returns a field that is text or a number, or "" when it is absent.
func (f Fields) Text(names ...string) (string, error) {
	switch value := f.Get(names...); {
	case value == nil:
		return "", nil
	case value.Type() == fastjson.TypeString:
		return TextOf(value), nil
	case value.Type() == fastjson.TypeNumber:
		return value.String(), nil
	default:
		return "", fmt.Errorf("%s must be text, not %s", names[0], text.Clip(value.String(), 60))
	}
}

// TextOf returns a string value as valid UTF-8, which an escape such as \ud800 may keep it from being.
func TextOf(value *fastjson.Value) string {
	content := string(value.GetStringBytes())
	// To check is many times faster than to repair.
	if utf8.ValidString(content) {
		return content
	}
	return strings.ToValidUTF8(content, "\uFFFD")
}

// Where a spreadsheet groups digits with points, 1.000 is a thousand.
var groupedDigits = regexp.MustCompile(`^[1-9]\d{0,2}\.\d{3}$`)

// Count returns a field that is a whole number from 0 to limit, and whether it is there.
func (f Fields) Count(limit int, names ...string) (count int, present bool, err error) {
	spelled, err := f.Text(names...)
	spelled = strings.TrimSpace(spelled)
	if err != nil || spelled == "" {
		return 0, false, err
	}
	number, err := strconv.ParseFloat(spelled, 64)
	isWhole := err == nil && number == math.Trunc(number) && !groupedDigits.MatchString(spelled)
	if !isWhole || number < 0 || number > float64(limit) {
		return 0, true, fmt.Errorf("%s is %q; expected plain digits, up to %d", names[0], text.Clip(spelled, 40), limit)
	}
	return int(number), true, nil
}

// Structured returns a field as JSON. Text that holds a list or an object, as a CSV cell must, counts as that.
func (f Fields) Structured(names ...string) json.RawMessage {
	value := f.Get(names...)
	if value == nil {
		return nil
	}
	if value.Type() != fastjson.TypeString {
		return value.MarshalTo(nil)
	}
	inner := bytes.TrimSpace(value.GetStringBytes())
	if bytes.IndexAny(inner, "[{") == 0 && json.Valid(inner) {
		return bytes.Clone(inner)
	}
	// Once a string has been read, fastjson writes it with Go's escapes, which are not all JSON's.
	return jsonobject.Encode(string(value.GetStringBytes()))
}
