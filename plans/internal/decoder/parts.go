package decoder

import (
	"slices"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// entriesPerPart bounds the block mappings that the parser sees. Its time grows with the square of their length.
const entriesPerPart = 64

// syntaxTree is a parsed file whose long mappings are in parts.
type syntaxTree struct {
	documents []*ast.DocumentNode
	// partBefore holds the entries that were cut out in front of a key.
	partBefore map[*token.Token]*ast.MappingNode
}

// appendEntries appends all the entries of a mapping, in the order written.
func (s *syntaxTree) appendEntries(entries []*ast.MappingValueNode, mapping *ast.MappingNode) []*ast.MappingValueNode {
	for _, entry := range mapping.Values {
		if part := s.partBefore[entry.Key.GetToken()]; part != nil {
			entries = s.appendEntries(entries, part)
		}
		entries = append(entries, entry)
	}
	return entries
}

// entryRun is some entries in a row of one block mapping.
type entryRun struct {
	column     int
	firstToken int
	entries    int
}

// parseInParts cuts each full run of entries out of the tokens, and parses it alone. The entry that follows a run
// stays, so what remains has the same shape.
func parseInParts(tokens token.Tokens) (*syntaxTree, error) {
	tree := &syntaxTree{partBefore: map[*token.Token]*ast.MappingNode{}}
	var kept token.Tokens
	// runs holds one for each mapping around the token, the innermost last.
	var runs []entryRun
	openBrackets := 0
	for _, t := range tokens {
		if openBrackets == 0 && t.Type != token.CommentType {
			runs = followRuns(runs, t, len(kept))
		}
		if last := len(runs) - 1; last >= 0 && runs[last].entries > entriesPerPart {
			run := &runs[last]
			var err error
			if kept, err = tree.cut(kept, run.firstToken, t); err != nil {
				return nil, err
			}
			*run = entryRun{column: run.column, firstToken: len(kept), entries: 1}
		}
		openBrackets += bracketsOpened(t)
		kept = append(kept, t)
	}
	var err error
	tree.documents, err = parseDocuments(kept)
	return tree, err
}

// followRuns ends the runs that a token is outside of, and counts it into one if it is a key that starts its line.
func followRuns(runs []entryRun, t *token.Token, index int) []entryRun {
	if t.Type == token.DocumentHeaderType || t.Type == token.DocumentEndType {
		return nil
	}
	if t.Prev != nil && t.Prev.Position.Line == t.Position.Line {
		return runs
	}
	column := t.Position.Column
	isKey := t.NextType() == token.MappingValueType && t.Next.Position.Line == t.Position.Line
	if !isKey && t.Type == token.StringType {
		// A text of several lines has no column to go by, and opens nothing.
		return runs
	}
	for len(runs) > 0 && runs[len(runs)-1].column > column {
		runs = runs[:len(runs)-1]
	}
	if !isKey {
		return runs
	}
	if len(runs) == 0 || runs[len(runs)-1].column < column {
		runs = append(runs, entryRun{column: column, firstToken: index})
	}
	runs[len(runs)-1].entries++
	return runs
}

// cut parses the tokens from first on as the entries in front of nextKey, and returns the tokens before them.
func (s *syntaxTree) cut(tokens token.Tokens, first int, nextKey *token.Token) (token.Tokens, error) {
	documents, err := parseDocuments(slices.Clone(tokens[first:]))
	if err != nil {
		return nil, err
	}
	part, isMapping := documents[0].Body.(*ast.MappingNode)
	if !isMapping || len(documents) > 1 {
		return tokens, nil
	}
	s.partBefore[nextKey] = part
	return tokens[:first], nil
}

func parseDocuments(tokens token.Tokens) ([]*ast.DocumentNode, error) {
	// Duplicate keys are reported with the other faults.
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, err
	}
	return file.Docs, nil
}
