// Package report shows an analysis, and the state of a fleet, to people: in a terminal, as Markdown and as HTML.
//
// Wording and tables are made once, as plain text. Each output escapes them for itself, so that names, answers and
// logs stay text everywhere.
package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

const unknown = "–"

// figure keeps three significant digits, and never an exponent.
func figure(n document.Number) string {
	switch value := float64(n); {
	case !n.Known():
		return unknown
	case value == math.Trunc(value):
		return strconv.FormatFloat(value, 'f', 0, 64)
	default:
		decimals := min(9, max(0, 2-int(math.Floor(math.Log10(math.Abs(value))))))
		return strconv.FormatFloat(value, 'f', decimals, 64)
	}
}

// quantity writes a value in a metric's unit.
func quantity(n document.Number, unit string) string {
	switch {
	case !n.Known():
		return unknown
	case unit == "s" && math.Abs(float64(n)) < 1:
		return figure(1000*n) + " ms"
	case unit == "share":
		return figure(100*n) + "%"
	case strings.HasSuffix(unit, "/s"):
		return figure(n) + "/s"
	case unit == "s", unit == "J":
		return figure(n) + " " + unit
	}
	return figure(n)
}

func valueOf(n document.Number, metricName string) string {
	return quantity(n, metric.Find(metricName).Unit)
}

func percent(n document.Number) string {
	return strings.TrimPrefix(change(n, document.UnitPercent), "+")
}

func isChange(unit string) bool { return unit == document.UnitPercent || unit == document.UnitPoints }

// change writes an estimate or a bound in its interval's unit.
func change(n document.Number, unit string) string {
	switch {
	case !n.Known():
		return unknown
	case unit == document.UnitPercent && math.Abs(float64(n)) >= 1000:
		return fmt.Sprintf("%+.0f%%", n)
	case unit == document.UnitPercent:
		return fmt.Sprintf("%+.1f%%", n)
	case unit == document.UnitPoints:
		return fmt.Sprintf("%+.1f pts", n)
	}
	return quantity(n, unit)
}

func bounds(i document.Interval) string {
	if !i.Low.Known() && !i.High.Known() {
		return unknown
	}
	return change(i.Low, i.Unit) + " to " + change(i.High, i.Unit)
}

func estimate(i document.Interval) string {
	if !i.Low.Known() {
		return change(i.Estimate, i.Unit)
	}
	return change(i.Estimate, i.Unit) + " (" + bounds(i) + ")"
}

func level(share float64) string {
	return strconv.FormatFloat(math.Floor(share*1e5+1e-6)/1e3, 'f', -1, 64) + "%"
}
