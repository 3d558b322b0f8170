package study

import (
	"maps"
	"regexp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// mostPointsBetween bounds the experiments that are read for an offer. The step is among the first few of them.
const mostPointsBetween = 16

// Offer is the bisection that would find the cause of a change.
type Offer struct {
	*pb.Bisection
	// Set holds what the later experiment gave to its other variables with --set.
	Set map[string]string
	// Build is the arm's, which may name the repository of its commits.
	Build []string
}

// Span lists the points whose values a bisection of a change can try, from its earlier point to its later one.
func Span(h *document.History, c document.Change) []document.Point {
	span := []document.Point{c.Earlier}
	for _, p := range h.PointsOf(c.Series) {
		if p.Submitted.After(c.Earlier.Submitted) && p.Submitted.Before(c.Later.Submitted) &&
			len(span) <= mostPointsBetween {
			span = append(span, p)
		}
	}
	return append(span, c.Later)
}

// OfferFor takes a change's span, and the experiments of those points by id. There is an offer only if one variable
// names the candidate's version, and the later plan can be bisected by it.
func OfferFor(c document.Change, span []document.Point, stored map[string]*pb.Snapshot) (Offer, bool) {
	var nights []night
	for _, point := range span {
		nights = append(nights, nightOf(stored[point.Experiment], point))
	}
	earlier, later := nights[0], nights[len(nights)-1]
	variable := differing(earlier.values(), later.values())
	if variable == "" || later.arm == nil {
		return Offer{}, false
	}
	offer := Offer{
		Bisection: &pb.Bisection{
			Variable: variable, Revisions: revisionsOf(nights, variable), Lane: later.laneFor(c), Metric: c.Metric,
		},
		Set: maps.Clone(later.Plan.Set), Build: later.arm.Build,
	}
	delete(offer.Set, variable)
	if later.arm != later.Schedule.Arms[0] {
		offer.Arm = later.arm.Name
	}
	return offer.masked(nights), offer.check(later.Plan) == nil
}

// masked names each credential as a secret, so that the command can be shown, and runs where that is set.
func (o Offer) masked(nights []night) Offer {
	var credentials []credential.Set
	for _, n := range slices.Backward(nights) {
		credentials = append(credentials, n.Schedule.Credentials)
	}
	masker := credential.NewMasker(credentials...)
	o.Bisection = credential.Masked(masker, o.Bisection)
	o.Set = credential.Masked(masker, &pb.Plan{Set: o.Set}).Set
	return o
}

func (o Offer) check(of *pb.Plan) error {
	plan := proto.CloneOf(of)
	plan.Set = o.Set
	plan.Selection = BisectedArm(o.Bisection)
	subject, err := NewSubject(&pb.StudySpec{Kind: Bisect, Plan: plan, Bisection: o.Bisection}, 0)
	if err == nil {
		_, err = Check(subject)
	}
	return err
}

// revisionsOf lists each value once, and ends with the last night's.
func revisionsOf(nights []night, variable string) (revisions []*pb.Revision) {
	bad := nights[len(nights)-1].values()[variable]
	for _, n := range nights {
		value := n.values()[variable]
		isListed := slices.ContainsFunc(revisions, func(r *pb.Revision) bool { return r.Value == value })
		if !isListed && plans.CheckValue(value) == nil {
			revisions = append(revisions, &pb.Revision{Value: value})
		}
		if value == bad {
			break
		}
	}
	return revisions
}

// values holds those of the arm: the plan's, the command line's, and its own.
func (n night) values() map[string]string {
	values := plans.Values(n.Plan)
	maps.Copy(values, n.arm.GetVars())
	return values
}

var commitHash = regexp.MustCompile(`^[0-9a-f]{7,64}$`)

// differing names the one value that differs, or the one commit among several that do.
func differing(earlier, later map[string]string) string {
	var names, commits []string
	for name, bad := range later {
		good := earlier[name]
		if good == bad || plans.CheckValue(good) != nil || plans.CheckValue(bad) != nil {
			continue
		}
		names = append(names, name)
		if commitHash.MatchString(good) && commitHash.MatchString(bad) {
			commits = append(commits, name)
		}
	}
	for _, found := range [][]string{names, commits} {
		if len(found) == 1 {
			return found[0]
		}
	}
	return ""
}
