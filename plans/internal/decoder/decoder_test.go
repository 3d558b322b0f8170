package decoder

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/goccy/go-yaml/lexer"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

type sample struct {
	Vars  map[string]string `json:"vars"`
	Name  string            `json:"name"`
	Count int               `json:"count" range:"1,9"`
	Share float64           `json:"share"`
	Fast  bool              `json:"fast"`
	Modes []string          `json:"modes" enum:"cold,warm"`
}

func decoded(source string, overrides map[string]string) (*Decoder, *sample) {
	d := New()
	s := &sample{}
	if root := d.Parse([]byte(source)); root != nil {
		d.Declare(root.Get("vars"), overrides)
		d.Decode(root, s)
	}
	return d, s
}

func spelled(faults []Fault) string {
	var lines []string
	for _, f := range faults {
		lines = append(lines, fmt.Sprintf("%d:%d %s", f.Line, f.Column, f.Message))
	}
	return strings.Join(lines, "\n")
}

func TestValuesAreDecodedWithTheirPlaces(t *testing.T) {
	source := "vars: {n: 1, m: x}\nname: ${m}-$${m}\ncount: ${n}\nfast: TRUE\nmodes: [cold]"
	d, s := decoded(source, map[string]string{"n": "7"})
	Equal(t, "faults", spelled(d.Faults()), "")
	Equal(t, "values", fmt.Sprint(s.Name, " ", s.Count, s.Fast, s.Modes), "x-${m} 7 true [cold]")
	Equal(t, "share is given", d.Given(&s.Share), false)
	Equal(t, "the line where count is used", d.Origin(&s.Count).Line, 3)
}

func TestEachFaultHasItsPlace(t *testing.T) {
	for _, c := range []struct{ source, want string }{
		{"", "1:1 the plan is empty"},
		{"name: a\n\xff", "2:1 this line is not UTF-8 text; save the plan as UTF-8"},
		{"name: a\n---\nname: b", "3:5 a plan file holds one YAML document"},
		{"naem: a", `1:1 unknown key "naem"; did you mean "name"?`},
		{"name: a\nname: b", `2:1 duplicate key "name"`},
		{"count: 10", "1:8 count must be from 1 to 9"},
		{"count: ten", `1:8 expected a whole number, found "ten"`},
		{"share: nan", `1:8 expected a number, found "nan"`},
		{"fast: yes", `1:7 expected true or false, found "yes"`},
		{"name: [a]", "1:7 expected text, found a list"},
		{"modes: [cold, wram]", `1:15 unknown modes "wram"; did you mean "warm"?`},
		{"modes: [${a}]", `1:9 inside [ ] or { }, YAML needs quotes around a variable: "${name}"`},
		{"vars: {port: 1}", "1:8 the agent supplies ${port}; choose another name"},
		{"count: 0\nfast: 1", "1:8 count must be from 1 to 9\n2:7 expected true or false, found \"1\""},
		{strings.Repeat("- ", 100) + "x", "1:129 values nest deeper than the limit of 64"},
	} {
		d, _ := decoded(c.source, nil)
		Equal(t, c.source, spelled(d.Faults()), c.want)
	}
}

func TestANoBreakSpaceIsNamedWhereItStandsForSyntax(t *testing.T) {
	for source, named := range map[string]bool{
		"count:\u00a01\nname: a":    true,
		"vars: {a:\u00a01}":         true,
		"vars:\n\u00a0\u00a0a: 1":   true,
		"modes:\n  -\u00a0cold":     true,
		"name: Note:\u00a0a":        false,
		"name: |\n  Note:\u00a0a\n": false,
	} {
		d, _ := decoded(source, nil)
		Equal(t, source, strings.Contains(spelled(d.Faults()), "no-break space"), named)
		Equal(t, source+" fails", d.Failed(), named)
	}
}

