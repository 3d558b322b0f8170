// Package figure writes numbers, intervals and times as every report and list shows them.
package figure

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

// Unknown stands for a number that is null.
const Unknown = "–"

// Plain keeps three significant digits, and never an exponent.
func Plain(n document.Number) string {
	switch value := float64(n); {
	case !n.Known():
		return Unknown
	case value == math.Trunc(value):
		return strconv.FormatFloat(value, 'f', 0, 64)
	default:
		decimals := min(9, max(0, 2-int(math.Floor(math.Log10(math.Abs(value))))))
		return strconv.FormatFloat(value, 'f', decimals, 64)
	}
}

// Quantity writes a value in a metric's unit.
func Quantity(n document.Number, unit string) string {
	switch {
	case !n.Known():
		return Unknown
	case unit == "s" && math.Abs(float64(n)) < 1:
		return Plain(1000*n) + " ms"
	case unit == "share":
		return Plain(100*n) + "%"
	case unit == "tokens/s":
		return Plain(n) + " tok/s"
	case unit == "requests/s":
		return Plain(n) + " requests/s"
	case strings.HasSuffix(unit, "/s"):
		return Plain(n) + "/s"
	case unit == "s", unit == "J":
		return Plain(n) + " " + unit
	}
	return Plain(n)
}

// Of writes a value of the named metric.
func Of(n document.Number, metricName string) string {
	return Quantity(n, metric.Find(metricName).Unit)
}

// Percent writes a size in percent, with no plus sign.
func Percent(n document.Number) string {
	return strings.TrimPrefix(Change(n, document.UnitPercent), "+")
}

// IsChange reports whether a unit is one of relative change.
func IsChange(unit string) bool { return unit == document.UnitPercent || unit == document.UnitPoints }

// Change writes an estimate or a bound in its interval's unit.
func Change(n document.Number, unit string) string {
	switch {
	case !n.Known():
		return Unknown
	case unit == document.UnitPercent && math.Abs(float64(n)) >= 1000:
		return fmt.Sprintf("%+.0f%%", n)
	case unit == document.UnitPercent:
		return fmt.Sprintf("%+.1f%%", n)
	case unit == document.UnitPoints:
		return fmt.Sprintf("%+.1f pts", n)
	}
	return Quantity(n, unit)
}

// Size writes how large a change is, with no sign and no idle decimal.
func Size(n document.Number, unit string) string {
	size := strings.TrimLeft(Change(n, unit), "+-")
	return strings.NewReplacer(".0%", "%", ".0 pts", " points", " pts", " points").Replace(size)
}

// TooFewPairs stands for an interval that says nothing.
const TooFewPairs = "too few pairs"

// IsTooWide holds for an interval that allows both a fall and an elevenfold rise, as that of two pairs often does.
func IsTooWide(i document.Interval) bool {
	return i.Unit == document.UnitPercent && i.Low < 0 && i.High >= 1000
}

// Bounds writes an interval's ends.
func Bounds(i document.Interval) string {
	switch {
	case !i.Low.Known() && !i.High.Known():
		return Unknown
	case IsTooWide(i):
		return TooFewPairs
	}
	return Change(i.Low, i.Unit) + " to " + Change(i.High, i.Unit)
}

// Estimate writes an estimate with its bounds.
func Estimate(i document.Interval) string {
	if !i.Low.Known() {
		return Change(i.Estimate, i.Unit)
	}
	return Change(i.Estimate, i.Unit) + " (" + Bounds(i) + ")"
}

// InWords writes an estimate for a sentence, which must say what its bounds are.
func InWords(i document.Interval) string {
	switch {
	case !i.Low.Known():
		return Change(i.Estimate, i.Unit)
	case IsTooWide(i):
		return Change(i.Estimate, i.Unit) + " (" + TooFewPairs + " of launches for a confidence interval)"
	}
	return Change(i.Estimate, i.Unit) + " (confidence interval " + Bounds(i) + ")"
}

// Level writes a confidence level, rounded down.
func Level(share float64) string {
	return strconv.FormatFloat(math.Floor(share*1e5+1e-6)/1e3, 'f', -1, 64) + "%"
}

// Name names a statistic of a metric by its key. The mean goes without saying.
func Name(stat, metricName string) string { return strings.TrimPrefix(stat+" "+metricName, "mean ") }

// Time writes a time in UTC, and nothing for one that is not set.
func Time(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02 15:04:05Z")
}
