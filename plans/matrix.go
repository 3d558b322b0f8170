package plans

import (
	"slices"
	"strconv"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/plans/internal/decoder"
)

const (
	// maxCombinations bounds a matrix before its exclusions.
	maxCombinations = 16_384
	// maxLabelBytes is the longest value that an arm's name spells out.
	maxLabelBytes = 60
)

// matrixPoint is one combination, with what it adds to the arm's name.
type matrixPoint struct {
	values values
	labels []string
}

// axis is one variable of a matrix.
type axis struct {
	name    string
	values  []*decoder.Node
	spelled []string
}

// label names a value, or gives its number where it is too long for a name.
func (a axis) label(i int) string {
	if len(a.spelled[i]) > maxLabelBytes {
		return a.name + "=#" + strconv.Itoa(i+1)
	}
	return a.name + "=" + text.Line(a.spelled[i])
}

// exclusion holds, for some of a matrix's axes, the values that it matches.
type exclusion map[int][]int

func (e exclusion) matches(combination []int) bool {
	for axis, excluded := range e {
		if axis < 0 || !slices.Contains(excluded, combination[axis]) {
			return false
		}
	}
	return true
}

// matrix crosses an arm's matrix in the order written. An arm without one has one point, as has one with a fault.
func (l *loader) matrix(arm *decoder.Node, own values) []matrixPoint {
	var axes []axis
	var exclusions []exclusion
	l.With(own, func() {
		axes = l.axes(arm, own)
		exclusions = l.exclusions(arm, axes)
	})
	var points []matrixPoint
	for _, combination := range l.combinations(arm, axes) {
		if slices.ContainsFunc(exclusions, func(e exclusion) bool { return e.matches(combination) }) {
			continue
		}
		point := matrixPoint{values: own}
		for i, choice := range combination {
			point.values = point.values.with(axes[i].name, axes[i].values[choice])
			point.labels = append(point.labels, axes[i].label(choice))
		}
		points = append(points, point)
		if len(points) > maxListedArms {
			break
		}
	}
	if len(points) == 0 {
		l.FaultAt(arm.Key("exclude"), "exclude leaves out every combination")
	}
	return points
}

// combinations lists each choice of one value for every axis, by index. The last axis varies fastest.
func (l *loader) combinations(arm *decoder.Node, axes []axis) [][]int {
	combinations := [][]int{nil}
	for _, a := range axes {
		if len(combinations)*len(a.values) > maxCombinations {
			l.FaultAt(arm.Key("matrix"), "the matrix has more than %d combinations, and the limit is %d arms",
				maxCombinations, maxListedArms)
			return [][]int{make([]int, len(axes))}
		}
		var crossed [][]int
		for _, combination := range combinations {
			for i := range a.values {
				crossed = append(crossed, append(slices.Clip(combination), i))
			}
		}
		combinations = crossed
	}
	return combinations
}

func (l *loader) axes(arm *decoder.Node, own values) []axis {
	var axes []axis
	matrix := l.mappingAt(arm, "matrix")
	for i, key := range matrix.Keys {
		list := l.Resolve(matrix.Items[i])
		switch {
		case !l.CheckDeclared(key):
		case own[key.Text] != nil:
			l.FaultAt(key, "%s is in both vars and matrix", key.Text)
		case len(list.Items) == 0 || list.Kind != decoder.List:
			l.FaultAt(key, "the matrix needs a list of values for %s", key.Text)
		case len(list.Items) > maxListedArms:
			l.FaultAt(key, "%s has more values than the limit of %d arms", key.Text, maxListedArms)
		default:
			axes = append(axes, l.axis(key.Text, list.Items))
		}
	}
	return axes
}

func (l *loader) axis(name string, items []*decoder.Node) axis {
	a := axis{name: name}
	for _, item := range items {
		l.checkHasValue(item)
		spelled := l.Spell(item)
		if slices.Contains(a.spelled, spelled) {
			l.FaultAt(item, "the matrix lists %s=%s twice", name, text.Clip(spelled, maxLabelBytes))
			continue
		}
		a.values = append(a.values, item)
		a.spelled = append(a.spelled, spelled)
	}
	return a
}

func (l *loader) exclusions(arm *decoder.Node, axes []axis) []exclusion {
	if arm.Get("exclude") == nil {
		return nil
	}
	list := l.Resolve(arm.Get("exclude"))
	if list.Kind == decoder.Null || !l.Expect(list, decoder.List, "a list of combinations") {
		return nil
	}
	if arm.Get("matrix") == nil {
		l.FaultAt(arm.Key("exclude"), "exclude needs a matrix")
		return nil
	}
	var exclusions []exclusion
	for _, item := range list.Items {
		if written := l.Resolve(item); l.Expect(written, decoder.Mapping, "a combination such as {name: value}") {
			exclusions = append(exclusions, l.exclusion(written, axes))
		}
	}
	return exclusions
}

// exclusion refuses what matches nothing: a misspelt value would run the very arm that was to be avoided.
func (l *loader) exclusion(written *decoder.Node, axes []axis) exclusion {
	e := exclusion{}
	for i, key := range written.Keys {
		at := slices.IndexFunc(axes, func(a axis) bool { return a.name == key.Text })
		if at < 0 {
			l.FaultAt(key, "the matrix has no %q", text.Clip(key.Text, maxLabelBytes))
			return exclusion{at: nil}
		}
		e[at] = l.valuesMatching(axes[at], l.Resolve(written.Items[i]))
	}
	return e
}

// valuesMatching takes one of an axis's values, which may be a list itself, or else a list of them.
func (l *loader) valuesMatching(a axis, written *decoder.Node) []int {
	if whole := slices.Index(a.spelled, l.Spell(written)); whole >= 0 {
		return []int{whole}
	}
	var indices []int
	for _, item := range written.OneOrMore() {
		spelled := l.Spell(item)
		index := slices.Index(a.spelled, spelled)
		if index < 0 {
			l.FaultAt(item, "the matrix has no %s=%s", a.name, text.Clip(spelled, maxLabelBytes))
		}
		indices = append(indices, index)
	}
	return indices
}
