package plans

import (
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/plans/internal/decoder"
)

// values are an arm's own values for the plan's variables.
type values map[string]*decoder.Node

// with returns a copy that has one more value.
func (v values) with(name string, value *decoder.Node) values {
	extended := values{}
	maps.Copy(extended, v)
	extended[name] = value
	return extended
}

// variant is an arm as it is written, with one choice of values: a matrix has several.
type variant struct {
	name    string
	written *decoder.Node
	values  values
	// varied names the values that a selection gave.
	varied []string
}

func (v variant) isPlain() bool { return len(v.values) == 0 }

// variants lists the plan's arms, with each matrix multiplied out.
func (l *loader) variants(spec *planSpec) []variant {
	list := l.Resolve(l.Origin(&spec.Arms))
	if list.Kind != decoder.Null && !l.Expect(list, decoder.List, "a list") {
		return nil
	}
	if len(list.Items) == 0 {
		l.Lacks(spec, "the plan needs arms: at least one way to launch the server")
	}
	var variants []variant
	names := map[string]bool{}
	for _, item := range list.Items {
		written := l.Resolve(item)
		for _, point := range l.matrix(written, l.ownValues(written)) {
			name := l.nameVariant(written, point, names)
			variants = append(variants, variant{name: name, written: written, values: point.values})
		}
		if len(variants) > maxListedArms {
			l.FaultAt(written, "the plan expands to more arms than the limit of %d", maxListedArms)
			return nil
		}
	}
	return variants
}

// mappingAt returns the mapping under a key, or an empty node.
func (l *loader) mappingAt(parent *decoder.Node, key string) *decoder.Node {
	if n := parent.Get(key); n != nil {
		n = l.Resolve(n)
		if n.Kind == decoder.Null || l.Expect(n, decoder.Mapping, "a mapping") {
			return n
		}
	}
	return &decoder.Node{}
}

func (l *loader) ownValues(arm *decoder.Node) values {
	own := values{}
	written := l.mappingAt(arm, "vars")
	for i, key := range written.Keys {
		if l.CheckDeclared(key) && l.checkHasValue(written.Items[i]) {
			own[key.Text] = written.Items[i]
		}
	}
	return own
}

func (l *loader) checkHasValue(n *decoder.Node) bool {
	if n.Kind == decoder.Null {
		l.FaultAt(n, `expected a value; "" is an empty text, and [] is no words of a command`)
	}
	return n.Kind != decoder.Null
}

func (l *loader) nameVariant(arm *decoder.Node, point matrixPoint, taken map[string]bool) string {
	written := arm.Get("name")
	if written == nil {
		if arm.Kind == decoder.Mapping {
			l.FaultAt(arm, "the arm needs a name")
		}
		return ""
	}
	var name string
	l.With(point.values, func() { l.Decode(written, &name) })
	if len(point.labels) > 0 && strings.TrimSpace(name) != "" {
		name += "/" + strings.Join(point.labels, ",")
	}
	l.checkNewName(nil, &name, "arm", taken)
	return name
}

func (l *loader) spellValues(own values) map[string]string {
	if len(own) == 0 || l.Failed() {
		return nil
	}
	spelled := map[string]string{}
	l.With(own, func() {
		for name, value := range own {
			spelled[name] = l.Spell(value)
		}
	})
	return spelled
}

// checkValuesUsed keeps arms that only seem to differ from being compared.
func (l *loader) checkValuesUsed(v variant, used, usedElsewhere map[string]bool) {
	for _, name := range slices.Sorted(maps.Keys(v.values)) {
		switch {
		case used[name] && usedElsewhere[name]:
			l.warnOnce("arms have their own ${%s}, but lanes and gates take the plan's value for every arm", name)
		case used[name]:
		case usedElsewhere[name]:
			l.FaultAt(v.values[name], "${%s} is used only outside the arms, where one value holds for all", name)
		case slices.Contains(v.varied, name):
			l.FaultAt(v.values[name], "the arm never uses ${%s}, so another value would change nothing", name)
		default:
			l.warnOnce("an arm has its own ${%s} and never uses it, so the value changes nothing", name)
		}
	}
}

// warnOfOverriddenSet points out a --set that every arm replaces by a value of its own.
func (l *loader) warnOfOverriddenSet(variants []variant, usedElsewhere map[string]bool) {
	for _, name := range slices.Sorted(maps.Keys(l.plan.GetSet())) {
		takesIt := func(v variant) bool { return v.values[name] == nil || slices.Contains(v.varied, name) }
		if !usedElsewhere[name] && !slices.ContainsFunc(variants, takesIt) {
			l.warn("--set %s changes nothing, since every arm has its own value for it", name)
		}
	}
}

func (l *loader) warnOnce(format string, args ...any) {
	l.warn(format, args...)
	warnings := l.schedule.Warnings
	if last := len(warnings) - 1; slices.Index(warnings, warnings[last]) < last {
		l.schedule.Warnings = warnings[:last]
	}
}
