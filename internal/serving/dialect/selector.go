package dialect

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Selector picks series of a counter as PromQL does: name, or name{label="value",other!="value"}.
type Selector struct {
	Name    string
	Filters []LabelFilter
}

// LabelFilter keeps the series whose label has a value, or with Not those whose label has any other.
type LabelFilter struct {
	Label, Value string
	Not          bool
}

var labelFilter = regexp.MustCompile(`^\s*([a-zA-Z_]\w*)\s*(!?=)\s*("(?:[^"\\]|\\.)*"|'[^']*')\s*(?:,\s*|$)`)

// ParseSelector reads what a plan's counters give for a role.
func ParseSelector(written string) (Selector, error) {
	name, filters, hasFilters := strings.Cut(strings.TrimSpace(written), "{")
	selector := Selector{Name: strings.TrimSpace(name)}
	filters, isClosed := strings.CutSuffix(filters, "}")
	malformed := fmt.Errorf(`%.200q is no counter; write name, name{label="value"} or name{label!="value"}`, written)
	if hasFilters && (!isClosed || selector.Name == "") || strings.ContainsAny(selector.Name, `}="`) {
		return Selector{}, malformed
	}
	for filters != "" {
		match := labelFilter.FindStringSubmatch(filters)
		if match == nil {
			return Selector{}, malformed
		}
		value, err := unquote(match[3])
		if err != nil {
			return Selector{}, malformed
		}
		selector.Filters = append(selector.Filters, LabelFilter{Label: match[1], Value: value, Not: match[2] == "!="})
		filters = filters[len(match[0]):]
	}
	return selector, nil
}

func unquote(quoted string) (string, error) {
	if quoted[0] == '\'' {
		return quoted[1 : len(quoted)-1], nil
	}
	return strconv.Unquote(quoted)
}
