package plans

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/invopop/jsonschema"
	"github.com/kballard/go-shellquote"

	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	"github.com/orchestrator/orchestrator/plans/internal/decoder"
)

// command is a list of words, or a string that is split into words as a shell would.
type command []string

var (
	shellOperator = regexp.MustCompile(`^(\|\|?|&&?|;|[12&]?>>?(&[12]|/\S*)?|<)$`)
	assignment    = regexp.MustCompile(`^[A-Za-z_]\w*=`)
)

func (c *command) DecodeYAML(d *decoder.Decoder, n *decoder.Node) {
	wrongWord := false
	for _, word := range commandWords(d, n) {
		// A variable that holds a list stands for several words.
		for _, part := range d.Resolve(word).OneOrMore() {
			var filled template
			d.Decode(part, &filled)
			*c = append(*c, string(filled))
			wrongWord = wrongWord || d.Faulty(part)
		}
	}
	switch {
	case wrongWord:
		d.MarkFaulty(n)
	case len(*c) == 0 || (*c)[0] == "":
		d.Fault(c, "the command is empty")
	case assignment.MatchString((*c)[0]):
		d.Fault(c, "no shell runs this command; move %s to env", (*c)[0])
	}
}

func (command) schema() *jsonschema.Schema { return oneOrList(anyScalar()) }

func commandWords(d *decoder.Decoder, n *decoder.Node) []*decoder.Node {
	if n.Kind == decoder.List {
		return n.Items
	}
	if !d.Expect(n, decoder.Scalar, "a command, as text or a list") {
		return nil
	}
	whole, restore := hideLists(n.Text)
	split, err := shellquote.Split(whole)
	if err != nil {
		d.FaultAt(n, "cannot split the command into words: %v", err)
		return nil
	}
	unquoted := strings.Fields(whole)
	slices.Sort(unquoted)
	var words []*decoder.Node
	for _, word := range split {
		if _, bare := slices.BinarySearch(unquoted, word); bare && shellOperator.MatchString(word) {
			d.FaultAt(n, "no shell runs this command, so %q would be an argument; use [sh, -c, \"…\"]", word)
		}
		words = append(words, n.ScalarHere(restore(word)))
	}
	return words
}

// hideLists keeps each ${each …} and ${join …} in one piece, with its quotes, while a command is split into words.
func hideLists(line string) (hidden string, restore func(word string) string) {
	var swaps []string
	hidden = vars.ExpandPartly(line, func(name string) string {
		if !vars.IsList(name) {
			return vars.Reference(name)
		}
		mark := fmt.Sprintf("\x00%d\x00", len(swaps))
		words := strings.Fields(strings.ReplaceAll(name, "\\\n", ""))
		swaps = append(swaps, mark, vars.Reference(strings.Join(words, " ")))
		return mark
	})
	return hidden, strings.NewReplacer(swaps...).Replace
}
