package plans

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// A selection may borrow its arms from other plans, and bring its own gates. That is how two nights' candidates meet.

func borrows(selection *pb.Selection) bool {
	return slices.ContainsFunc(selection.GetArms(), func(choice *pb.ArmChoice) bool { return choice.GetPlan() != nil })
}

// borrowArms takes the place of the plan's own arms.
func (l *loader) borrowArms(spec *planSpec) {
	selection := l.plan.GetSelection()
	l.checkArmCount(spec, len(selection.Arms))
	taken := map[string]bool{}
	for _, choice := range selection.Arms {
		if l.Failed() {
			return
		}
		arm := l.borrowArm(choice)
		if arm == nil {
			return
		}
		if taken[arm.Name] {
			l.FaultInFile("the arm %q is chosen twice", arm.Name)
		}
		taken[arm.Name] = true
		if len(arm.Build) > 0 {
			l.schedule.BuildScope = selection.Study
		}
		l.schedule.Arms = append(l.schedule.Arms, arm)
	}
}

func (l *loader) borrowArm(choice *pb.ArmChoice) *pb.Arm {
	if choice.GetPlan() == nil || borrows(choice.Plan.Selection) || len(choice.Vars) > 0 {
		l.FaultInFile("if one arm is from another plan, all must be, each as that plan has it")
		return nil
	}
	lender, err := Expand(choice.Plan, Options{ListOnly: true})
	if err != nil {
		l.FaultInFile("the plan of the arm %s is wrong: %v", text.Clip(choice.Name, maxNameBytes), err)
		return nil
	}
	at := slices.IndexFunc(lender.Arms, func(arm *pb.Arm) bool { return arm.Name == choice.Arm })
	if at < 0 {
		l.FaultInFile("no arm of the other plan is named %q", text.Clip(choice.Arm, maxNameBytes))
		return nil
	}
	l.borrowedCredentials = append(l.borrowedCredentials, credential.Set(lender.Credentials).List()...)
	arm := lender.Arms[at]
	arm.Name = cmp.Or(choice.Name, arm.Name)
	l.checkName(&arm.Name)
	if choice.Folder == "" {
		return arm
	}
	if !filepath.IsLocal(choice.Folder) || CheckValue(choice.Folder) != nil {
		l.FaultInFile("%q cannot be a folder of the plan's files", text.Clip(choice.Folder, maxNameBytes))
		return nil
	}
	for _, file := range lender.Files {
		file.Name = path.Join(choice.Folder, file.Name)
		file.Source = file.Name
		l.schedule.Files = append(l.schedule.Files, file)
	}
	if err := moveInto(choice.Folder, arm); err != nil {
		l.FaultInFile("%v", err)
	}
	return arm
}

// moveInto makes an arm run in a folder of ${files}, and look there for its files.
func moveInto(folder string, arm *pb.Arm) error {
	if experiment.IsLocal(arm) {
		arm.Dir = insideFiles(arm.Dir)
	}
	for _, role := range arm.Roles {
		if role.Dir != "" {
			role.Dir = insideFiles(role.Dir)
		}
	}
	if arm.CaFile != "" {
		arm.CaFile = path.Join(folder, arm.CaFile)
	}
	// As one text, so that no key which may hold a variable can be forgotten.
	encoded, err := protojson.Marshal(arm)
	if err != nil {
		return err
	}
	moved := vars.ExpandPartly(string(encoded), func(name string) string {
		if name == vars.Files {
			return vars.Reference(name) + "/" + folder
		}
		return vars.Reference(name)
	})
	return protojson.Unmarshal([]byte(moved), arm)
}

func insideFiles(dir string) string {
	if path.IsAbs(dir) || strings.HasPrefix(dir, "${") {
		return dir
	}
	return strings.TrimSuffix(vars.Reference(vars.Files)+"/"+dir, "/")
}

// replaceGates puts a selection's gates in the place of the plan's, whose verdict the experiment then does not give.
func (l *loader) replaceGates(gates []*pb.Gate) {
	if len(gates) == 0 {
		return
	}
	s := l.schedule
	s.Part = true
	s.GatesOnly = true
	s.Gates = nil
	for _, gate := range gates {
		m := metric.Find(gate.GetMetric())
		_, relative := gate.GetLimit().(*pb.Gate_MaxRegressionPercent)
		inLane := slices.ContainsFunc(s.Lanes, func(lane *pb.Lane) bool { return lane.Name == gate.GetLane() })
		if m == nil || m.Better == metric.Neither || !relative || !(gate.GetMaxRegressionPercent() >= 0) ||
			gate.Stat != metric.Mean || !inLane || len(s.Arms) < 2 || len(gates) > maxGates {
			l.FaultInFile("a selection's gate limits the regression of a metric's mean, in one of its lanes; found %s",
				text.Clip(gate.String(), maxNameBytes))
			return
		}
		s.Gates = append(s.Gates, proto.CloneOf(gate))
	}
}
