package stream

import (
	"math"
	"strings"

	"github.com/valyala/fastjson"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// fieldDifference reads a duration out of chunks, from the first to hold each of its fields.
type fieldDifference struct {
	paths  [2][]string
	found  [2]bool
	unitNs int64
	// Timestamps in nanoseconds have more digits than a float keeps.
	whole    int64
	fraction float64
}

func newFieldDifference(spec *pb.ResponseTime) (d fieldDifference) {
	if spec != nil {
		d.paths = [2][]string{strings.Split(spec.Field, "."), strings.Split(spec.Minus, ".")}
		d.found[1], d.unitNs = spec.Minus == "", spec.UnitNs
	}
	return d
}

func (d *fieldDifference) observe(chunk *fastjson.Value) {
	for i, sign := range [2]int64{1, -1} {
		if d.unitNs == 0 || d.found[i] {
			continue
		}
		if value := chunk.Get(d.paths[i]...); value != nil && value.Type() == fastjson.TypeNumber {
			if whole, err := value.Int64(); err == nil {
				d.whole += sign * whole
			} else {
				d.fraction += float64(sign) * value.GetFloat64()
			}
			d.found[i] = true
		}
	}
}

func (d *fieldDifference) nanoseconds() *int64 {
	if value := (float64(d.whole) + d.fraction) * float64(d.unitNs); d.found[0] && d.found[1] && value >= 0 && value < 1e18 {
		return new(int64(math.Round(value)))
	}
	return nil
}
