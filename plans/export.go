package plans

import (
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/orchestrator/orchestrator/plans/internal/decoder"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Standalone returns a text that gives the same experiment as a submitted plan under any file name, and with no flags:
// it holds the name, the seed, the values of --set, and what other flags or a study chose.
func Standalone(plan *pb.Plan, seed uint64) []byte {
	complete := func(d *decoder.Decoder, root *decoder.Node) *decoder.Node {
		if root.Get("name") == nil {
			root = root.With("name", root.ScalarHere(literal(nameOfFile(plan))))
		}
		if root.Get("seed") == nil {
			root = root.With("seed", root.ScalarHere(strconv.FormatUint(seed, 10)))
		}
		if plan.Aa {
			root = root.With("aa", root.ScalarHere("true"))
		}
		if plan.Selection != nil {
			// A message that was decoded has an encoding.
			encoded, _ := protojson.MarshalOptions{UseProtoNames: true}.Marshal(plan.Selection)
			root = root.With("selection", decoder.FromJSON(encoded).WithTexts(literal))
		}
		return withValues(d, root, plan.Set)
	}
	return decoder.Edit(plan.Text, complete, func(comment string) string { return comment })
}

func withValues(d *decoder.Decoder, root *decoder.Node, set map[string]string) *decoder.Node {
	d.Declare(root.Get("vars"), nil)
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if d.Declared(name) {
			root = root.With("vars", root.Get("vars").With(name, d.Typed(name, set[name])))
		}
	}
	return root
}

// literal keeps a text from being read as variables.
func literal(s string) string { return strings.ReplaceAll(s, "${", "$${") }

func nameOfFile(plan *pb.Plan) string {
	file := path.Base(plan.GetFileName())
	return strings.TrimSuffix(file, path.Ext(file))
}

// takeWrittenChoices reads the keys in which Standalone keeps what flags chose, unless flags choose again. Only Load
// takes them: a plan that a selection borrows from could otherwise borrow in its turn, without end.
func (l *loader) takeWrittenChoices(spec *planSpec) {
	if _, loading := l.finder.(folder); !loading {
		if spec.AA && !l.plan.GetAa() || l.Given(&spec.Selection) && l.plan.GetSelection() == nil {
			l.FaultInFile("over the API, the plan's aa and selection must also be in the fields of those names")
		}
		return
	}
	l.plan.Aa = l.plan.Aa || spec.AA
	if !l.Given(&spec.Selection) || l.plan.Selection != nil {
		return
	}
	written := &pb.Selection{}
	if err := protojson.Unmarshal(spec.Selection, written); err != nil {
		l.Fault(&spec.Selection, "this is no selection as a bundle's plan has it: %v", err)
		return
	}
	l.plan.Selection = written
}
