package listing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// GangNode is one node of a gang, as people see it.
type GangNode struct {
	// Name is as in the names of logs: node/1.
	Name, Host, Address string
	Members             []GangMember
	// Processes has a line for the arms that run the same here, such as "A, B: prefill/0 router/0".
	Processes []string
}

// GangMember is an agent with its experiment.Duty.
type GangMember struct{ Name, Duty string }

// NodesOf describes a gang, which may be nil.
func NodesOf(gang *pb.Gang) (nodes []GangNode) {
	for index, node := range gang.GetNodes() {
		shown := GangNode{
			Name: fmt.Sprint("node/", index), Host: node.Host, Address: node.Address,
			Processes: processesOn(gang, uint32(index)),
		}
		for place, member := range node.Members {
			duty := experiment.Duty(gang, uint32(index), uint32(place))
			shown.Members = append(shown.Members, GangMember{Name: member.Name, Duty: duty})
		}
		nodes = append(nodes, shown)
	}
	return nodes
}

func processesOn(gang *pb.Gang, node uint32) (lines []string) {
	armsOf := map[string][]string{}
	for arm, layout := range gang.Layouts {
		var names []string
		for _, process := range layout.Processes {
			if process.Node == node {
				names = append(names, roles.Name(process))
			}
		}
		list := strings.Join(names, " ")
		if list != "" && armsOf[list] == nil {
			lines = append(lines, list)
		}
		armsOf[list] = append(armsOf[list], experiment.Letter(arm))
	}
	for i, list := range lines {
		lines[i] = strings.Join(armsOf[list], ", ") + ": " + list
	}
	return lines
}

// DutyOf says what an agent does in its gang, and for whom. It is empty outside one.
func DutyOf(a *pb.Agent) string {
	if a.Duty == "" || a.Leader == a.Hello.Name {
		return a.Duty
	}
	return a.Duty + " for " + a.Leader
}

// Runners names the agent of an attempt, and counts the rest of its gang.
func Runners(a *pb.Attempt) string {
	others := -1
	for _, node := range a.Gang.GetNodes() {
		others += len(node.Members)
	}
	if others < 1 {
		return a.AgentName
	}
	return a.AgentName + " and " + text.Count(others, "other")
}

// Gangs has a table for the gang of each open attempt, or if none is open, of the one that ended last.
func Gangs(s *pb.Status) (tables []*page.Table) {
	shown := slices.DeleteFunc(slices.Clone(s.Attempts), func(a *pb.Attempt) bool { return !experiment.IsOpen(a) })
	if len(shown) == 0 && len(s.Attempts) > 0 {
		byEnd := func(a, b *pb.Attempt) int { return cmp.Compare(a.ClosedUnixUs, b.ClosedUnixUs) }
		shown = append(shown, slices.MaxFunc(s.Attempts, byEnd))
	}
	for _, attempt := range shown {
		if attempt.Gang != nil {
			tables = append(tables, gangTable(attempt))
		}
	}
	return tables
}

func gangTable(a *pb.Attempt) *page.Table {
	title := fmt.Sprintf("The gang of block %d, attempt %d", a.Key.Block, a.Key.Attempt)
	t := page.NewTable(title,
		page.Text("node", "host"), page.Identifiers("address", "agent"), page.Text("duty", "processes"))
	for index, node := range NodesOf(a.Gang) {
		first := node.Members[0]
		t.Add(fmt.Sprint(index), node.Host, node.Address, first.Name, first.Duty, strings.Join(node.Processes, "; "))
		for _, member := range node.Members[1:] {
			t.Add("", "", "", member.Name, member.Duty, "")
		}
	}
	return t.Tidy()
}
