package stream

import (
	"math"
	"strings"

	"github.com/valyala/fastjson"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// fieldDifference reads a duration out of chunks, from the first to hold each of its fields.
type fieldDifference struct {
	field, minus numberField
	unitNs       int64
}

// numberField keeps whole numbers apart, since timestamps in nanoseconds have more digits than a float keeps.
type numberField struct {
	path     []string
	found    bool
	whole    int64
	fraction float64
}

func newFieldDifference(spec *pb.ResponseTime) fieldDifference {
	if spec == nil {
		return fieldDifference{}
	}
	return fieldDifference{
		field:  numberField{path: strings.Split(spec.Field, ".")},
		minus:  numberField{path: strings.Split(spec.Minus, "."), found: spec.Minus == ""},
		unitNs: spec.UnitNs,
	}
}

func (d *fieldDifference) observe(chunk *fastjson.Value) {
	if d.unitNs != 0 {
		d.field.observe(chunk)
		d.minus.observe(chunk)
	}
}

func (f *numberField) observe(chunk *fastjson.Value) {
	if f.found {
		return
	}
	value := chunk.Get(f.path...)
	if value == nil || value.Type() != fastjson.TypeNumber {
		return
	}
	f.found = true
	if whole, err := value.Int64(); err == nil {
		f.whole = whole
	} else {
		f.fraction = value.GetFloat64()
	}
}

func (d *fieldDifference) nanoseconds() *int64 {
	if !d.field.found || !d.minus.found {
		return nil
	}
	units := float64(d.field.whole-d.minus.whole) + (d.field.fraction - d.minus.fraction)
	if value := units * float64(d.unitNs); value >= 0 && value < 1e18 {
		return new(int64(math.Round(value)))
	}
	return nil
}
