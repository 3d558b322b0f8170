package records

import (
	"fmt"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/text"
)

// Object returns a field that is an object, and whether it is one.
func (f Fields) Object(names ...string) (Fields, bool) {
	value := f.Get(names...)
	if value == nil || value.Type() != fastjson.TypeObject {
		return Fields{}, false
	}
	object, err := objectFields(value)
	return object, err == nil
}

// EachObject visits the items of a field that is a list of objects, or absent. An error gains the item's place.
func (f Fields) EachObject(visit func(Fields) error, names ...string) error {
	value := f.Get(names...)
	if value == nil {
		return nil
	}
	if value.Type() != fastjson.TypeArray {
		return fmt.Errorf("%s must be a list, not %s", names[0], text.Clip(value.String(), 60))
	}
	for i, item := range value.GetArray() {
		object, err := objectFields(item)
		if err == nil {
			err = visit(object)
		}
		if err != nil {
			return fmt.Errorf("%s[%d]: %w", names[0], i, err)
		}
	}
	return nil
}
