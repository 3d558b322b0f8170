package plans

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/system/workdir"
	"github.com/orchestrator/orchestrator/plans/internal/decoder"
)

const maxBases = 16

// base is a plan that the submitted one extends, directly or through others.
type base struct {
	// source is its path from the submitted plan's folder.
	source string
	info   fs.FileInfo
}

// withBases lays a plan over those that it extends. The result becomes the plan's text, so that what is stored, hashed
// and run again needs no other file. It is nil after a fault.
func (l *loader) withBases(root *decoder.Node) *decoder.Node {
	if root == nil || root.Get("extends") == nil {
		return root
	}
	whole := l.inherit(root, "")
	if whole != nil {
		l.wholeText = decoder.Written(whole)
	}
	return whole
}

func (l *loader) inherit(plan *decoder.Node, dir string) *decoder.Node {
	extends := plan.Get("extends")
	if extends == nil {
		return plan
	}
	under := l.readBase(extends, dir)
	if under != nil {
		beside, _ := path.Split(l.bases[len(l.bases)-1].source)
		under = l.inherit(under, beside)
	}
	if under == nil {
		return nil
	}
	// Experiments of one name make one history, which another plan's results must not join unasked.
	under = under.Without(func(key string, _ *decoder.Node) bool { return key == "name" })
	merged := decoder.Merge(under, plan, inheritKey)
	return merged.Without(func(key string, value *decoder.Node) bool {
		return key == "extends" || value.Kind == decoder.Null
	})
}

// inheritKey replaces a variable's value whole, as --set does.
func inheritKey(key string, under, over *decoder.Node) *decoder.Node {
	if key == "vars" {
		return decoder.Merge(under, over, func(_ string, _, value *decoder.Node) *decoder.Node { return value })
	}
	// Aliases may lead to a pair any number of times.
	merged := map[[2]*decoder.Node]*decoder.Node{}
	var deeply func(_ string, under, over *decoder.Node) *decoder.Node
	deeply = func(_ string, under, over *decoder.Node) *decoder.Node {
		pair := [2]*decoder.Node{under, over}
		if merged[pair] == nil {
			merged[pair] = decoder.Merge(under, over, deeply)
		}
		return merged[pair]
	}
	return deeply(key, under, over)
}

func (l *loader) readBase(extends *decoder.Node, dir string) *decoder.Node {
	here, isLocal := l.finder.(folder)
	switch {
	case !isLocal:
		l.FaultAt(extends, "over the API, a plan must be whole; the submit command fills in what it extends")
		return nil
	case extends.Kind != decoder.Scalar || strings.Contains(extends.Text, "${"):
		l.FaultAt(extends, "extends is the path of one plan, without variables")
		return nil
	case len(l.bases) == maxBases:
		l.FaultAt(extends, "a chain of plans that extend each other may have %d at most", maxBases)
		return nil
	}
	source := workdir.Resolve(dir, extends.Text)
	content, err := l.addBase(source, here.locate(source))
	if err != nil {
		l.FaultAt(extends, "cannot extend %s: %v", source, withoutPath(err))
		return nil
	}
	root := l.ParseBase(content, len(l.bases))
	if root != nil && root.Kind != decoder.Mapping {
		l.FaultAt(extends, "cannot extend %s: it is no plan, with keys such as arms and lanes", source)
		return nil
	}
	return root
}

func (l *loader) addBase(source, onDisk string) ([]byte, error) {
	info, err := os.Stat(onDisk)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errNotRegular
	case slices.ContainsFunc(l.bases, func(b base) bool { return os.SameFile(b.info, info) }):
		return nil, errors.New("the plans extend each other in a loop")
	}
	l.bases = append(l.bases, base{source: source, info: info})
	plan, err := Read(onDisk)
	return plan.GetText(), err
}

// fileName is that of a file which the decoder has numbered, as the user would type it.
func (l *loader) fileName(number int) string {
	if number == 0 {
		return l.plan.GetFileName()
	}
	beside, _ := path.Split(l.plan.GetFileName())
	return workdir.Resolve(beside, l.bases[number-1].source)
}

// hintOfBases is for a file that is missing beside the submitted plan, and lies beside one that it extends.
func (l *loader) hintOfBases(source string) string {
	for _, b := range l.bases {
		if beside := path.Join(path.Dir(b.source), source); beside != source && l.finder.has(beside) {
			return "; paths are relative to the plan that is submitted, so write " + beside
		}
	}
	return ""
}
