package roles

import (
	"fmt"
	"maps"
	"net" //nolint:depguard // It only spells an address.
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	leaderPrefix = "leader."
	replicaCount = "replicas"
	// everyRank after a role's name takes in all its processes, and not only rank 0 of each replica.
	everyRank = ".ranks"
)

// placeholder stands for a variable of each listed process, as in ${each prefill --prefill {url} {port.boot}}.
var placeholder = regexp.MustCompile(`\{([^{}]*)\}`)

// listItems gives the placeholder that each of a role's lists is made of: ${decode.urls} is ${each decode {url}}.
var listItems = map[string]string{"urls": "{url}", "hosts": "{host}", "ports": "{port}"}

// list is a variable that repeats some words for the processes of a role.
type list struct {
	role      string
	everyRank bool
	words     []string
	// joined makes one word of them, with commas.
	joined bool
}

func parseList(name string) (l list, ok bool) {
	if vars.IsList(name) {
		words := strings.Fields(name)
		if len(words) < 3 {
			return l, false
		}
		l = list{words: words[2:], joined: strings.HasPrefix(name, vars.JoinPrefix)}
		l.role, l.everyRank = strings.CutSuffix(words[1], everyRank)
		return l, true
	}
	role, kind, _ := strings.Cut(name, ".")
	return list{role: role, words: []string{listItems[kind]}}, listItems[kind] != ""
}

func (l list) placeholders() []string {
	var names []string
	for _, match := range placeholder.FindAllStringSubmatch(strings.Join(l.words, " "), -1) {
		names = append(names, match[1])
	}
	return names
}

// Scope gives the variables of one process, once all of a launch's addresses are settled.
type Scope struct {
	Arm       *pb.Arm
	Addresses []*pb.ProcessAddress
	Self      *pb.ProcessAddress
}

// Resolve gives the words of a variable. There are none, and no error, where it is not a deployment's.
func (s Scope) Resolve(name string) ([]string, error) {
	if value, ok := s.ofProcess(s.Self, name); ok {
		return []string{value}, nil
	}
	if ofLeader, ok := strings.CutPrefix(name, leaderPrefix); ok {
		leader := s.processesOf(s.Self.Role, false)[s.Self.Replica]
		return s.fillWords([]string{"{" + ofLeader + "}"}, leader)
	}
	if roleName, ok := strings.CutSuffix(name, "."+replicaCount); ok && Find(s.Arm, roleName) != nil {
		return []string{fmt.Sprint(Find(s.Arm, roleName).Replicas)}, nil
	}
	if l, ok := parseList(name); ok {
		return s.fillList(l)
	}
	return nil, nil
}

func (s Scope) fillList(l list) ([]string, error) {
	if Find(s.Arm, l.role) == nil {
		return nil, fmt.Errorf("the arm has no role %q", l.role)
	}
	var words []string
	for _, p := range s.processesOf(l.role, l.everyRank) {
		filled, err := s.fillWords(l.words, p)
		if err != nil {
			return nil, err
		}
		words = append(words, filled...)
	}
	if l.joined {
		return []string{strings.Join(words, ",")}, nil
	}
	return words, nil
}

func (s Scope) processesOf(role string, everyRank bool) []*pb.ProcessAddress {
	return slices.DeleteFunc(slices.Clone(s.Addresses), func(p *pb.ProcessAddress) bool {
		return p.Role != role || p.Rank > 0 && !everyRank
	})
}

func (s Scope) fillWords(words []string, p *pb.ProcessAddress) (filled []string, err error) {
	for _, word := range words {
		filled = append(filled, placeholder.ReplaceAllStringFunc(word, func(match string) string {
			value, ok := s.ofProcess(p, match[1:len(match)-1])
			if !ok {
				err = fmt.Errorf("a process has no %s; it has host, port, port.NAME, url, replica and rank", match)
			}
			return value
		}))
	}
	return filled, err
}

func (s Scope) ofProcess(p *pb.ProcessAddress, name string) (string, bool) {
	role := Find(s.Arm, p.Role)
	switch name {
	case vars.Host:
		return p.Host, true
	case vars.URL:
		return URL(p), true
	case vars.Replica:
		return fmt.Sprint(p.Replica), true
	case vars.Rank:
		return fmt.Sprint(p.Rank), true
	case vars.Nodes:
		return fmt.Sprint(role.Nodes), true
	case vars.StartRank:
		return fmt.Sprint(p.Rank * role.Gpus), true
	}
	port, ok := p.Ports[name]
	return fmt.Sprint(port), ok
}

// HostPort is a process's address with its ${port}.
func HostPort(p *pb.ProcessAddress) string {
	return net.JoinHostPort(p.Host, strconv.Itoa(int(p.Ports[vars.Port])))
}

// URL is that of a process's ${port}.
func URL(p *pb.ProcessAddress) string { return "http://" + HostPort(p) }

// Ports gives the port variables that each process of a role needs, with the length of each one's run.
func Ports(arm *pb.Arm, role *pb.ArmRole) map[string]uint32 {
	ports := map[string]uint32{}
	for _, name := range PortsNamed(arm, role) {
		ports[name] = 1
	}
	maps.Copy(ports, role.PortRuns)
	return ports
}

// PortsNamed lists ${port}, the ports that a role names itself, and those that others name in a list of it.
func PortsNamed(arm *pb.Arm, role *pb.ArmRole) []string {
	return slices.Concat(ownPorts(arm, role), PortsOnlyListed(arm, role))
}

// PortsOnlyListed lists the ports that others name in a list of a role, and that the role is never told of.
func PortsOnlyListed(arm *pb.Arm, role *pb.ArmRole) []string {
	var names []string
	for _, name := range vars.InArm(arm) {
		if l, ok := parseList(name); ok && l.role == role.Name {
			names = append(names, l.placeholders()...)
		}
	}
	own := ownPorts(arm, role)
	return slices.DeleteFunc(portsAmong(names), func(name string) bool { return slices.Contains(own, name) })
}

// ownPorts takes the arm's own keys to speak for the serving role.
func ownPorts(arm *pb.Arm, role *pb.ArmRole) []string {
	names := slices.Concat(vars.InRole(role), vars.Names(slices.Collect(maps.Values(arm.Env))...), vars.Names(arm.Dir))
	if role.Serves {
		names = append(names, vars.InArmItself(arm)...)
	}
	return portsAmong(append(names, vars.Port))
}

func portsAmong(names []string) []string {
	var ports []string
	for _, name := range names {
		if name = strings.TrimPrefix(name, leaderPrefix); vars.IsPort(name) {
			ports = append(ports, name)
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}
