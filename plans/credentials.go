package plans

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/plans/internal/decoder"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Every agent looks for each credential in all that it records.
const (
	maxCredentials     = 256
	maxCredentialBytes = 16 << 10
)

// Credentials returns those that a plan holds in plain text, even if this build finds fault with it.
func Credentials(plan *pb.Plan) credential.Set {
	l := newLoader(plan, manifest(plan.GetFiles()), Options{ListOnly: true})
	if schedule, err := l.load(l.expandPlan); err == nil || l.root == nil {
		return schedule.GetCredentials()
	}
	return l.credentialsWith(nil)
}

// Masked returns a plan as it is shown: with ${secret:NAME} in place of the credentials of its schedule, and of any in
// its comments.
func Masked(plan *pb.Plan, credentials credential.Set) *pb.Plan {
	masker := credential.NewMasker(credentials)
	masked := proto.CloneOf(credential.Masked(masker, plan))
	masked.Text = decoder.Edit(plan.Text,
		func(_ *decoder.Decoder, root *decoder.Node) *decoder.Node { return root.WithTexts(masker.Mask) },
		func(comment string) string { return credential.Hide(masker.Mask(comment)) })
	masked.Masked = slices.Sorted(maps.Keys(credentials))
	for _, choice := range masked.GetSelection().GetArms() {
		if choice.Plan != nil {
			choice.Plan = Masked(choice.Plan, credentials)
		}
	}
	return masked
}

// noteCredentials lists in the schedule what must be masked, and warns of it by place. It is no fault, since the guess
// may be wrong.
func (l *loader) noteCredentials() {
	var places []string
	var inArms []credential.Found
	for _, arm := range l.schedule.Arms {
		byPlace := credentialsOfArm(arm)
		for _, place := range slices.Sorted(maps.Keys(byPlace)) {
			if len(byPlace[place]) > 0 {
				places = append(places, place)
				inArms = append(inArms, byPlace[place]...)
			}
		}
	}
	all := l.credentialsWith(inArms)
	if len(all) > 0 {
		l.schedule.Credentials = all
	}
	if len(places) == 0 {
		places = slices.Collect(maps.Keys(all))
	}
	slices.Sort(places)
	if len(places) > 0 {
		l.warn("there seems to be a credential in plain text in %s. One of %d characters or more is masked in all "+
			"that is shown, but stored on the controller; "+
			"write ${secret:NAME}, and set NAME in the agent's environment",
			text.Clip(strings.Join(slices.Compact(places), ", "), 400), credential.MinBytes)
	}
}

// credentialsWith adds those of the plan as it is written, which has values that no arm got. The first name that a
// credential is found under is kept, and a variable's is the one that its author knows it by.
func (l *loader) credentialsWith(inArms []credential.Found) credential.Set {
	found := slices.Concat(l.credentialsAsWritten(), inArms, l.borrowedCredentials)
	found = slices.Concat(l.variablesWithin(found), found)
	names := []string{l.schedule.Name}
	for _, arm := range l.schedule.Arms {
		names = append(names, arm.Name)
	}
	for _, lane := range l.schedule.Lanes {
		names = append(names, lane.Name)
	}
	public := strings.Join(names, "\n")
	if credential.IsCertainlyIn(public) {
		l.FaultInFile("the name of the plan, an arm or a lane holds a token, and names cannot be masked; " +
			"keep it out of matrix and sweep")
		public = ""
	}
	all := credential.Set{}
	for _, f := range found {
		if len(all) == maxCredentials || len(f.Value) > maxCredentialBytes {
			l.FaultInFile("a plan may hold %d credentials in plain text, of %d KiB each; write ${secret:NAME}",
				maxCredentials, maxCredentialBytes>>10)
			break
		}
		if !strings.Contains(public, f.Value) {
			all.Add(f)
		}
	}
	return all
}

