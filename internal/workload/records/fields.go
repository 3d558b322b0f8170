package records

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/text"
)

// Fields is a parsed object. Names match whatever their case, and a space matches an underscore.
type Fields struct{ object *fastjson.Object }

// Parser parses records, reusing its memory: each Fields is valid until the next call.
type Parser struct{ parser fastjson.Parser }

// Parse reads a record.
func (p *Parser) Parse(record []byte) (Fields, error) {
	if !utf8.Valid(record) {
		return Fields{}, errors.New("the record is not UTF-8 text; save the file as UTF-8")
	}
	value, err := p.parser.ParseBytes(record)
	if err != nil || fastjson.ValidateBytes(record) != nil {
		return Fields{}, fmt.Errorf("not valid JSON: %w", syntaxError(record))
	}
	return Object(value)
}

// syntaxError asks the standard library, which says more clearly what is wrong.
func syntaxError(record []byte) error {
	if err := json.Unmarshal(record, new(json.RawMessage)); err != nil {
		return err
	}
	return errors.New("it nests too deeply")
}

// Object returns the fields of a value.
func Object(value *fastjson.Value) (Fields, error) {
	object, err := value.Object()
	if err != nil {
		return Fields{}, fmt.Errorf("expected a JSON object, found %s", text.Clip(value.String(), 60))
	}
	return Fields{object}, nil
}

func normalName(name string) string {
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

func (f Fields) find(name string) *fastjson.Value {
	found := f.object.Get(name)
	if found != nil {
		return found
	}
	name = normalName(name)
	f.object.Visit(func(key []byte, value *fastjson.Value) {
		if len(key) >= len(name) && normalName(string(key)) == name {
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
		return strings.ToValidUTF8(string(value.GetStringBytes()), "\uFFFD"), nil
	case value.Type() == fastjson.TypeNumber:
		return value.String(), nil
	default:
		return "", fmt.Errorf("%s must be text, not %s", names[0], text.Clip(value.String(), 60))
	}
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
	// This comes first: once a string has been read, fastjson no longer writes it as JSON.
	encoded := value.MarshalTo(nil)
	var inner string
	if encoded[0] != '"' || json.Unmarshal(encoded, &inner) != nil {
		return encoded
	}
	inner = strings.TrimSpace(inner)
	if strings.IndexAny(inner, "[{") == 0 && json.Valid([]byte(inner)) {
		return json.RawMessage(inner)
	}
	return encoded
}
