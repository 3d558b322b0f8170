package trace

import (
	"math"
	"time"
)

// Files of other origins borrow a preset's columns and count in other units. These rates, in requests a second, say
// when to doubt a unit that the user did not give.
const (
	// Above this, few deployments are recorded.
	unlikelyRate = 200
	// Below this, fractions of a millisecond are believed: as seconds they would be minutes between requests.
	sparseRate = 10
	// Below this, a request in five minutes, a trace is more likely to count in a smaller unit.
	idleRate = 1.0 / (5 * 60)
	// Below this, a request a day, the times count something far smaller than the unit.
	impossibleRate = 1.0 / (24 * 60 * 60)
)

// clock follows the times of a trace.
type clock struct {
	firstUs, lastUs int64
	requests        int
	// unit is empty for dates.
	unit string
	// fractionLine is the first line whose time has a fraction of a millisecond.
	fractionLine int
}

func newClock() clock { return clock{firstUs: math.MaxInt64, lastUs: math.MinInt64} }

func (c *clock) add(a arrival, l layout) {
	c.firstUs = min(c.firstUs, a.atUs)
	c.lastUs = max(c.lastUs, a.atUs)
	c.requests++
	if !a.dated {
		c.unit = l.timeUnit
	}
	if c.fractionLine == 0 && a.atUs%1000 != 0 {
		c.fractionLine = a.line
	}
}

func (c *clock) span() time.Duration { return time.Duration(c.lastUs-c.firstUs) * time.Microsecond }

// checkUnit holds a preset's unit against the times.
func (c *clock) checkUnit() doubt {
	if c.unit == "" || c.firstUs == c.lastUs {
		return doubt{}
	}
	if unit := epochUnit(float64(c.firstUs) / microsecondsIn[c.unit]); unit != "" && unit != c.unit {
		return refused("these columns usually count in %s, but the times look like Unix time in %s; "+
			"say which with time_unit", c.unit, unit)
	}
	// A wrong unit can make the span too long for a Duration.
	rate := float64(c.requests-1) / (float64(c.lastUs-c.firstUs) / 1e6)
	switch {
	case rate < impossibleRate:
		return refused("its times are read as %s, which puts over a day between requests; say what they count "+
			"with time_unit", c.unit)
	case c.unit == "ms" && c.fractionLine > 0 && rate > sparseRate:
		return refused("these columns usually count whole ms, but line %d has a fraction, as seconds do. The trace "+
			"spans %s with time_unit: ms, and %s with time_unit: s; say which", c.fractionLine, c.span(), 1000*c.span())
	case c.unit == "ms" && c.fractionLine > 0:
		return noted("its times are read as ms, though line %d has a fraction, as seconds do; set time_unit if that "+
			"is wrong", c.fractionLine)
	case rate < idleRate:
		return noted("its times are read as %s, which puts %.0f minutes between requests; set time_unit if that is "+
			"wrong", c.unit, 1/rate/60)
	case rate > unlikelyRate:
		return noted("its times are read as %s, which makes %.0f requests a second; set time_unit if that is wrong",
			c.unit, rate)
	}
	return doubt{}
}

// epochUnit returns the unit in which a number is a Unix time of this century, or "".
func epochUnit(number float64) string {
	for unit, microseconds := range microsecondsIn {
		if seconds := number * microseconds / 1e6; seconds >= 1e9 && seconds < 4e9 {
			return unit
		}
	}
	return ""
}