// variablesWithin finds the variables whose values are credentials, or make up most of one.
func (l *loader) variablesWithin(found []credential.Found) (parts []credential.Found) {
	values := l.writtenValues()
	maps.Copy(values, l.plan.GetSet())
	for _, name := range slices.Sorted(maps.Keys(values)) {
		isMostOf := func(f credential.Found) bool {
			return 2*len(values[name]) > len(f.Value) && strings.Contains(f.Value, values[name])
		}
		if slices.ContainsFunc(found[:min(len(found), 4*maxCredentials)], isMostOf) {
			parts = append(parts, credential.Found{Name: name, Value: values[name]})
		}
	}
	return parts
}

// writtenValues returns the texts of the plan's own vars.
func (l *loader) writtenValues() map[string]string {
	values := map[string]string{}
	if declared := l.root.Get("vars"); declared != nil {
		for i, key := range declared.Keys {
			values[key.Text] = declared.Items[i].Text
		}
	}
	return values
}

// credentialsAsWritten reads the plan with the values of --set, and again with those that they replaced.
func (l *loader) credentialsAsWritten() []credential.Found {
	var found []credential.Found
	set := l.plan.GetSet()
	for _, name := range slices.Sorted(maps.Keys(set)) {
		found = append(found, credential.InSetting(name, set[name])...)
	}
	written := l.writtenValues()
	if len(set) > 0 {
		given := maps.Clone(written)
		maps.Copy(given, set)
		found = append(found, newSearch(given).in("", l.root)...)
	}
	return append(found, newSearch(written).in("", l.root)...)
}

// credentialSearch goes through a plan's nodes, each once, however many aliases lead to it.
type credentialSearch struct {
	values map[string]string
	seen   map[*decoder.Node]bool
}

func newSearch(values map[string]string) credentialSearch {
	return credentialSearch{values: values, seen: map[*decoder.Node]bool{}}
}

func (s credentialSearch) in(key string, n *decoder.Node) (found []credential.Found) {
	if s.seen[n] {
		return nil
	}
	s.seen[n] = true
	if n.Kind == decoder.Scalar {
		return credential.InSetting(key, s.filled(n))
	}
	var words []string
	for i, item := range n.Items {
		if n.Kind == decoder.Mapping {
			key = n.Keys[i].Text
		} else if !s.seen[item] {
			words = append(words, s.filled(item))
		}
		found = append(found, s.in(key, item)...)
	}
	return append(credential.InWords(words), found...)
}

// filled puts in the variables that are short enough to be credentials, until the text is too long for one.
func (s credentialSearch) filled(n *decoder.Node) string {
	room := maxCredentialBytes
	return vars.ExpandPartly(n.Text, func(name string) string {
		if room -= len(s.values[name]); room < 0 {
			return vars.Reference(name)
		}
		return cmp.Or(s.values[name], vars.Reference(name))
	})
}

// credentialsOfArm looks at every text, command and mapping, so that a new one cannot be forgotten. It is by place.
func credentialsOfArm(arm *pb.Arm) map[string][]credential.Found {
	byPlace := credentialsInFields(arm)
	for _, role := range arm.Roles {
		places := credentialsInFields(role)
		places["ready"] = credential.InSetting("ready", role.Ready.GetPage())
		for place, found := range places {
			byPlace["role "+role.Name+"'s "+place] = found
		}
	}
	return byPlace
}

func credentialsInFields(message proto.Message) map[string][]credential.Found {
	byPlace := map[string][]credential.Found{}
	for field, value := range message.ProtoReflect().Range {
		name := string(field.Name())
		switch {
		case field.IsMap():
			for key, item := range value.Map().Range {
				byPlace[name+" "+key.String()] = credential.InSetting(key.String(), item.String())
			}
		case field.Kind() != protoreflect.StringKind:
		case field.IsList():
			byPlace[name] = credential.InWords(wordsOf(value.List()))
		default:
			key := strings.TrimSuffix(name, "_json")
			byPlace[key] = credential.InSetting(key, value.String())
		}
	}
	return byPlace
}

func wordsOf(list protoreflect.List) []string {
	words := make([]string, list.Len())
	for i := range words {
		words[i] = list.Get(i).String()
	}
	return words
}
