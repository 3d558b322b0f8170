package plans

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

var shellSyntax = regexp.MustCompile(`^~|[^\pL\pN_./:@+=,%~-]`)

// CheckValue refuses a value from git or a file that could be taken for anything but text where a plan puts it: for an
// option, a variable or shell syntax.
func CheckValue(value string) error {
	shown := text.Clip(value, 60)
	switch {
	case value == "":
		return fmt.Errorf("the value %q is empty", shown)
	case len(value) > maxNameBytes:
		return fmt.Errorf("the value %q is longer than the limit of %d bytes", shown, maxNameBytes)
	case strings.HasPrefix(value, "-"):
		return fmt.Errorf("the value %q starts with -, so a command would read it as an option", shown)
	case shellSyntax.MatchString(value):
		return fmt.Errorf("the value %q has shell syntax (%q); use only letters, digits and _./:@+=,%%~-",
			shown, shellSyntax.FindString(value))
	}
	return nil
}

// hasSegments reports whether a name starts with the given whole segments.
func hasSegments(name, segments string) bool {
	return name == segments || strings.HasPrefix(name, segments+"/")
}

// chooseArms returns the arms that the selection asks for, in its order.
func (l *loader) chooseArms(all []variant) []variant {
	selection := l.plan.GetSelection()
	if len(selection.GetArms()) == 0 || len(all) == 0 {
		return all
	}
	var chosen []variant
	taken := map[string]bool{}
	covered := map[string]bool{}
	for _, choice := range selection.Arms {
		for _, v := range l.armsNamed(all, choice.GetArm()) {
			covered[v.name] = covered[v.name] || len(choice.GetVars()) == 0
			v = l.vary(v, choice)
			if taken[v.name] {
				l.FaultInFile("the arm %q is chosen twice", v.name)
				return nil
			}
			taken[v.name] = true
			chosen = append(chosen, v)
		}
		if len(chosen) > maxListedArms {
			l.FaultInFile("more arms are chosen than the limit of %d", maxListedArms)
			return nil
		}
	}
	leftOut := slices.ContainsFunc(all, func(v variant) bool { return !covered[v.name] })
	l.schedule.Part = leftOut && selection.Study == ""
	return chosen
}

func (l *loader) armsNamed(all []variant, name string) []variant {
	if name == "" {
		return all[:1]
	}
	var names []string
	var named []variant
	for _, v := range all {
		names = append(names, v.name)
		if v.name == name {
			return []variant{v}
		}
		if hasSegments(v.name, name) {
			named = append(named, v)
		}
	}
	if len(named) == 0 {
		l.FaultInFile("no arm is named %q%s", text.Clip(name, maxNameBytes), l.Suggest(name, names))
	}
	return named
}

// vary gives an arm the name and the values of a choice.
func (l *loader) vary(v variant, choice *pb.ArmChoice) variant {
	v.name = cmp.Or(choice.GetName(), v.name)
	l.checkName(&v.name)
	for _, name := range slices.Sorted(maps.Keys(choice.GetVars())) {
		if l.CheckDeclared(v.written.ScalarHere(name)) {
			v.values = v.values.with(name, l.Typed(name, choice.Vars[name]))
			v.varied = append(v.varied, name)
		}
	}
	return v
}

// applySelection narrows a schedule whose arms are chosen already. The whole plan has been checked by now.
func (l *loader) applySelection() {
	selection := l.plan.GetSelection()
	if selection == nil {
		return
	}
	s := l.schedule
	s.Name = cmp.Or(selection.Name, s.Name)
	l.checkName(&s.Name)
	if selection.Seed != nil {
		s.Seed = *selection.Seed
	}
	if selection.DropFailedArms != nil {
		s.DropFailedArms = *selection.DropFailedArms
	}
	if len(selection.Lanes) > 0 {
		l.keepLanes(l.chooseLanes(selection.Lanes))
	}
	if selection.AnyRegression {
		l.gateAnyRegression(selection.Gates)
	} else {
		l.replaceGates(selection.Gates)
	}
	l.dropDivergenceOfLoneArm(selection)
	gates := len(s.Gates)
	s.Gates = slices.DeleteFunc(s.Gates, func(gate *pb.Gate) bool {
		_, relative := gate.Limit.(*pb.Gate_MaxRegressionPercent)
		return selection.WithoutGates || relative && len(s.Arms) == 1 && !l.options.ListOnly
	})
	s.Part = s.Part || len(s.Gates) < gates
	s.DiagnosticOnly = s.DiagnosticOnly || s.Part || selection.Once
}

// chooseLanes names the lanes that were asked for. Some lanes need others.
func (l *loader) chooseLanes(asked []string) map[string]bool {
	chosen := map[string]bool{}
	for _, name := range asked {
		for _, lane := range l.lanesNamed(&name) {
			chooseWithCompanions(chosen, l.schedule.Lanes, lane)
		}
	}
	return chosen
}

func chooseWithCompanions(chosen map[string]bool, all []*pb.Lane, lane *pb.Lane) {
	for _, each := range experiment.WithCompanions(all, lane) {
		chosen[each.Name] = true
	}
}

func (l *loader) keepLanes(chosen map[string]bool) {
	s := l.schedule
	familyOf := map[string]string{}
	firstKept := map[string]string{}
	for _, lane := range s.Lanes {
		familyOf[lane.Name] = lane.Family
		if chosen[lane.Name] && firstKept[lane.Family] == "" {
			firstKept[lane.Family] = lane.Name
		}
	}
	for _, gate := range s.Gates {
		// A gate on capacity stands on one lane for all its levels.
		if gate.Metric == metric.Capacity.Name {
			gate.Lane = firstKept[familyOf[gate.Lane]]
		}
	}
	s.Part = s.Part || len(chosen) < len(s.Lanes)
	s.Lanes = slices.DeleteFunc(s.Lanes, func(lane *pb.Lane) bool { return !chosen[lane.Name] })
	s.Gates = slices.DeleteFunc(s.Gates, func(gate *pb.Gate) bool { return !chosen[gate.Lane] })
}

func (l *loader) selectedRepeats() blockCount {
	selection := l.plan.GetSelection()
	repeats := blockCount{Min: int(selection.MinRepeats), Max: int(max(selection.MinRepeats, selection.MaxRepeats))}
	if repeats.Min < repeats.Max && !slices.ContainsFunc(l.schedule.Gates, gateDecides) {
		l.FaultInFile("a range of blocks stops once the gates are decided, and there are no gates that decide")
	}
	return repeats
}

// leftNothingToDecide reports whether the selection took away every gate that more blocks could have decided.
func (l *loader) leftNothingToDecide(spec *planSpec) bool {
	return slices.ContainsFunc(spec.Gates, gateSpec.decides) && !slices.ContainsFunc(l.schedule.Gates, gateDecides)
}

func gateDecides(gate *pb.Gate) bool { return !gate.WarnOnly }
