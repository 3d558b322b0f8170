package measure

import (
	"strings"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/internal/workload/casefile"
	"github.com/orchestrator/orchestrator/plugins"
)

// prefixTree finds how much of each prompt an earlier one has had. It is a PATRICIA tree, which holds only the places
// where prompts part: the bytes there lead to the one earlier prompt that needs to be read back and compared.
type prefixTree struct {
	root   *prefixNode
	edges  map[prefixEdge]*prefixNode
	shared int
	total  int
}

// prefixNode stands for the first depth bytes of its example's prompt.
type prefixNode struct {
	depth   int
	example *prefixExample
}

type prefixExample struct {
	casefile.Case
	// head is the start of a long prompt, which spares reading back one that parts early.
	head string
}

const (
	headBytes       = 256
	longPromptBytes = 128 * headBytes
)

type prefixEdge struct {
	from *prefixNode
	next byte
}

// sharedShare is the share of the prompts' text that a perfect prefix cache would not have to read.
func (t *prefixTree) sharedShare() float64 {
	// The prompts may all be empty.
	return float64(t.shared) / float64(t.total+1)
}

func promptText(request *plugins.Request) string {
	if len(request.TokenIds) > 0 {
		return string(jsonobject.Encode(request.TokenIds))
	}
	// Tools go in front of the messages in most chat templates.
	return request.BodyJson + engine.Text(request)
}

func (t *prefixTree) add(request *plugins.Request, kept casefile.Case) error {
	if t.root == nil {
		t.root = &prefixNode{}
		t.edges = map[prefixEdge]*prefixNode{}
	}
	prompt := promptText(request)
	example := &prefixExample{Case: kept}
	if len(prompt) >= longPromptBytes {
		example.head = strings.Clone(prompt[:headBytes])
	}
	nearest, err := t.nearest(prompt)
	if err != nil {
		return err
	}
	common := commonPrefixLength(prompt, nearest)
	t.shared += common
	t.total += len(prompt)
	if common == len(prompt) {
		return nil
	}
	fork := t.descend(prompt, common)
	if fork.depth < common {
		cut := prefixEdge{fork, prompt[fork.depth]}
		below := t.edges[cut]
		fork = &prefixNode{depth: common, example: example}
		t.edges[cut] = fork
		t.edges[prefixEdge{fork, nearest[common]}] = below
	}
	t.edges[prefixEdge{fork, prompt[common]}] = &prefixNode{depth: len(prompt), example: example}
	return nil
}

// nearest returns an earlier prompt that has the longest start in common with this one, at least as far as where the
// two part.
func (t *prefixTree) nearest(prompt string) (string, error) {
	node := t.descend(prompt, len(prompt))
	if longer := t.child(node, prompt); longer != nil {
		node = longer
	}
	if node == t.root {
		return "", nil
	}
	if head := node.example.head; commonPrefixLength(prompt, head) < len(head) {
		return head, nil
	}
	example, err := node.example.Load()
	if err != nil {
		return "", err
	}
	return promptText(example.Request), nil
}

// descend returns the last node on the prompt's way that is no deeper than depth.
func (t *prefixTree) descend(prompt string, depth int) *prefixNode {
	node := t.root
	for next := t.child(node, prompt); next != nil && next.depth <= depth; next = t.child(node, prompt) {
		node = next
	}
	return node
}

func (t *prefixTree) child(node *prefixNode, prompt string) *prefixNode {
	if node.depth >= len(prompt) {
		return nil
	}
	return t.edges[prefixEdge{node, prompt[node.depth]}]
}

func commonPrefixLength(a, b string) int {
	const stride = 256
	most := min(len(a), len(b))
	length := 0
	for length+stride <= most && a[length:length+stride] == b[length:length+stride] {
		length += stride
	}
	for length < most && a[length] == b[length] {
		length++
	}
	return length
}
