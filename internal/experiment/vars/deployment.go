package vars

import (
	"regexp"
	"slices"
	"strings"
)

// The variables that each process of a deployment has. A plan's own variable of such a name takes its place.
const (
	Host      = "host"
	URL       = "url"
	Replica   = "replica"
	Rank      = "rank"
	Nodes     = "nodes"
	StartRank = "start_rank"
)

// ProcessNames lists them.
var ProcessNames = []string{Host, URL, Replica, Rank, Nodes, StartRank}

// These begin a variable that repeats some words for the processes of a role.
const (
	EachPrefix = "each "
	JoinPrefix = "join "
)

var listStart = regexp.MustCompile(`\$\{(each|join)(\s|$)`)

// IsList reports whether the variable is an ${each …} or a ${join …}.
func IsList(name string) bool {
	return strings.HasPrefix(name, EachPrefix) || strings.HasPrefix(name, JoinPrefix)
}

// HasOpenList reports whether a text begins an ${each …} or a ${join …} and does not end it.
func HasOpenList(s string) bool { return listStart.MatchString(reference.ReplaceAllString(s, "")) }

// OfDeployment reports whether the variable is spelled as one that package roles resolves, other than a port. No
// variable of a plan has a dot in its name.
func OfDeployment(name string) bool {
	return slices.Contains(ProcessNames, name) || IsList(name) || strings.Contains(name, ".") && !FromAgent(name)
}