func TestAValueGetsOneFault(t *testing.T) {
	d, s := decoded("name: a", nil)
	d.Fault(&s.Name, "first")
	d.Fault(&s.Name, "second")
	d.Fault(&s.Count, "a fault of a key that was not given is still a fault")
	Equal(t, "faults", spelled(d.Faults()), "1:1 a fault of a key that was not given is still a fault\n1:7 first")
}

func TestJSONKeepsTypesAndOrder(t *testing.T) {
	for source, want := range map[string]string{
		"{z: 1, a: '1', b: True, c: ~}":             `{"z":1,"a":"1","b":true,"c":null}`,
		"[0.10, .5, 007, 1e3, !!str 2]":             `[0.10,0.5,"007",1e3,"2"]`,
		"a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}":     `{"a":{"x":1,"y":2},"b":{"y":3,"x":1}}`,
		"text: |\n  two\n  lines\nfolded: >\n  a b": `{"text":"two\nlines\n","folded":"a b"}`,
	} {
		d := New()
		Equal(t, source, string(d.JSON(d.Parse([]byte(source)))), want)
	}
}

// longMapping writes a block mapping with entries of every style, some of them long mappings again.
func longMapping(out *strings.Builder, random *rand.Rand, indent string, depth int) {
	styles := []string{
		"k%d: 1", "k%d:", `"k%d": 'a: b'`, "k%d: |\n  x: 1\n\n  y", "k%d: >-\n  x\n  y", "k%d: two\n  lines",
		"k%d:\n- a\n- b: 1\n  c: 2", "k%d: {a: 1,\n  b: [2]}", "# note\nk%d: x # note", "k%d: &x [1]",
		"k%d: \"two\n  lines\"", "&y k%d: 1", "k%d:\n  - a: |\n      x\n  - b: 1",
	}
	for i := range entriesPerPart + random.IntN(2*entriesPerPart) {
		entry := fmt.Sprintf(styles[random.IntN(len(styles))], i)
		out.WriteString(indent + strings.ReplaceAll(entry, "\n", "\n"+indent) + "\n")
		if depth > 0 && random.IntN(40) == 0 {
			fmt.Fprintf(out, "%slist%d:\n", indent, i)
			for range 2 {
				out.WriteString(indent + "- first: 1\n")
				longMapping(out, random, indent+"  ", depth-1)
			}
		}
	}
}

func TestAMappingInPartsReadsAsTheWholeDoes(t *testing.T) {
	for seed := range uint64(10) {
		var source strings.Builder
		longMapping(&source, rand.New(rand.NewPCG(seed, 0)), "", 1)
		documents, err := parseDocuments(lexer.Tokenize(source.String()))
		Must(t, err)
		d := New()
		whole := converter{Decoder: d, tree: &syntaxTree{}, anchors: map[string]*Node{}}.convert(documents[0].Body)
		inParts := d.Parse([]byte(source.String()))
		Equal(t, "faults", spelled(d.Faults()), "")
		Equal(t, fmt.Sprint("seed ", seed), string(d.JSON(inParts)), string(d.JSON(whole)))
	}
}

func TestADuplicateIsFoundAcrossParts(t *testing.T) {
	d, _ := decoded(manyVariables(200)+"  v0: x\n", nil)
	Equal(t, "faults", spelled(d.Faults()), `202:3 duplicate key "v0"`)
}

func manyVariables(count int) string {
	var source strings.Builder
	source.WriteString("vars:\n")
	for i := range count {
		fmt.Fprintf(&source, "  v%d: 1\n", i)
	}
	return source.String()
}

// Allocation stands in for time, which busy cores would blur.
func TestWorkIsLinearInTheNumberOfKeys(t *testing.T) {
	allocated := func(keys int) float64 {
		source := manyVariables(keys)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, s := decoded(source, nil)
		runtime.ReadMemStats(&after)
		Equal(t, "keys", len(s.Vars), keys)
		return float64(after.TotalAlloc - before.TotalAlloc)
	}
	Near(t, "the cost of four times the keys", allocated(8000)/allocated(2000), 4, 1)
}
