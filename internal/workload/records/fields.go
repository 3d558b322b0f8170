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
		// The standard library says more clearly what is wrong.
		return Fields{}, fmt.Errorf("not valid JSON: %w", errors.Join(json.Unmarshal(record, new(json.RawMessage)), errNested(record)))
	}
	return Object(value)
}

func errNested(record []byte) error {
	if json.Valid(record) {
		return errors.New("it nests too deeply")
	}
	return nil
}

// Object returns the fields of a value.
func Object(value *fastjson.Value) (Fields, error) {
	object, err := value.Object()
	if err != nil {
		return Fields{}, fmt.Errorf("expected a JSON object, found %s", text.Clip(value.String(), 60))
	}
	return Fields{object}, nil
}

func normal(name string) string {
	return strings.ToLower(strings.ReplaceAll(strings.TrimSpace(name), " ", "_"))
}

// Get returns the first of the named fields that is there and not null, or nil.
func (f Fields) Get(names ...string) *fastjson.Value {
	for _, name := range names {
		found := f.object.Get(name)
		if found == nil {
			name = normal(name)
			f.object.Visit(func(key []byte, value *fastjson.Value) {
				if len(key) >= len(name) && normal(string(key)) == name {
					found = value
				}
			})
		}
		if found != nil && found.Type() != fastjson.TypeNull {
			return found
		}
	}
	return nil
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
	if spelled = strings.TrimSpace(spelled); err != nil || spelled == "" {
		return 0, false, err
	}
	number, err := strconv.ParseFloat(spelled, 64)
	if err != nil || number != math.Trunc(number) || number < 0 || number > float64(limit) || groupedDigits.MatchString(spelled) {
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
	if encoded[0] == '"' && json.Unmarshal(encoded, &inner) == nil {
		if inner = strings.TrimSpace(inner); strings.IndexAny(inner, "[{") == 0 && json.Valid([]byte(inner)) {
			return json.RawMessage(inner)
		}
	}
	return encoded
}
